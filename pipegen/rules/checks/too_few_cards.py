"""A test or a launcher needs more GPUs than its job has. Such a test skips in silence."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import lru_cache

from pipegen.buildkite.steps import plugins
from pipegen.data import CACHE_SIZE
from pipegen.findings import counted, some_of
from pipegen.inventory.collection.gpus import gpus_needed, vendor_in
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.model import TestFunction
from pipegen.rules.facts.scripts import position, traced
from pipegen.rules.facts.tests import commands_of, pytest_calls
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import Call, Word, option_values
from pipegen.shell.programs import only_prints
from pipegen.yaml.scalars import as_text

_PROCESSES = {
    "torchrun": ("--nproc-per-node", "--nproc_per_node"),
    "accelerate launch": ("--num_processes", "--num-processes"),
    "deepspeed": ("--num_gpus",),
}
_TENSOR_PARALLEL = ("--tensor-parallel-size", "--tensor_parallel_size", "--tp-size", "-tp")
_PIPELINE_PARALLEL = ("--pipeline-parallel-size", "--pipeline_parallel_size", "--pp-size", "-pp")
_OTHER_MACHINES = ("--nnodes", "--num_machines", "--num_nodes", "--cpu", "ray", "ssh", "srun")


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        gpus, _ = _hardware(job)
        if not gpus or job.is_skipped:
            continue
        in_cells = commands_of(job, upload).calls if "matrix" in job.step.fields else ()
        calls = in_cells or traced(job, upload).calls
        if any(call.name == "ray" for call in calls):
            continue  # it may bring the GPUs of other machines
        for call in (call for call in calls if call.certain and not only_prints(call)):
            for option, count in _known_demands(call):
                if count > gpus:
                    place, containing = position(call, job, upload)
                    message = f'{option} needs {count} GPUs, but "{job.name}" has {gpus}'
                    report(place, message, job, containing=containing)
    for each in pytest_calls(upload):
        gpus, platform = _hardware(each.job)
        if gpus and (needs := dict(_needs(each.selection, gpus, platform))):
            tests = sorted(needs, key=lambda test: (test.file, test.line))
            most, names = max(needs.values()), some_of([test.id for test in tests], 3)
            verb = "needs" if len(needs) == 1 else "need"
            amount = f"{most}" if len(set(needs.values())) == 1 else f"up to {most}"
            message = f'{counted(len(needs), "test")} {verb} {amount} GPUs, but "{each.job.name}"'
            each.report(report, f"{message} has {gpus}: {names}")


def _hardware(job: StepContext) -> tuple[int, str]:
    """The job's GPU count and platform. 0 if it has none, or if that is not known."""
    if job.planned:
        return job.planned.gpus, job.planned.platform
    for _, config in plugins(job.step.fields):
        match config:
            case {"podSpec": {"containers": [{"resources": {"limits": dict(limits)}}]}}:
                for name in (name for name in limits if name.endswith("/gpu")):
                    return _count(Word(as_text(limits[name]))), vendor_in(name)
    return job.gpus, ""


@lru_cache(CACHE_SIZE)
def _known_demands(call: Call) -> list[tuple[str, int]]:
    return list(_demands(call))


def _demands(call: Call) -> Iterator[tuple[str, int]]:
    options = [
        word for launcher in call.launchers for word in (Word(launcher.name), *launcher.options)
    ]
    for word, following in zip(
        (*options, *call.words), (*options, *call.words, Word(""))[1:], strict=True
    ):
        name, equals, value = word.text.partition("=")
        if name in _OTHER_MACHINES and (value if equals else following.text) != "1":
            return
    for launcher in call.launchers:
        if (names := _PROCESSES.get(launcher.name)) and (count := launcher.value(*names)):
            yield f"`{launcher.name} {names[0]} {count.text}`", _count(count)
    sizes = {
        names[0]: _count(values[-1])
        for names in (_TENSOR_PARALLEL, _PIPELINE_PARALLEL)
        if (values := option_values(call.arguments, *names))
    }
    if sizes:
        yield (
            f"`{' '.join(f'{name} {size}' for name, size in sizes.items())}`",
            math.prod(sizes.values()),
        )


def _count(word: Word) -> int:
    return int(word.text) if word.known and word.text.isdecimal() and len(word.text) < 10 else 0


def _needs(
    selection: TestSelection, gpus: int, platform: str
) -> Iterator[tuple[TestFunction, int]]:
    """The selected tests that need more GPUs than the job has, each with its GPU count."""
    for group, choice in selection.groups.items():
        if choice.is_certain and any(gpus_needed(c, platform) > gpus for c in group.tests[0].cases):
            for test in group.tests:
                chosen = (
                    c for c, answer in selection.cases_of(test) if answer and not c.is_skipped
                )
                if (most := max((gpus_needed(c, platform) for c in chosen), default=0)) > gpus:
                    yield test, most


RULE = Rule(
    "too-few-cards",
    "warning",
    "A test or a launcher that needs more GPUs than its job has",
    check,
    needs_tree=True,
)
