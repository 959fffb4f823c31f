"""A job in quarantine cannot fail the build, so the quarantine must not be forgotten."""

from __future__ import annotations

from pipegen.rules.model import ProjectScope, Reporter, Rule


def check_project(scope: ProjectScope, report: Reporter) -> None:
    if not scope.today:
        return
    for subject in (subject for upload in scope.uploads.values() for subject in upload.subjects):
        job, today = subject.planned, scope.today.isoformat()
        if job and job.spec.quarantine and (until := job.spec.quarantine.until) < today:
            message = (
                f'the quarantine of "{job.name}" was until {until}, and the job still cannot '
                "fail the build; remove the quarantine or set a new date"
            )
            report(job.layers.locate("quarantine", "until"), message, subject)


RULE = Rule(
    "expired-quarantine",
    "warning",
    "A quarantine whose date has passed",
    check_project=check_project,
)
