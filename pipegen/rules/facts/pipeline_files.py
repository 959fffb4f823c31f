"""Find the Buildkite pipelines among other files, and read the step keys that they define."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Any

from pipegen.buildkite.build_env import BuildEnv
from pipegen.buildkite.steps import Step, walk
from pipegen.findings import PipegenError
from pipegen.repository.tree import Tree
from pipegen.text.source import Source, decode, read_bytes
from pipegen.yaml.reader import read_documents

_SUFFIXES = (".yml", ".yaml", ".json")
_HOME = ".buildkite"
_VARIABLE = re.compile(r"\$\w*")
_HAS_STEPS = re.compile(r"""^steps *:|["']steps["'] *:""", re.MULTILINE)
_IS_A_LIST = re.compile(r"(?: *(?:#.*|---)?\n)* *(?:- |\[)")
_NAMES_A_KEY = re.compile(r"""(?:key|id|identifier)["']? *:""")
_KEY_LINE = re.compile(r"""^[ -]*(?:key|id|identifier): *["']?([\w:-]+)["']? *(?:#.*)?$""", re.M)
# Drone, Tekton, Cloud Build and Azure Pipelines have `steps` too.
_OF_OTHER_SYSTEMS = frozenset({"kind", "apiVersion", "pool", "runs-on"})


def pipelines_in(folder: Path) -> list[Path]:
    """At any depth. Hidden folders other than `.buildkite` are left out."""
    found: list[Path] = []
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        folders[:] = [f for f in folders if f == _HOME or (f[0] != "." and f != "node_modules")]
        names = [name for name in names if name.endswith(_SUFFIXES) and name[0] != "."]
        found += filter(_holds_a_pipeline, (Path(parent, name) for name in names))
    # A folder that cannot be listed is kept, so that `lint` says that it cannot read it.
    return sorted(found + [Path(error.filename) for error in errors])


def sibling_keys(folder: Path) -> set[str]:
    """The keys in the whole `.buildkite` folder that holds `folder`, or else in its own files."""
    folder = folder.resolve()
    home = next((path for path in (folder, *folder.parents) if path.name == _HOME), None)
    keys: set[str] = set()
    for path in home.rglob("*") if home else folder.glob("*"):
        if _may_define_keys(path) and path.is_file():
            with suppress(PipegenError):
                keys.update(_keys_in(path, read_bytes(path)))
    return keys


def tracked_keys(tree: Tree) -> set[str]:
    contents = tree.read(path for path in tree.modes if _may_define_keys(PurePath(path)))
    return {key for path, content in contents.items() for key in _keys_in(PurePath(path), content)}


def keys_of(document: Any) -> Iterator[tuple[str, Step]]:
    """The keys after upload. A variable with an unknown value stays `$NAME`."""
    env = BuildEnv(document.get("env") if isinstance(document, dict) else None)
    return ((env.expand(step.key), step) for step in walk(document) if step.key)


def may_be_defined(key: str, keys: Collection[str]) -> bool:
    """A variable, in the key or in one of `keys`, can have any value."""
    if key in keys or (pattern := _VARIABLE.sub("*", key)) == "*":
        return True
    return any(
        fnmatchcase(key, _VARIABLE.sub("*", other)) or fnmatchcase(other, pattern)
        for other in keys
        if "$" in key or "$" in other
    )


def _may_define_keys(path: PurePath) -> bool:
    """Templates such as `pipeline.yml.j2` count."""
    return any(suffix in _SUFFIXES for suffix in path.suffixes) or path.suffix == ".j2"


def _keys_in(path: PurePath, content: bytes) -> Iterable[str]:
    """A key that is only a variable is left out, since it would excuse every unknown key."""
    try:
        source = decode(str(path), content)
    except PipegenError:
        return ()
    has_steps = "steps" in source.text
    if not (has_steps or _IS_A_LIST.match(source.text)) or not _NAMES_A_KEY.search(source.text):
        return ()
    try:
        found = [item for document in read_documents(source) for item in keys_of(document)]
    except PipegenError:  # a template is not YAML until it is rendered
        return _KEY_LINE.findall(source.text) if has_steps else ()
    return (key for key, step in found if step.kind and _VARIABLE.sub("", key))


def _holds_a_pipeline(path: Path) -> bool:
    """A pipeline that cannot be read counts too, since `lint` must report it."""
    is_at_home = _HOME in path.absolute().parts
    is_named_so = is_at_home and path.name.startswith("pipeline.")
    try:
        source = decode(str(path), read_bytes(path)) if path.is_file() else Source("", "")
    except PipegenError:
        return is_at_home
    has_steps = _HAS_STEPS.search(source.text) is not None
    if is_named_so or (has_steps and is_at_home and path.suffix != ".json"):
        return True
    try:
        documents = read_documents(source) if has_steps or is_at_home else []
    except PipegenError:
        return has_steps and (is_at_home or path.suffix != ".json")
    return any(map(_looks_like_a_pipeline, documents))


def _looks_like_a_pipeline(document: Any) -> bool:
    if isinstance(document, dict) and not _OF_OTHER_SYSTEMS.isdisjoint(document):
        return False
    jobs = (step for step in walk(document) if step.kind in ("command", "trigger"))
    return any("script" not in step.fields for step in jobs)
