"""A `timeout 20m` that can never fire, because the step is killed first."""

from __future__ import annotations

import re

from pipegen.rules.facts.scripts import traced
from pipegen.rules.model import Reporter, Rule, Upload
from pipegen.shell.calls import Call, Place
from pipegen.shell.syntax import Block, Script

_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhd]?)")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        limit = job.number("timeout_in_minutes") or job.number("timeout")
        if not limit:
            continue
        if job.planned:
            limit -= job.planned.spec.cleanup_minutes or 0
        allowed = _seconds(traced(job, upload).script, set()) / 60
        if allowed and allowed >= limit:
            message = (
                f'`timeout` gives the commands of "{job.name}" {allowed:g} minutes, but the step '
                f"stops them after {limit}; leave room for start-up and logs"
            )
            report(job.at(), message, job)


def _seconds(script: Script[Call], counted: set[Place]) -> float:
    """What the `timeout` commands on the longest way through the script add up to."""
    pipes = (pipe for chain in script if not chain.in_background for pipe in chain.pipes)
    return sum(max(_stage_seconds(stage, counted) for stage in pipe.stages) for pipe in pipes)


def _stage_seconds(stage: Call | Block[Call], counted: set[Place]) -> float:
    if isinstance(stage, Block):
        longest = max((_seconds(body, counted) for body in stage.bodies), default=0)
        return longest + sum(_seconds(head, counted) for head in stage.heads)
    if own := _duration(stage):
        # Rounds of a loop are often retries, which seldom all run to their limit.
        is_new = stage.place not in counted
        counted.add(stage.place)
        return own * is_new
    return _seconds(stage.inner.script, counted) if stage.inner else 0


def _duration(call: Call) -> float:
    timeouts = (launcher for launcher in call.launchers if launcher.name == "timeout")
    matches = (_DURATION.fullmatch(timeout.options[-1].text) for timeout in timeouts)
    return next((float(match[1]) * _SECONDS[match[2]] for match in matches if match), 0)


RULE = Rule(
    "inner-timeout", "warning", "A `timeout` command with no room under the step's limit", check
)
