"""`ci_config.yaml`: which folders have the job files, and which changes run every job."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from pipegen.data import listed
from pipegen.dialects.model import as_path
from pipegen.findings import Finding
from pipegen.text.source import Source, decode, read_bytes
from pipegen.yaml.location import Location
from pipegen.yaml.reader import read_documents
from pipegen.yaml.scalars import as_text

_NAME = "ci_config"
_FILE_NAMES = f"{_NAME}*.yaml"
_JOB_FOLDERS = "job_dirs"
_FOLDERS_SEARCHED = 4  # upwards from a job file
# A dot is taken literally, as in `setup.py`, unless it is last or a quantifier follows it.
_LITERAL_START = re.compile(r"\^?((?:(?:[\w/ @=,-]|\\\.|\.(?![+]|$))(?![*?{]))*)")
_GLOB_FOR_REST = {"": "*", ".*": "*", ".*$": "*", ".": "?*", ".+": "?*", "$": ""}


class GeneratorConfig(NamedTuple):
    values: Mapping[str, Any]
    location: Location
    root: Path
    """The top of the repository."""

    @property
    def suffix(self) -> str:
        """`intel` for `ci_config_intel.yaml`."""
        return PurePath(self.location.source.name).stem.removeprefix(_NAME).strip("_-.").lower()

    def run_all(self, findings: list[Finding]) -> list[str]:
        """The regular expressions as path patterns. Where none fits, more jobs run, never fewer."""
        patterns = []
        for field, sign in (("run_all_patterns", ""), ("run_all_exclude_patterns", "!")):
            for index, expression in enumerate(listed(self.values.get(field))):
                pattern, is_exact = _as_pattern(as_text(expression))
                if is_exact or not sign:
                    patterns.append(sign + pattern)
                if not is_exact:
                    result = "it is left out" if sign else f'it becomes "{pattern}"'
                    message = f"no path pattern says the same, so {result} and more changes run all"
                    place = self.location.at(field, index)
                    findings.append(place.finding("import-dialect", message, "warning"))
        # Exclusions alone would stand for every other file.
        return [] if all(pattern.startswith("!") for pattern in patterns) else patterns


def is_config(source: Source) -> bool:
    """Whether the file tells the generator which files have the jobs."""
    return PurePath(source.name).match(_FILE_NAMES) and _JOB_FOLDERS in source.text


def config_of(job_file: Source) -> GeneratorConfig | None:
    """The configuration that lists the file's folder. The generator reads only `.yaml` files."""
    if not job_file.name.endswith(".yaml") or not Path(job_file.name).is_file():
        return None
    path = Path(job_file.name).resolve()
    for source in _configs_above(path):
        values = next(iter(read_documents(source)), None)
        folders = listed(values.get(_JOB_FOLDERS)) if isinstance(values, dict) else []
        for root in Path(source.name).resolve().parents:
            if any(path.is_relative_to(root / as_text(folder)) for folder in folders):
                return GeneratorConfig(dict(values or {}), Location(source), root)
    return None


def _configs_above(path: Path) -> Iterator[Source]:
    for folder in path.parents[:_FOLDERS_SEARCHED]:
        for file in filter(Path.is_file, sorted(folder.glob(_FILE_NAMES))):
            if is_config(source := decode(os.path.relpath(file), read_bytes(file))):
                yield source


def _as_pattern(expression: str) -> tuple[str, bool]:
    """A path pattern that matches all that the expression does, and whether it matches no more.

    The generator matches an expression at the start of a path.
    """
    start = _LITERAL_START.match(expression)
    if not start or "|" in expression:
        return "**", False
    text, glob = start[1].replace("\\", ""), _GLOB_FOR_REST.get(expression[start.end() :])
    is_whole_folder = text.endswith("/") and glob != ""
    pattern = text if is_whole_folder else text + ("*" if glob is None else glob)
    return as_path(pattern), glob is not None
