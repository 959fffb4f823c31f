"""In vLLM-Omni's AMD suites, a missing field silently drops a job or lets it fail softly."""

from __future__ import annotations

from pipegen.dialects.keys import BLOCKING, GRADE, MIRROR, is_suite_job
from pipegen.rules.model import Reporter, Rule, Upload
from pipegen.yaml.scalars import as_text


def check(upload: Upload, report: Reporter) -> None:
    for job in (job for job in upload.jobs if is_suite_job(job.step)):
        if not job.step.fields.get(MIRROR):
            report(job.at(), f'"{job.name}" has no mirror_hardwares, so it never runs', job)
        elif as_text(job.step.fields.get(GRADE)) not in (BLOCKING, f"Non{BLOCKING}"):
            message = f'"{job.name}" cannot fail the build, since its grade is not Blocking'
            report(job.at(GRADE), message, job)


RULE = Rule(
    "amd-suite", "warning", "A job of a vLLM-Omni AMD suite that never runs or cannot fail", check
)
