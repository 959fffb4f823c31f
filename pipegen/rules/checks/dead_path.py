"""A watched path that no file has, so that no change to it can select the job."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

from pipegen.buildkite.globs import SPECIAL, GlobError, compile_glob
from pipegen.data import listed
from pipegen.findings import nearest
from pipegen.repository.links import tracked_index
from pipegen.repository.paths import PathPattern
from pipegen.repository.tree import Tree
from pipegen.rules.model import ProjectScope, Reporter, Rule, StepContext, Upload
from pipegen.rules.tracked import index_of
from pipegen.yaml.scalars import as_text

_A_LIKELY_RENAME = 0.75
_with_links = lru_cache(maxsize=8)(tracked_index)


def check(upload: Upload, report: Reporter) -> None:
    for subject in upload.subjects:
        if upload.tree:
            _check_patterns(subject.sources, upload.tree, report, subject)
        value, path = subject.step.fields.get("if_changed"), ["if_changed"]
        if isinstance(value, dict):
            value, path = value.get("include"), ["if_changed", "include"]
        for index, entry in enumerate(listed(value)):
            glob = subject.build_env.settle(as_text(entry))
            if glob and (fault := _glob_fault(glob, upload.tree)):
                report(subject.at(*path, index), f'"{glob}" {fault}', subject)


def check_project(scope: ProjectScope, report: Reporter) -> None:
    """`changes.ignore` is left out: an entry there that matches nothing loses no run."""
    settings = scope.project.catalog.settings
    if scope.tree and (changes := settings.model.changes):
        location = settings.location.at("changes", "run_all")
        patterns = scope.project.expansion.path_sets.expand(changes.run_all, location)
        _check_patterns(patterns, scope.tree, report)


def _check_patterns(
    patterns: Iterable[PathPattern], tree: Tree, report: Reporter, *steps: StepContext
) -> None:
    """An exclusion that matches nothing does no harm."""
    for pattern in patterns:
        if not pattern.excludes and not _may_match(pattern, tree):
            message = f'"{pattern.text}" matches no tracked file{_hint(pattern.text, tree)}'
            report(pattern.location, message, *steps)


def _may_match(pattern: PathPattern, tree: Tree) -> bool:
    index = _with_links(tree)
    if index.covered([pattern]):
        return True
    # Git lists nothing below a submodule, or below a link that leads out of the repository.
    parents = index.members(index.covered([pattern], by_parents=True))
    return any(not index.names_in(path) and not _is_plain_file(path, tree) for path in parents)


def _is_plain_file(path: str, tree: Tree) -> bool:
    return path in tree.modes and path not in tree.links and path not in tree.submodules


def _glob_fault(glob: str, tree: Tree | None) -> str | None:
    try:
        compile_glob(glob)
    except GlobError as error:
        return f"is not a glob: {error}"
    if glob.startswith(("./", "/")):
        return "cannot match: if_changed takes paths from the root, with nothing in front"
    if glob.endswith("/") or (tree and index_of(tree).names_in(glob)):
        return f'cannot match: if_changed takes files; write "{glob.rstrip("/")}/**"'
    if tree and not index_of(tree).has_glob(glob):
        if glob.startswith("!"):
            return "cannot match: if_changed has no !; use include and exclude"
        return f"matches no tracked file{_hint(glob, tree)}"
    return None


def _hint(path: str, tree: Tree) -> str:
    folder, slash, name = path.rpartition("/")
    names = index_of(tree).names_in(folder) if SPECIAL.isdisjoint(path) else ()
    meant = nearest(name, names, _A_LIKELY_RENAME)
    return f'; did you mean "{folder}{slash}{meant}"?' if meant else ""


RULE = Rule(
    "dead-path",
    "error",
    "A watched path that matches no tracked file",
    check,
    check_project,
    needs_tree=True,
)
