"""The cause that leaves the most tests without a certain answer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pipegen.findings import some_of
from pipegen.inventory.commands.groups import TestGroup
from pipegen.inventory.commands.job_commands import WRITE_RUNS, Doubt, TestCommand
from pipegen.inventory.model import TestFunction
from pipegen.inventory.runs import Inventory
from pipegen.text.secrets import redacted_texts

_ASK_THE_REPORTS = "ask a build's reports with `pipegen tests --ran`"
_CONDITION = Doubt("pytest runs only under a condition", WRITE_RUNS)
_NOT_CERTAIN = Doubt("a path or an option of pytest's may keep tests from running", WRITE_RUNS)
_ANY_MARK = Doubt(
    "a decorator that cannot be read may add any mark", "declare it under `tests.helpers`"
)
_NOT_COLLECTED = Doubt("their files or classes may not be collected", _ASK_THE_REPORTS)
_SOME_MARKS = Doubt("their marks or parameters are not all known", _ASK_THE_REPORTS)


class Cause(NamedTuple):
    doubt: Doubt
    jobs: list[str]
    """Empty if it lies in the tests."""
    tests: int

    def __str__(self) -> str:
        where = f"in {some_of(self.jobs, 3)}, " if self.jobs else ""
        return redacted_texts([f"{where}{self.doubt.cause}; {self.doubt.remedy}"])[0]


def main_cause(inventory: Inventory) -> Cause | None:
    """None unless one cause hides more than a tenth of the tests."""
    unsure = {test.id for test in inventory.tests if inventory.state(test) == "may run"}
    if len(unsure) * 10 <= len(inventory.tests):
        return None
    found = [
        Cause(
            doubt, list(jobs), len(unsure & {test.id for group in groups for test in group.tests})
        )
        for doubt, (jobs, groups) in _by_doubt(inventory).items()
    ]
    largest = max(found, key=lambda cause: cause.tests, default=None)
    return largest if largest and largest.tests * 10 > len(inventory.tests) else None


def _by_doubt(inventory: Inventory) -> dict[Doubt, tuple[dict[str, None], set[TestGroup]]]:
    found: dict[Doubt, tuple[dict[str, None], set[TestGroup]]] = {}
    for job in inventory.jobs:
        for command in job.found.commands:
            for group, choice in command.selection.groups.items():
                if choice.is_certain and command.is_certain:
                    continue
                own = command.doubt or (None if command.is_certain else _CONDITION)
                doubt = own or next(_doubts_about(group.tests[0], command), _NOT_CERTAIN)
                jobs, groups = found.setdefault(doubt, ({}, set()))
                groups.add(group)
                if own or doubt is _NOT_CERTAIN:
                    jobs[job.name] = None
    return found


def _doubts_about(test: TestFunction, command: TestCommand) -> Iterator[Doubt]:
    selection = command.selection
    if problem := selection.config.problem:
        yield Doubt(f"{selection.config.file} cannot be read ({problem})", "mend it")
    is_picked = any(any(selection.hooks.outcome(test, case)) for case in test.cases)
    for plugin in selection.search.plugins:
        if plugin.may_change_options or plugin.decides_on_files or (is_picked and plugin.doubt):
            remedy = f"let it pick tests by mark, name or path, or {_ASK_THE_REPORTS}"
            yield Doubt(f"{plugin.module.path}: {plugin.doubt}", remedy)
    if not test.is_collected:
        yield _NOT_COLLECTED
    if selection.is_sure and any(answer for _, answer in selection.search.reaches(test.file)):
        is_open = any(mark.name == "*" for case in test.cases for mark in case.marks)
        yield _ANY_MARK if is_open else _SOME_MARKS
