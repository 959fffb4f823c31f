"""The output of `pipegen tests`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby

from pipegen.findings import counted, some_of
from pipegen.inventory.causes import main_cause
from pipegen.inventory.excuses import Excuses
from pipegen.inventory.files import base_name, parent
from pipegen.inventory.model import TestFunction
from pipegen.inventory.runs import Inventory, TestRun, TestState, state_of
from pipegen.text.blocks import Block, Bullets, Heading, Table

_MOST_NAMED = 3
_SELECTED: tuple[TestState, ...] = ("run", "may run", "are skipped")


def as_json(
    inventory: Inventory,
    tests: Iterable[TestFunction],
    excuses: Excuses,
    more_fields: Callable[[TestFunction], dict[str, object]] = lambda _: {},
) -> str:
    """One test a line, which is quick to write and easy to search."""

    @cache
    def run_entry(run: TestRun) -> dict[str, object]:
        return {name: value for name, value in run._asdict().items() if value or name != "skipped"}

    def entry(test: TestFunction) -> dict[str, object]:
        runs = list(map(run_entry, inventory.runs(test)))
        found = {"id": test.id, "file": test.file, "line": test.line, "runs": runs}
        if not runs:
            found["reason"] = inventory.reason(test)
            found |= {"excuse": excuse.reason} if (excuse := excuses.of(test)) else {}
        return found | more_fields(test)

    encode = json.JSONEncoder(ensure_ascii=False).encode
    lines = ",\n".join(f"  {encode(entry(test))}" for test in tests)
    return f"[\n{lines}\n]\n" if lines else "[]\n"


def overview(inventory: Inventory, excuses: Excuses) -> Iterator[Block]:
    tests = inventory.tests
    states = Counter(inventory.state(test) for test in tests)
    shown: list[TestState] = [*filter(states.__getitem__, _SELECTED), "run in no job"]
    counts = [f"{states[state]:,} {state}" for state in shown]
    excused = sum(1 for test in tests if not inventory.runs(test) and excuses.of(test))
    files = counted(len({test.file for test in tests}), "file")
    yield (
        f"{counted(len(tests), 'test')} in {files}: {', '.join(counts)}"
        + (f" ({excused:,} excused)." if excused else ".")
    )
    by_pipeline: dict[str, Counter[str]] = {job.pipeline: Counter() for job in inventory.jobs}
    for runs, count in Counter(tuple(inventory.runs(test)) for test in tests).items():
        for pipeline, own in groupby(runs, lambda run: run.pipeline):
            by_pipeline[pipeline][state_of(list(own))] += count
    jobs = Counter(job.pipeline for job in inventory.jobs)
    yield Table(
        ("Pipeline", "Jobs", "Run", "May run", "Skipped"),
        [
            (name, jobs[name], *(f"{own[state]:,}" for state in _SELECTED))
            for name, own in by_pipeline.items()
        ],
    )


def who_runs(inventory: Inventory, tests: Sequence[TestFunction]) -> Iterator[Block]:
    """For each file, the jobs that run some of these tests."""
    for file, in_file in groupby(tests, lambda test: test.file):
        own = list(in_file)
        by_run: dict[TestRun, list[TestFunction]] = {}
        for test in own:
            for run in inventory.runs(test):
                by_run.setdefault(run, []).append(test)
        yield Heading(own[0].id if len(own) == 1 else f"{file}: {counted(len(own), 'test')}", 3)
        yield Table(
            ("Pipeline", "Job", "Runs", "Tests"),
            [
                (run.pipeline, run.job, _answer(run), _share(found, len(own)))
                for run, found in sorted(by_run.items(), key=lambda each: each[0][:2])
            ],
        )
        unrun = _by_reason(inventory, (test for test in own if not inventory.runs(test)))
        yield Bullets(
            [no_job_runs(found, reason).replace("no", "No", 1) for reason, found in unrun.items()]
        )


def what_runs(inventory: Inventory, tests: Sequence[TestFunction]) -> Iterator[Block]:
    """For each job, the files of which it runs tests."""
    sizes = Counter(test.file for test in inventory.tests)
    by_job: dict[tuple[str, str], dict[tuple[str, str], list[TestFunction]]] = {
        (job.pipeline, job.name): {} for job in inventory.jobs
    }
    for test in tests:
        for run in inventory.runs(test):
            by_job[run.pipeline, run.job].setdefault((test.file, _answer(run)), []).append(test)
    for (pipeline, job), files in by_job.items():
        yield Heading(f"{job} in {pipeline}: {counted(sum(map(len, files.values())), 'test')}", 3)
        rows = [(file, answer, _share(own, sizes[file])) for (file, answer), own in files.items()]
        yield Table(("File", "Runs", "Tests"), rows)
    if not by_job:
        yield "The job runs no Python tests."


def unrun(inventory: Inventory, tests: Sequence[TestFunction], excuses: Excuses) -> Iterator[Block]:
    sizes = Counter(test.file for test in inventory.tests)
    total = counted(len(inventory.tests), "test")
    yield f"{len(tests):,} of {total} {'runs' if len(tests) == 1 else 'run'} in no job."
    if unsure := sum(inventory.state(test) == "may run" for test in inventory.tests):
        yield f"For {unsure:,} more, pipegen cannot tell. `pipegen tests PATH` shows the jobs."
    for folder, in_folder in groupby(sorted(tests, key=_folder), _folder):
        own = list(in_folder)
        yield Heading(f"{folder}: {counted(len(own), 'test')}", 3)
        yield Table(
            ("File", "Tests", "Likely reason"),
            [
                (base_name(file), _share(found, sizes[file]), reason)
                for file, in_file in groupby(own, lambda test: test.file)
                for reason, found in _by_reason(inventory, in_file, excuses).items()
            ],
        )


def no_job_runs(tests: Sequence[TestFunction], reason: str) -> str:
    names = some_of([test.name for test in tests], _MOST_NAMED)
    return f"no job runs {names}: {'it' if len(tests) == 1 else 'each'} {reason}"


def first_remark(inventory: Inventory) -> Iterator[str]:
    """The cause that hides many tests, if there is one."""
    if cause := main_cause(inventory):
        share = f"{cause.tests:,} of {counted(len(inventory.tests), 'test')}"
        yield f"One cause leaves {share} without a certain answer: {cause}."


def notes(inventory: Inventory) -> Iterator[str]:
    """The remarks of the text form, for stderr when the result is JSON or a file."""
    yield from first_remark(inventory)
    yield from (f"not read: {text}" for text in inventory.unread)
    yield from (f"assumed: {text}" for text in inventory.assumptions)


def not_read(inventory: Inventory) -> Iterator[Block]:
    if inventory.unread:
        yield Heading("Could not be read", 3)
        yield Bullets(inventory.unread)
    if inventory.assumptions:
        yield Heading("Variables that neither the pipeline nor a script sets", 3)
        yield Bullets(inventory.assumptions)


def _answer(run: TestRun) -> str:
    return "skipped" if run.skipped else "yes" if run.certain else "maybe"


def _folder(test: TestFunction) -> str:
    return parent(test.file)


def _share(tests: Sequence[TestFunction], total: int) -> str:
    if len(tests) == total:
        return f"all {total:,}" if total > 1 else "1"
    return f"{len(tests):,} of {total:,}" + (f": {tests[0].name}" if len(tests) == 1 else "")


def _by_reason(
    inventory: Inventory, tests: Iterable[TestFunction], excuses: Excuses | None = None
) -> dict[str, list[TestFunction]]:
    groups: dict[str, list[TestFunction]] = {}
    for test in tests:
        excuse = excuses and excuses.of(test)
        reason = inventory.reason(test) + (f" (excused: {excuse.reason})" if excuse else "")
        groups.setdefault(reason, []).append(test)
    return groups
