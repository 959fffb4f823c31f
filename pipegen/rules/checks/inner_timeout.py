"""A `timeout 20m` that can never fire, because the step is killed first."""

from __future__ import annotations

import re
from itertools import pairwise

from pipegen.rules.model import Report, Rule, Upload
from pipegen.shell.programs import Shell, launched
from pipegen.shell.syntax import Block, Command, Script

_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_TAKES_A_VALUE = ("-s", "--signal", "-k", "--kill-after")


def check(upload: Upload, report: Report) -> None:
    for job in upload.jobs:
        limit = job.number("timeout_in_minutes") or job.number("timeout")
        if not limit or "timeout" not in job.script:
            continue
        if job.planned:
            limit -= job.planned.spec.cleanup_minutes or 0
        allowed = _seconds(job.shell, job.shell.script) / 60
        if allowed and allowed >= limit:
            message = (
                f'`timeout` gives the commands of "{job.name}" {allowed:g} minutes, but the step '
                f"stops them after {limit}; leave room for start-up and logs"
            )
            report(job.at(), message, job)


def _seconds(shell: Shell, script: Script) -> float:
    """What the `timeout` commands on the longest way through the script add up to."""
    pipes = (pipe for chain in script if not chain.in_background for pipe in chain.pipes)
    return sum(max(_stage_seconds(shell, stage) for stage in pipe.stages) for pipe in pipes)


def _stage_seconds(shell: Shell, stage: Command | Block) -> float:
    if isinstance(stage, Block):
        longest = max((_seconds(shell, body) for body in stage.bodies), default=0)
        return longest + sum(_seconds(shell, head) for head in stage.heads)
    if own := _duration(stage):
        return own
    inner = shell.started_by(stage)
    return _seconds(inner, inner.script) if inner else 0


def _duration(command: Command) -> float:
    words = next((words for words in launched(command) if words[0] == "timeout"), ())
    for before, word in pairwise(words):
        if not word.startswith("-") and before not in _TAKES_A_VALUE:
            match = _DURATION.fullmatch(word)
            return float(match[1]) * _SECONDS[match[2]] if match else 0
    return 0


RULE = Rule(
    "inner-timeout", "warning", "A `timeout` command with no room under the step's limit", check
)
