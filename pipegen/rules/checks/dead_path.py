"""A watched path that no file has, so that no change to it can select the job."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pipegen.buildkite.globs import SPECIAL, GlobError
from pipegen.catalog.paths import PathPattern
from pipegen.data import listed
from pipegen.findings import nearest
from pipegen.rules.model import Alarm, Rule, Subject, Upload
from pipegen.rules.tree import Tree
from pipegen.yaml.scalars import as_text

_A_LIKELY_RENAME = 0.75


def check(upload: Upload) -> Iterator[Alarm]:
    for subject in upload.subjects:
        if upload.tree:
            yield from dead_patterns(subject.sources, upload.tree, subject)
        yield from _if_changed(subject, upload.tree)


def dead_patterns(
    patterns: Iterable[PathPattern], tree: Tree, *subjects: Subject
) -> Iterator[Alarm]:
    """An exclusion that matches nothing does no harm."""
    for pattern in patterns:
        if not pattern.excludes and not tree.has_path(pattern):
            message = f'"{pattern.text}" matches no tracked file{_hint(pattern.text, tree)}'
            yield Alarm(pattern.location, message, subjects)


def _if_changed(subject: Subject, tree: Tree | None) -> Iterator[Alarm]:
    value, path = subject.step.fields.get("if_changed"), ["if_changed"]
    if isinstance(value, dict):
        value, path = value.get("include"), ["if_changed", "include"]
    for index, entry in enumerate(listed(value)):
        glob = subject.build_env.settle(as_text(entry))
        if glob and (fault := _glob_fault(glob, tree)):
            yield Alarm(subject.at(*path, index), f'"{glob}" {fault}', (subject,))


def _glob_fault(glob: str, tree: Tree | None) -> str | None:
    try:
        matches = (tree or Tree(())).has_glob(glob)
    except GlobError as error:
        return f"is not a glob: {error}"
    if glob.startswith(("./", "/")):
        return "cannot match: if_changed takes paths from the root, with nothing in front"
    if glob.endswith("/") or (tree and tree.has_folder(glob)):
        return f'cannot match: if_changed takes files; write "{glob.rstrip("/")}/**"'
    return f"matches no tracked file{_hint(glob, tree)}" if tree and not matches else None


def _hint(path: str, tree: Tree) -> str:
    folder, slash, name = path.rpartition("/")
    meant = SPECIAL.isdisjoint(path) and nearest(name, tree.neighbours(path), _A_LIKELY_RENAME)
    return f'; did you mean "{folder}{slash}{meant}"?' if meant else ""


RULE = Rule("dead-path", "error", check)
