"""A pytest command that selects no test, or only tests that are skipped."""

from __future__ import annotations

from pipegen.findings import counted
from pipegen.inventory.files import is_within
from pipegen.pytest_cli.expression import PytestExpressionError, parse
from pipegen.rules.facts.tests import PytestCall, pytest_calls
from pipegen.rules.model import Reporter, Rule, Upload

_DOCTESTS = ("--doctest-modules", "--doctest-glob")


def check(upload: Upload, report: Reporter) -> None:
    for each in pytest_calls(upload):
        for option in ("-m", "-k"):
            if (word := each.selection.arguments.last(option)) and word.known:
                try:
                    parse(word.text)
                except PytestExpressionError as error:
                    each.report(
                        report, f"pytest refuses the expression of {option}: {error}", word.text
                    )
        choices = each.selection.groups.values()
        if all(choice.is_skipped for choice in choices) and _sees_all_tests(each):
            if choices:
                skipped = counted(len(each.selection.tests), "test")
                message = f"selects only {skipped} that pytest skips, so it passes without testing"
            else:
                message = "selects no test"
            each.report(report, f'this command of "{each.job.name}" {message}')


def _sees_all_tests(each: PytestCall) -> bool:
    selection = each.selection
    files, targets = selection.suite.tree, selection.search.targets
    if selection.missing or not targets or not selection.knows_options:
        return False
    has_other_plugin = any(not option.is_known for option in selection.arguments.options)
    return not (
        selection.arguments.has(*_DOCTESTS)
        or (has_other_plugin and not selection.files)  # it may collect notebooks, or lint
        or any(plugin.may_make_tests for plugin in selection.search.plugins)
        or not all(file.is_complete for file in selection.files)
        or any(is_within(hidden, t.path) for t in targets for hidden in files.opaque)
        or any(
            not (t.is_certain and files.exists(t.path))
            or (files.is_file(t.path) and not t.path.endswith(".py"))
            or (files.is_folder(t.path) and not selection.files and each.may_be_made(t.path))
            for t in targets
        )
    )


RULE = Rule(
    "empty-selection",
    "warning",
    "A pytest command that selects no test, or only skipped ones",
    check,
    needs_tree=True,
)
