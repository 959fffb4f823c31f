"""`parallelism` and the test runner's shard options have to tell the same story."""

from __future__ import annotations

import re

from pipegen.rules.facts.scripts import own_commands
from pipegen.rules.facts.split_jobs import shard_obstacles
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import Call
from pipegen.shell.programs import is_pytest, is_test_run, only_prints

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
        commands = [call for call in own_commands(job, upload) if not only_prints(call)]
        text = "\n".join(call.text for call in commands)
        has_shard = bool(job.planned and job.planned.spec.shard)
        for obstacle in shard_obstacles(job, upload) if has_shard else ():
            message = f'"{job.name}" cannot be split well: {obstacle}'
            report(job.at("shard"), message, job, severity="warning")
        if job.step.fields.get("parallelism") is None:
            needed = _NEEDS_PARALLELISM.search(text)
            if needed and not _HAS_FALLBACK.search(job.script.text) and needed[1] not in job.env:
                message = f'"{job.name}" reads {needed[1]}, which is unset without parallelism'
                report(job.at_command(needed[1]), message, job, containing=needed[1])
        elif not has_shard and (fault := _fault(job, commands, text)):
            report(job.at("parallelism"), f'"{job.name}" {fault}', job)


def _fault(job: StepContext, commands: list[Call], text: str) -> str | None:
    shards = job.number("parallelism")
    if flag := _COUNTS_FROM_ONE.search(text):
        option = re.split("[= ]", flag[0])[0]
        return (
            f"gives BUILDKITE_PARALLEL_JOB, which counts from 0, to {option}, which counts from 1"
        )
    if shards is None:
        return None
    if not _KNOWS_ITS_SHARD.search(f"{text} {list(job.env.values())}"):
        is_repeated = shards > 1 and (
            _picks_own_shard(commands, text) or _runs_plain_pytest(job, commands)
        )
        return f"runs the same tests in each of its {shards} shards" if is_repeated else None
    # `$((BUILDKITE_PARALLEL_JOB + 4))` may be one step's part of a larger split.
    for count in map(int, _COUNT.findall(text)):
        if count != shards and not re.search(r"PARALLEL_JOB\}? ?(?:\*|\+ ?(?!1\b)\S)", text):
            effect = "some tests never run" if count > shards else "some shards do not exist"
            return f"splits its tests in {count} but has parallelism {shards}, so {effect}"
    return None


def _picks_own_shard(commands: list[Call], text: str) -> bool:
    """Whether the job names its shard by a fixed number, or loops over all shards."""
    chosen = _SHARD.search(text) or ("--splits" in text and _PYTEST_SPLIT.search(text))
    loops = (command for command in commands if command.name == "for")
    return bool(chosen and chosen[1] in (None, *(n for loop in loops for n in loop.assigned)))


def _runs_plain_pytest(job: StepContext, commands: list[Call]) -> bool:
    """Any other program may read the shard from the environment by itself."""
    tests = [command for command in commands if is_test_run(command.texts)]
    launchers = (launcher.name for test in tests for launcher in test.launchers[:1])
    is_plain = all(map(is_pytest, tests)) and not any(name.endswith(".sh") for name in launchers)
    hints = " ".join((*(t.text for t in tests), *(name for t in tests for name in t.env), *job.env))
    return bool(tests) and is_plain and not _MAY_SHARD.search(hints)


RULE = Rule("shard-mismatch", "error", "Shard options that disagree with `parallelism`", check)
