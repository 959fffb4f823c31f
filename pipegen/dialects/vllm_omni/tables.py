"""The two files in which vLLM-Omni's uploader looks up names: hardware presets and path sets."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from pipegen.dialects.model import as_path
from pipegen.findings import PipegenError
from pipegen.text.source import Source
from pipegen.yaml.location import Location
from pipegen.yaml.reader import read_documents
from pipegen.yaml.scalars import as_text

PRESETS_FILE = "ci_mirror_hardwares.yml"
TABLE_FILES = {"presets": PRESETS_FILE, "path sets": "ci_source_file_dependencies.yml"}
TABLE_FOLDERS = (".", "common", "../common")
"""Where the tables may be, from the folder of the pipelines."""
FALLBACK_SET = "source_filter_fallback"
"""A change to a path of this set runs every job."""


@lru_cache(maxsize=1)
def read_presets(source: Source) -> dict[str, dict[str, Any]]:
    """The step fields of each preset."""
    return _table(source, "mirror_hardwares", dict, "presets")[1]


@lru_cache(maxsize=1)
def read_path_sets(source: Source) -> dict[str, list[str]]:
    """The path sets. A list that is shared through an anchor becomes a set of its own."""
    document, sets = _table(source, "source_file_dependencies", list, "lists of paths")
    holders = {
        name.removeprefix("x-"): paths
        for name, paths in document.items()
        if name.startswith("x-") and isinstance(paths, list) and name[2:] not in sets
    }
    # An alias is the same object as its anchor, so `id` finds its name.
    names = {id(paths): name for name, paths in holders.items()}

    def entries(item: Any) -> list[str]:
        if not isinstance(item, list):
            return [as_path(as_text(item))]
        return [names[id(item)]] if id(item) in names else flattened(item)

    def flattened(paths: list[Any]) -> list[str]:
        return [entry for item in paths for entry in entries(item)]

    return {name: flattened(paths) for name, paths in (holders | sets).items()}


def _table(source: Source, key: str, kind: type, what: str) -> tuple[Any, dict[str, Any]]:
    """The file's document and its entries, which are under `key` or at the top level."""
    document = next(iter(read_documents(source)), None)
    table = document.get(key, document) if isinstance(document, dict) else None
    entries = table.items() if isinstance(table, dict) else ()
    found = {k: v for k, v in entries if isinstance(v, kind) and not k.startswith("x-")}
    if not found:
        raise PipegenError([Location(source).finding("import-dialect", f"expected named {what}")])
    return document, found
