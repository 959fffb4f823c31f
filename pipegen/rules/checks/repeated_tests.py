"""Two jobs of one pipeline run mostly the same tests in the same way, which wastes GPUs."""

from __future__ import annotations

import json
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from pipegen.inventory.commands.selection import TestSelection
from pipegen.pytest_cli.arguments import is_common_option
from pipegen.rules.facts.tests import commands_of
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import Call

_WHERE_AND_WHEN = (
    "agents",
    "agent_pool",
    "image",
    "plugins",
    "if",
    "branches",
    "if_changed",
    "matrix",
)
_INSTALLERS = ("pip", "pip3", "uv", "conda", "apt-get", "git")
_OPTIONS_THAT_DIFFER = ("-n", "-o", "-c", "-p", "-W", "--shard-id", "--group", "--forked")

Cases = frozenset[tuple[str, int]]
"""Each case is its test's id and its index."""


class JobCases(NamedTuple):
    """The cases that a job surely runs."""

    by_manner: dict[Hashable, Cases]
    size: int
    first: str
    last: str
    """The lowest and the highest id. Most pairs of jobs are told apart by these alone."""

    def shared_with(self, other: JobCases) -> list[Cases]:
        manners = self.by_manner.keys() & other.by_manner.keys()
        return [_shared(self.by_manner[manner], other.by_manner[manner]) for manner in manners]


def check(upload: Upload, report: Reporter) -> None:
    by_machine: dict[str, list[tuple[StepContext, JobCases]]] = {}
    for job in upload.jobs:
        is_meant = job.planned and job.planned.spec.waives("duplicate-job")
        if is_meant or not (work := _work(job, upload)):
            continue
        earlier = by_machine.setdefault(_machine(job), [])
        if similar := next((each for each in earlier if _mostly_same(work, each[1])), None):
            other, theirs = similar
            shared = _count_tests(*work.shared_with(theirs))
            own = _count_tests(*work.by_manner.values())
            message = f'{shared:,} of the {own:,} tests of "{job.name}" also run in "{other.name}"'
            report(job.at(), f"{message} at {other.at()}", job, other)
        earlier.append((job, work))


def _mostly_same(one: JobCases, other: JobCases) -> bool:
    if one.last < other.first or other.last < one.first:
        return False
    half = max(one.size, other.size) / 2
    return min(one.size, other.size) > half and sum(map(len, one.shared_with(other))) > half


@lru_cache(maxsize=1024)
def _shared(one: Cases, other: Cases) -> Cases:
    return one if one is other else one & other


@lru_cache(maxsize=64)
def _count_tests(*parts: Cases) -> int:
    return len({test for cases in parts for test, _ in cases})


def _machine(job: StepContext) -> str:
    """Where and when the job runs."""
    fields = {name: job.step.fields.get(name) for name in _WHERE_AND_WHEN}
    if job.step.group:
        fields |= {f"group.{name}": job.step.group.fields.get(name) for name in _WHERE_AND_WHEN}
    if job.planned:
        spec = job.planned.spec  # the rendered plugins may hold the job's script
        fields |= {"plugins": spec.plugins, "hardware": spec.hardware, "gpus": job.planned.gpus}
    return json.dumps({name: value for name, value in fields.items() if value}, default=str)


def _work(job: StepContext, upload: Upload) -> JobCases | None:
    found = commands_of(job, upload)
    installs = tuple(call.texts for call in found.calls if call.name in _INSTALLERS)
    work: dict[Hashable, Cases] = {}
    for command in found.commands:
        if command.call and command.is_certain:
            manner = hash((installs, _manner(command.selection, command.call)))
            cases = command.selection.certain_cases
            work[manner] = work[manner] | cases if manner in work else cases
    ends = [end for cases in work.values() if cases for end in _ends(cases)]
    return JobCases(work, sum(map(len, work.values())), min(ends), max(ends)) if ends else None


@lru_cache(maxsize=1024)
def _ends(cases: Cases) -> tuple[str, str]:
    return min(cases)[0], max(cases)[0]


def _manner(selection: TestSelection, call: Call) -> Hashable:
    """Jobs may share tests on purpose, and differ in a variable or an option of the project's."""
    options = (
        (option.name, option.value)
        for option in selection.arguments.options
        if option.name in _OPTIONS_THAT_DIFFER or not is_common_option(option.name)
    )
    launchers = tuple(
        each for each in call.launchers if each.name not in ("timeout", "bash", "python")
    )
    return frozenset(options), frozenset(call.env.items()), launchers


RULE = Rule(
    "repeated-tests",
    "warning",
    "Two jobs of a pipeline that run mostly the same tests",
    check,
    needs_tree=True,
)
