"""A job that hangs keeps its machine until somebody notices."""

from __future__ import annotations

from collections.abc import Iterator

from pipegen.rules.model import Alarm, Rule, Upload


def check(upload: Upload) -> Iterator[Alarm]:
    if upload.document.get("timeout_in_minutes"):
        return
    for job in upload.jobs:
        fields = job.step.fields
        if not (fields.get("timeout_in_minutes") or fields.get("timeout") or job.is_skipped):
            yield Alarm(job.at(), f'"{job.name}" has no timeout_in_minutes', (job,))


RULE = Rule("no-timeout", "warning", check)
