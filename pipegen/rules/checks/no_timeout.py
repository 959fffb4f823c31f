"""A job that hangs keeps its machine until somebody notices."""

from __future__ import annotations

from pipegen.rules.model import Reporter, Rule, Upload


def check(upload: Upload, report: Reporter) -> None:
    if upload.document.get("timeout_in_minutes"):
        return  # no-effect reports it, and says what to do
    for job in upload.jobs:
        fields = job.step.fields
        if not (fields.get("timeout_in_minutes") or fields.get("timeout") or job.is_skipped):
            message = f'"{job.name}" has no timeout_in_minutes'
            report(job.at(), message, job, cause="no default timeout")


RULE = Rule("no-timeout", "warning", "A job without `timeout_in_minutes`", check)
