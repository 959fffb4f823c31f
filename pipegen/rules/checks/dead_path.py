"""A path that no file has: one that a job watches, or a script that it runs."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from pipegen.buildkite.globs import SPECIAL, GlobError, compile_glob
from pipegen.buildkite.steps import plugins
from pipegen.data import listed
from pipegen.findings import nearest
from pipegen.repository.links import tracked_index
from pipegen.repository.paths import PathPattern
from pipegen.repository.tree import Tree
from pipegen.rules.facts.missing_scripts import missing_scripts, missing_wrapper
from pipegen.rules.facts.plugin_places import plugin_place
from pipegen.rules.facts.scripts import position
from pipegen.rules.facts.tracked import index_of
from pipegen.rules.model import ProjectScope, Reporter, Rule, StepContext, Upload
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

_A_LIKELY_RENAME = 0.75
_MONOREPO_DIFF = re.compile(r"(?:^|/)monorepo-diff(?:-buildkite-plugin)?(?:\.git)?(?:#|$)")
_with_links = lru_cache(maxsize=8)(tracked_index)


def check(upload: Upload, report: Reporter) -> None:
    for subject in upload.subjects:
        if upload.tree:
            _check_patterns(subject.sources, upload.tree, report, subject)
        value, path = subject.step.fields.get("if_changed"), ["if_changed"]
        if isinstance(value, dict):
            value, path = value.get("include"), ["if_changed", "include"]
        for index, entry in enumerate(listed(value)):
            glob = subject.build_env.expand_if_known(as_text(entry))
            if glob and (fault := _glob_fault(glob, upload.tree)):
                report(subject.at(*path, index), f'"{glob}" {fault}', subject)
    if upload.tree:
        for job in (job for job in upload.jobs if not job.is_skipped):
            _check_watched_by_plugin(job, upload.tree, report)
            _check_scripts(job, upload, upload.tree, report)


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


def _check_watched_by_plugin(job: StepContext, tree: Tree, report: Reporter) -> None:
    """monorepo-diff takes a path as the start of a file's path, and with a `*` also as a glob."""
    for reference, config in plugins(job.step.fields):
        if not (isinstance(config, dict) and _MONOREPO_DIFF.search(reference)):
            continue
        for number, watch in enumerate(listed(config.get("watch"))):
            is_plain = isinstance(watch, dict) and not watch.get("regex_paths")
            for index, text in enumerate(
                map(as_text, listed(watch.get("path")) if is_plain else ())
            ):
                place = plugin_place(job, reference, ("watch", number, "path", index))
                if "$" not in text and not _is_watched(text, place, tree):
                    message = f'"{text}" matches no tracked file{_hint(text.rstrip("/*"), tree)}'
                    report(place, message, job, severity="warning")


def _is_watched(text: str, place: Location, tree: Tree) -> bool:
    if "*" not in text:
        hidden = tuple(f"{path}/" for path in (*tree.submodules, *tree.links))
        return text.startswith(hidden) or any(path.startswith(text) for path in tree.modes)
    try:
        # Its globs have ranges, which Buildkite's own do not.
        return "[" in text or _may_match(PathPattern(text, False, place), tree)
    except GlobError:
        return True


def _check_scripts(job: StepContext, upload: Upload, tree: Tree, report: Reporter) -> None:
    for _, path, _ in missing_wrapper(job, upload, tree):
        message = f"the wrapper {path} does not exist{_hint(path, tree)}"
        report(job.at("wrapper"), message, job, severity="warning", cause=path)
    for call, path, namesakes in missing_scripts(job, upload, tree):
        hint = f'; did you mean "{namesakes[0]}"?' if len(namesakes) == 1 else _hint(path, tree)
        place, containing = position(call, job, upload)
        # Many scripts that all lie under one other folder have one cause: the job's folder.
        folder = next((each.removesuffix(path) for each in namesakes if each.endswith(path)), path)
        message = f"the script {path} does not exist{hint}"
        report(place, message, job, containing=containing, severity="warning", cause=folder)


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
    "A watched path, or a script, that matches no tracked file",
    check,
    check_project,
    needs_tree=True,
)
