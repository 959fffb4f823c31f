"""A test that no job runs. Only a project whose settings have `tests` is checked."""

from __future__ import annotations

from collections import Counter

from pipegen.findings import counted
from pipegen.inventory.excuses import Excuse, Excuses
from pipegen.inventory.files import is_within
from pipegen.inventory.formats import no_job_runs
from pipegen.inventory.model import TestFunction
from pipegen.inventory.names import names_for, normalized
from pipegen.inventory.runs import Inventory
from pipegen.rules.facts.tests import inventory_of, line_in
from pipegen.rules.model import Line, ProjectScope, Reporter, Rule
from pipegen.yaml.location import Location

NAME = "unrun-test"


def check_project(scope: ProjectScope, report: Reporter) -> None:
    settings = scope.project.catalog.settings
    if settings.model.tests is None and NAME not in settings.model.rules:
        return
    section = settings.location.at("tests")
    if (inventory := inventory_of(scope)) is None:
        message = "no tracked files were found, so no test was checked"
        report(section, message, on_key=True, severity="warning")
        return
    excuses = Excuses(scope.project)
    open_tests = [test for test in inventory.tests if not _is_excused(test, excuses)]
    unrun: dict[tuple[str, str], list[TestFunction]] = {}
    for test in (test for test in open_tests if not inventory.runs(test)):
        unrun.setdefault((test.file, inventory.reason(test)), []).append(test)
    for (path, reason), tests in unrun.items():
        place = line_in(inventory.suite, path, tests[0].line)
        report(place, no_job_runs(tests, reason))
    _check_excuses(excuses, inventory, report)

    for file in (file for file in inventory.files if file.problem):
        if not any(is_within(file.path, normalized(each.written)) for each in excuses.all):
            message = f"it is not known whether these tests run: {file.problem}"
            report(line_in(inventory.suite, file.path), message, severity="warning")
    _check_doubts(inventory, open_tests, section, report)


def _check_doubts(
    inventory: Inventory, tests: list[TestFunction], section: Location, report: Reporter
) -> None:
    """A command that may run anything would otherwise turn this rule off without a word."""
    doubts = {
        job.name: c.doubt for job in inventory.jobs for c in job.found.commands[::-1] if c.doubt
    }
    unsure = [
        runs[0].job
        for test in tests
        if (runs := inventory.runs(test)) and all(not r.certain and r.job in doubts for r in runs)
    ]
    if unsure:
        [(job, _)] = Counter(unsure).most_common(1)
        cause, remedy = doubts[job]
        message = f'{counted(len(unsure), "test")} may run in no job; in "{job}", {cause}; {remedy}'
        report(section, message, on_key=True, severity="warning")


def _is_excused(test: TestFunction, excuses: Excuses) -> bool:
    excuse = excuses.of(test)
    return bool(excuse and excuse.reason)


def _check_excuses(excuses: Excuses, inventory: Inventory, report: Reporter) -> None:
    known, needed = set(), set()
    for test in inventory.tests if excuses.all else ():
        known.update(names := list(names_for(test)))
        if not any(run.certain and not run.skipped for run in inventory.runs(test)):
            needed.update(names)
    unread = [file.path for file in inventory.files if not file.is_complete]
    for excuse in excuses.all:
        name = normalized(excuse.written)
        if not excuse.reason:
            report(_place(excuse), f"say why no job need run {excuse.written}", on_key=True)
        elif name not in needed:
            path = name.partition("::")[0]
            if name in known or not any(is_within(file, path) for file in unread):
                fault = "is run by a job now" if name in known else "holds no test"
                message = f"{excuse.written} {fault}; remove the excuse"
                report(_place(excuse), message, on_key=True, severity="warning")


def _place(excuse: Excuse) -> Location | Line:
    return excuse.place if isinstance(excuse.place, Location) else Line(*excuse.place)


RULE = Rule(NAME, "error", "A test that no job runs", check_project=check_project, needs_tree=True)
