"""A pytest command names a path or a test that does not exist, most often after a rename."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase

from pipegen.findings import nearest
from pipegen.inventory.commands.filters import is_deselected
from pipegen.inventory.commands.places import PathTarget
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.files import base_name, joined, parent
from pipegen.rules.facts.tests import PytestCall, pytest_calls
from pipegen.rules.model import Reporter, Rule, Upload
from pipegen.shell.calls import Word

_A_LIKELY_RENAME = 0.75
_MANY_PATHS = 3

_Missing = tuple[PytestCall, PathTarget]


def check(upload: Upload, report: Reporter) -> None:
    missing = list(_missing_paths(upload))
    folder, below = _folder_that_has_most(missing)
    if below:
        first, target = below[0]
        field = " or `working_dir`" if first.job.planned else ""
        message = (
            f"{target.written} and {len(below) - 1} more test paths do not exist, but they do"
            f" under {folder}/; if the jobs start there, say so with `cd`{field}"
        )
        first.report(report, message, target.written)
    explained = {target.path for _, target in below}
    for each, target in missing:
        if target.path not in explained:
            message = f"{target.written} does not exist, so pytest runs nothing"
            message += _hint(each.selection, target)
            if each.selection.suite.tree.is_untracked(target.path):
                message = f"git does not track {target.written}, so the job will not have it"
            each.report(report, message, target.written)
    for each in pytest_calls(upload):
        selection = each.selection
        for option, word, path in _stale_exclusions(selection):
            if below and selection.suite.tree.exists(joined(folder, path)):
                continue
            if selection.suite.tree.exists(path) or not each.may_be_made(path):
                each.report(report, f"`{option} {word.text}` matches nothing", word.text)


def _missing_paths(upload: Upload) -> Iterator[_Missing]:
    for each in pytest_calls(upload):
        # A command behind a condition may have looked for the path first.
        for target in each.selection.missing if each.call.certain or not _looks_first(each) else ():
            if not each.may_be_made(target.path):
                yield each, target


def _folder_that_has_most(missing: list[_Missing]) -> tuple[str, list[_Missing]]:
    """If one folder has many of the paths, a hook or an image probably starts the jobs there."""
    if len(missing) < _MANY_PATHS:
        return "", []
    files = missing[0][0].selection.suite.tree
    by_folder = {
        folder: [each for each in missing if files.exists(joined(folder, each[1].path))]
        for folder in filter(files.is_folder, files.children("."))
    }
    best = max(by_folder.items(), key=lambda item: len(item[1]), default=("", []))
    return best if len(best[1]) >= _MANY_PATHS else ("", [])


def _looks_first(each: PytestCall) -> bool:
    return any(call.name in ("test", "[", "[[") for call in each.job_calls)


def _stale_exclusions(selection: TestSelection) -> Iterator[tuple[str, Word, str]]:
    """pytest says nothing about these, and the tests that were meant then run."""
    arguments, places, files = selection.own_arguments, selection.places, selection.suite.tree
    for word in arguments.values("--ignore"):
        path = places.exact(word)
        if path and not (files.exists(path) or files.is_opaque(path)):
            yield "--ignore", word, path
    for word in arguments.values("--ignore-glob"):
        glob, paths = places.exact(word), (*files.folders, *files.tree.modes)
        if glob and not files.is_opaque(glob) and not any(fnmatchcase(p, glob) for p in paths):
            yield "--ignore-glob", word, glob
    for word in (
        arguments.values("--deselect") if places.knows_cwd and selection.knows_options else ()
    ):
        path = joined(selection.root, word.text.partition("::")[0])
        if word.known and not files.is_opaque(path) and not _deselects_any(selection, word, path):
            yield "--deselect", word, path


def _deselects_any(selection: TestSelection, word: Word, path: str) -> bool:
    suite = selection.suite
    if "::" not in word.text or not path.endswith(".py"):
        start = word.text if selection.root == "." else f"{selection.root}/{word.text}"
        return any(file.startswith(start.partition("::")[0]) for file in suite.tree.tree.modes)
    if not suite.tree.is_file(path):
        return False
    file = suite.read(path, selection.config)
    answers = (is_deselected(t, case, selection.root, word) for t in file.tests for case in t.cases)
    return not file.is_complete or any(answer is not False for answer in answers)


def _hint(selection: TestSelection, target: PathTarget) -> str:
    suite = selection.suite
    if suite.tree.is_file(target.path):
        names = (test.name for test in suite.read(target.path, selection.config).tests)
        meant = None if "[" in target.node else nearest(target.node, names, _A_LIKELY_RENAME)
    elif len(moved := [p for p in suite.files if base_name(p) == base_name(target.path)]) == 1:
        meant = moved[0]
    else:
        siblings = {base_name(path): path for path in suite.tree.children(parent(target.path))}
        meant = siblings.get(nearest(base_name(target.path), siblings, _A_LIKELY_RENAME) or "")
    return f'; did you mean "{meant}"?' if meant else ""


RULE = Rule(
    "missing-test",
    "warning",
    "A path or test in a pytest command that does not exist",
    check,
    needs_tree=True,
)
