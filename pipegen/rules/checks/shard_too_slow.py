"""A job whose measured time does not fit the limits of its `shard`."""

from __future__ import annotations

from pipegen.catalog.timings import SMALL_FILES, Timing
from pipegen.plan.shards import expected_minutes
from pipegen.rules.model import Reporter, Rule, Upload


def check(upload: Upload, report: Reporter) -> None:
    for subject in upload.jobs:
        job = subject.planned
        if not (job and job.timing and job.spec.shard and (limit := job.spec.shard.minutes)):
            continue
        if (slowest := max(expected_minutes(job) or ())) > limit and not subject.is_skipped:
            message = (
                f'"{job.name}" cannot fit shards of {limit} minutes: '
                f"the slowest takes {slowest:.1f}; {_advice(job.timing, limit)}"
            )
            report(job.layers.locate("shard"), message, subject)


def _advice(timing: Timing, minutes: int) -> str:
    if not timing.files:
        return "its test files have no times, so add a JUnit report to its artifacts and measure it"
    if timing.overhead >= minutes * 60:
        return f"each shard spends {timing.overhead / 60:.1f} outside the tests"
    files = {name: seconds for name, seconds in timing.files.items() if name != SMALL_FILES}
    longest = max(files, key=files.__getitem__, default="")
    if timing.overhead + files.get(longest, 0) > minutes * 60:
        return f"split the file {longest}, which takes {files[longest] / 60:.1f}"
    return "raise max or minutes"


RULE = Rule("shard-too-slow", "warning", "A job that does not fit the limits of its `shard`", check)
