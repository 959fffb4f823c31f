"""A contract's `require_tests`: some of its jobs must run each test that has certain marks."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from pipegen.findings import some_of
from pipegen.inventory.commands.filters import has_mark
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.excuses import Excuses
from pipegen.inventory.model import Mark, TestFunction
from pipegen.plan.model import PlannedJob
from pipegen.pytest_cli.expression import Answer, parse
from pipegen.rules.facts.tests import commands_of, inventory_of, line_in
from pipegen.rules.model import ProjectScope, Reporter
from pipegen.yaml.location import Location


def check_required_tests(
    scope: ProjectScope,
    report: Reporter,
    marks: str,
    is_chosen: Callable[[PlannedJob], bool],
    location: Location,
    why: str,
) -> None:
    if (inventory := inventory_of(scope)) is None:
        report(location, "no tracked files were found, so no test was checked", severity="warning")
        return

    @cache
    def is_required(own: frozenset[Mark]) -> Answer:
        return parse(marks).evaluate(lambda term: has_mark(own, term))

    if all(is_required(case.marks) is False for test in inventory.tests for case in test.cases):
        report(location, f'no test matches "{marks}", so the contract can never fail')
    selections = {
        command.selection: None
        for upload in scope.uploads.values()
        for job in upload.jobs
        if job.planned and is_chosen(job.planned) and not job.planned.on_request
        for command in commands_of(job, upload).commands
    }
    selected: dict[str, list[tuple[TestSelection, TestFunction]]] = {}
    for selection in selections:
        for test in selection.tests:
            selected.setdefault(test.id, []).append((selection, test))

    excuses, lacking = Excuses(scope.project, with_baseline=False), dict[str, list[TestFunction]]()
    for test in inventory.tests:
        required = {case for case in test.cases if case.is_certain and is_required(case.marks)}
        for selection, same in selected.get(test.id, ()) if required else ():
            required -= {case for case, answer in selection.cases_of(same) if answer is not False}
        if required and not excuses.of(test):
            lacking.setdefault(test.file, []).append(test)
    for file, tests in lacking.items():
        names = some_of([test.name for test in tests], 3)
        message = f'no job of the contract runs {names}, though "{marks}" requires it{why}'
        report(line_in(inventory.suite, file, tests[0].line), message)
