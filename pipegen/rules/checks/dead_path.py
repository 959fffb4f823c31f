"""A watched path that no file has, so that no change to it can select the job."""

from __future__ import annotations

from collections.abc import Iterable

from pipegen.buildkite.globs import SPECIAL, GlobError, compile_glob
from pipegen.catalog.paths import PathPattern
from pipegen.data import listed
from pipegen.findings import nearest
from pipegen.rules.model import ProjectScope, Report, Rule, Subject, Upload
from pipegen.rules.tracked import index_of
from pipegen.tree import Tree
from pipegen.yaml.scalars import as_text

_A_LIKELY_RENAME = 0.75


def check(upload: Upload, report: Report) -> None:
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


def check_project(scope: ProjectScope, report: Report) -> None:
    """`changes.ignore` is left out: an entry there that matches nothing loses no run."""
    settings = scope.project.catalog.settings
    if scope.tree and (changes := settings.model.changes):
        location = settings.location.at("changes", "run_all")
        patterns = scope.project.expansion.path_sets.expand(changes.run_all, location)
        _check_patterns(patterns, scope.tree, report)


def _check_patterns(
    patterns: Iterable[PathPattern], tree: Tree, report: Report, *steps: Subject
) -> None:
    """An exclusion that matches nothing does no harm."""
    for pattern in patterns:
        if pattern.excludes or index_of(tree).covered([pattern]):
            continue
        if not any(map(pattern.may_match_below, (*tree.submodules, *tree.links))):
            message = f'"{pattern.text}" matches no tracked file{_hint(pattern.text, tree)}'
            report(pattern.location, message, *steps)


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
