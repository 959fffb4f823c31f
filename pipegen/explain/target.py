"""The jobs that `explain` is asked about."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pipegen.plan.lookup import StepNames, names_in, require
from pipegen.project import LoadedProject


class NamedJobs(NamedTuple):
    name: str
    jobs: Sequence[str]
    """One job or setup step, or all that a family, group or glob stands for."""
    pipelines: Collection[tuple[str, str]] = ()
    """For a step key, the platforms and levels that have that key."""


def find_target(project: LoadedProject, wanted: str) -> NamedJobs:
    known = [
        ((job.name, job.key, (plan.platform, plan.level)), names)
        for plan in project.plans()
        for job, names in names_in(plan)
    ]
    # A job that runs nowhere is in no plan, but that too has a reason.
    for name, job in project.expansion.placements.items():
        if not job.runs:
            family = job.member.family if job.member.variant else ""
            known.append(((name, "", ("", "")), StepNames(name, family=family)))
    found = require(known, [wanted])
    jobs = list(dict.fromkeys(name for name, _, _ in found))
    pipelines = [pipeline for name, key, pipeline in found if key == wanted != name]
    families = (names.family for _, names in known if names.family.lower() == wanted.lower())
    title = next(families, jobs[0] if len(jobs) == 1 else wanted)
    return NamedJobs(title, jobs, pipelines)
