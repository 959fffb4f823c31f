"""Two jobs of one pipeline run mostly the same tests in the same way, which wastes cards."""

from __future__ import annotations

import json
from collections.abc import Hashable

from pipegen.inventory.arguments import is_common_option
from pipegen.inventory.selection import Selection
from pipegen.rules.model import Report, Rule, Subject, Upload
from pipegen.rules.tests import commands_of
from pipegen.shell.calls import Call

_WHERE_AND_WHEN = ("agents", "image", "plugins", "if", "branches", "if_changed", "matrix")
_INSTALLERS = ("pip", "pip3", "uv", "conda", "apt-get", "git")
_OPTIONS_THAT_DIFFER = ("-n", "-o", "-c", "-p", "-W", "--shard-id", "--group", "--forked")

Work = set[tuple[Hashable, str, int]]
"""For each case that surely runs: how it is run, the test's id and the case's number."""


def check(upload: Upload, report: Report) -> None:
    by_machine: dict[str, list[tuple[Subject, Work]]] = {}
    for job in upload.jobs:
        if work := _work(job, upload):
            earlier = by_machine.setdefault(_machine(job), [])
            for other, theirs in earlier:
                most = max(len(work), len(theirs))
                if (
                    2 * min(len(work), len(theirs)) > most
                    and 2 * len(shared := work & theirs) > most
                ):
                    if not any(
                        s.planned and s.planned.spec.waives("duplicate-job") for s in (job, other)
                    ):
                        tests, own = ({test for _, test, _ in each} for each in (shared, work))
                        message = (
                            f'{len(tests):,} of the {len(own):,} tests of "{job.name}" also run in'
                        )
                        report(job.at(), f'{message} "{other.name}" at {other.at()}', job, other)
                    break
            earlier.append((job, work))


def _machine(job: Subject) -> str:
    steps = filter(None, (job.step, job.step.group))
    fields = [[step.fields.get(name) for name in _WHERE_AND_WHEN] for step in steps]
    if job.planned and job.planned.runner != "shell":
        fields[0][_WHERE_AND_WHEN.index("plugins")] = (
            job.planned.spec.hardware
        )  # they hold the script
    return json.dumps(
        [
            [f for f in fields if any(f)],
            job.planned and job.planned.gpus,
            job.step.fields.get("agent_pool"),
        ],
        default=str,
    )


def _work(job: Subject, upload: Upload) -> Work:
    found = commands_of(job, upload)
    installs = tuple(call.texts for call in found.calls if call.name in _INSTALLERS)
    work: Work = set()
    for selection, call, is_certain in found.commands:
        if call and is_certain:
            manner = hash((installs, _manner(selection, call)))
            work.update((manner, test, case) for test, case in selection.certain_cases)
    return work


def _manner(selection: Selection, call: Call) -> Hashable:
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
