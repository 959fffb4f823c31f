"""`parallelism` and the test runner's shard options have to tell the same story."""

from __future__ import annotations

import re

from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.rules.scripts import severity_of
from pipegen.shell.programs import is_test_run, only_prints

_INDEX = r"\$\{?BUILDKITE_PARALLEL_JOB\b\}?"
_KNOWS_ITS_SHARD = re.compile(r"BUILDKITE_PARALLEL_JOB\b")
_NEEDS_PARALLELISM = re.compile(r"\$(?:\{|(?!\{))(BUILDKITE_PARALLEL_JOB(?:_COUNT)?)\b(?![:-]|\+)")
_HAS_FALLBACK = re.compile(r"BUILDKITE_PARALLEL_JOB\w*:?[-=+]|-[nz] \"?\$\{?BUILDKITE_PARALLEL")
_COUNT = re.compile(
    r"(?:--(?:num[-_]shards|total[-_]shards|shard[-_]count|splits|test-group-count)[= ]"
    r"|--shard[= ]\S+/)([0-9]{1,9})(?!\S)"
)
_SHARD = re.compile(r"--(?:shard[-_](?:id|index)|shard|test-group)[= ](?:[0-9]+\b|\$\{?(\w+))")
_PYTEST_SPLIT = re.compile(r"--group[= ](?:[0-9]+\b|\$\{?(\w+))")
_COUNTS_FROM_ONE = re.compile(rf"--(?:group|test-group)[= ]{_INDEX}(?!\S)|--shard[= ]{_INDEX}/")
_MAY_SHARD = re.compile(r"shard|split|group|partition|chunk|buildkite|bktec|\$", re.IGNORECASE)


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        text = "\n".join(c.text for c in job.shell.commands() if not only_prints(c))
        severity = severity_of(job)
        if job.step.fields.get("parallelism") is None:
            needed = _NEEDS_PARALLELISM.search(text)
            if needed and not _HAS_FALLBACK.search(job.script) and needed[1] not in job.env:
                message = f'"{job.name}" reads {needed[1]}, which is unset without parallelism'
                report(
                    job.at_command(needed[1]), message, job, containing=needed[1], severity=severity
                )
        elif job.planned and job.planned.spec.shard:
            continue  # pipegen splits the tests itself
        elif fault := _fault(job, text):
            report(job.at("parallelism"), f'"{job.name}" {fault}', job, severity=severity)


def _fault(job: StepContext, text: str) -> str | None:
    shards = job.number("parallelism")
    if flag := _COUNTS_FROM_ONE.search(text):
        option = re.split("[= ]", flag[0])[0]
        return (
            f"gives BUILDKITE_PARALLEL_JOB, which counts from 0, to {option}, which counts from 1"
        )
    if shards is None:
        return None
    if not _KNOWS_ITS_SHARD.search(f"{text} {list(job.env.values())}"):
        is_repeated = shards > 1 and (_picks_own_shard(job, text) or _runs_plain_pytest(job))
        return f"runs the same tests in each of its {shards} shards" if is_repeated else None
    # `$((BUILDKITE_PARALLEL_JOB + 4))` may be one step's part of a larger split.
    for count in map(int, _COUNT.findall(text)):
        if count != shards and not re.search(r"PARALLEL_JOB\}? ?(?:\*|\+ ?(?!1\b)\S)", text):
            effect = "some tests never run" if count > shards else "some shards do not exist"
            return f"splits its tests in {count} but has parallelism {shards}, so {effect}"
    return None


def _picks_own_shard(job: StepContext, text: str) -> bool:
    """By a number, or by a loop over all of them."""
    chosen = _SHARD.search(text) or ("--splits" in text and _PYTEST_SPLIT.search(text))
    loops = (command for command in job.shell.commands() if command.name == "for")
    return bool(chosen and chosen[1] in (None, *(n for loop in loops for n in loop.assigned)))


def _runs_plain_pytest(job: StepContext) -> bool:
    """Any other program may read the shard from the environment by itself."""
    tests = [command for command in job.shell.commands() if is_test_run(command.texts)]
    launchers = (launcher.name for test in tests for launcher in test.launchers[:1])
    is_plain = all(test.name == "pytest" for test in tests) and not any(
        name.endswith(".sh") for name in launchers
    )
    hints = " ".join((*(test.text for test in tests), *job.env))
    return bool(tests) and is_plain and not _MAY_SHARD.search(hints)


RULE = Rule("shard-mismatch", "error", "Shard options that disagree with `parallelism`", check)
