"""A job whose measured time is so close to its timeout that a slow day will fail it."""

from __future__ import annotations

from pipegen.render.duration import CLOSE_TO_TIMEOUT, measured_minutes, usable_minutes
from pipegen.rules.model import ProjectScope, Reporter, Rule


def check_project(scope: ProjectScope, report: Reporter) -> None:
    if not scope.project.catalog.timings:
        return
    for pipeline, upload in scope.uploads.items():
        subjects = {subject.step.path: subject for subject in upload.subjects}
        for job in pipeline.jobs:
            minutes, usable = measured_minutes(job), usable_minutes(job)
            if job.planned and minutes and usable and minutes >= CLOSE_TO_TIMEOUT * usable:
                where = job.planned.platform if job.planned.is_setup else pipeline.name
                message = f'"{job.name}" takes {minutes:.1f} of its {usable} minutes on {where}'
                subject = subjects[job.step.path]
                report(subject.at("timeout_in_minutes"), message, subject)


RULE = Rule(
    "near-timeout",
    "warning",
    "A job whose measured time is close to its timeout",
    check_project=check_project,
)
