"""Two jobs of one pipeline run mostly the same tests in the same way, which wastes cards."""

from __future__ import annotations

import json
from collections.abc import Hashable

from pipegen.inventory.commands.selection import TestSelection
from pipegen.pytest_cli.arguments import is_common_option
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.rules.tests import commands_of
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

Work = set[tuple[Hashable, str, int]]
"""For each case that surely runs: how it is run, the test's id and the case's number."""


def check(upload: Upload, report: Reporter) -> None:
    by_machine: dict[str, list[tuple[StepContext, Work]]] = {}
    for job in upload.jobs:
        is_meant = job.planned and job.planned.spec.waives("duplicate-job")
        if is_meant or not (work := _work(job, upload)):
            continue
        earlier = by_machine.setdefault(_machine(job), [])
        if similar := next((each for each in earlier if _mostly_same(work, each[1])), None):
            other, theirs = similar
            shared, own = (len({test for _, test, _ in each}) for each in (work & theirs, work))
            message = f'{shared:,} of the {own:,} tests of "{job.name}" also run in "{other.name}"'
            report(job.at(), f"{message} at {other.at()}", job, other)
        earlier.append((job, work))


def _mostly_same(one: Work, other: Work) -> bool:
    half = max(len(one), len(other)) / 2
    return min(len(one), len(other)) > half and len(one & other) > half


def _machine(job: StepContext) -> str:
    """Where and when the job runs."""
    fields = {name: job.step.fields.get(name) for name in _WHERE_AND_WHEN}
    if job.step.group:
        fields |= {f"group.{name}": job.step.group.fields.get(name) for name in _WHERE_AND_WHEN}
    if job.planned:
        spec = job.planned.spec  # the rendered plugins may hold the job's script
        fields |= {"plugins": spec.plugins, "hardware": spec.hardware, "gpus": job.planned.gpus}
    return json.dumps({name: value for name, value in fields.items() if value}, default=str)


def _work(job: StepContext, upload: Upload) -> Work:
    found = commands_of(job, upload)
    installs = tuple(call.texts for call in found.calls if call.name in _INSTALLERS)
    work: Work = set()
    for selection, call, is_certain, *_ in found.commands:
        if call and is_certain:
            manner = hash((installs, _manner(selection, call)))
            work.update((manner, test, case) for test, case in selection.certain_cases)
    return work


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
