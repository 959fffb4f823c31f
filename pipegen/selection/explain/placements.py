"""Why a job runs or not, on each platform and at each level."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.findings import refusal, suggest
from pipegen.plan.model import Group, Job, Plan
from pipegen.plan.placement import Placement
from pipegen.project import Project
from pipegen.selection.levels import absence, judge_levels, level_condition
from pipegen.selection.overview import Overview

_CONDITIONS = sorted(JobFields.fields_with(Trait.CONDITION))


@dataclass(frozen=True)
class Outcome:
    """Whether a job runs in one pipeline, and why."""

    platform: str
    level: str
    runs: bool
    code: str
    reason: str
    job: Job | None = None
    """None if the pipeline does not have the job."""
    plan: Plan | None = None


def job_name(project: Project, wanted: str) -> str:
    """The job or setup step that a user means by a name or a step key."""
    plans = [plan for by_level in project.expansion.plans.values() for plan in by_level.values()]
    jobs = [job for plan in plans for job in plan.jobs()]
    names = list(dict.fromkeys([*project.catalog.jobs, *(job.name for job in jobs)]))
    found = (
        [name for name in names if name == wanted]
        or [job.name for job in jobs if job.key == wanted]
        or [name for name in names if name.lower() == wanted.lower()]
    )
    if not found:
        raise refusal("unknown-job", f'no job is called "{wanted}"{suggest(wanted, names)}')
    return found[0]


def outcomes(project: Project, name: str, found: Overview) -> Iterator[Outcome]:
    request = found.request
    for platform in found.platforms:
        verdicts = [] if request.levels else judge_levels(project, platform, request.build)
        unpicked = {verdict.level: verdict.reason for verdict in verdicts}
        for level in request.levels or project.catalog.levels:
            plan = project.expansion.plans[platform].get(level)
            # A level's job hides a setup step of the same name.
            job = {job.name: job for job in plan.jobs()}.get(name) if plan else None
            decisions = {each.job.name: each for each in found.decisions.get((platform, level), ())}
            if job is None:
                yield Outcome(platform, level, False, *_why_absent(project, name, platform, level))
            elif (decision := decisions.get(name)) is None:
                yield Outcome(
                    platform, level, False, "level-not-picked", unpicked[level], job, plan
                )
            else:
                reason = decision.reason
                if request.levels and not (request.change or request.only) and decision.runs:
                    when = level_condition(project.catalog, platform, level)
                    reason += f"; auto picks {level} when {when}" if when else ""
                if decision.runs and plan:
                    reason += _left_to_buildkite(plan, job)
                yield Outcome(
                    platform, level, decision.runs, decision.code, reason, decision.job, plan
                )


def _left_to_buildkite(plan: Plan, job: Job) -> str:
    """A step that is uploaded may still not run."""
    groups = [e for e in plan.entries if isinstance(e, Group) and job in e.jobs]
    given = [job.spec.given(), *(group.spec.given() for group in groups)]
    names = [f"`{name}`" for name in _CONDITIONS if any(fields.get(name) for fields in given)]
    return f"; Buildkite then applies {' and '.join(names)}" if names else ""


def _why_absent(project: Project, name: str, platform: str, level: str) -> tuple[str, str]:
    """A code and a sentence."""
    placement = project.expansion.placements.get(name)
    if placement and (reason := placement.unsupported.get(platform)):
        return "unsupported", f"unsupported: {reason}"
    if level not in project.expansion.plans[platform]:
        return "no-such-level", absence(project.catalog, platform, level)
    if placement is None:
        return "other-platform", f"{platform} has no such setup step"
    if levels := placement.runs.get(platform):
        where = _written(placement, "levels", platform)
        return "other-level", f"its levels are {', '.join(levels)}{where}"
    if not placement.runs:
        return "other-platform", "it runs nowhere"
    where = _written(placement, "platforms")
    return "other-platform", f"its platforms are {', '.join(placement.runs)}{where}"


def _written(placement: Placement, field: str, platform: str = "") -> str:
    """Where `field` is written: for this platform, or else for the job, or else for its file."""
    parts = [part for part in (placement.own, placement.defaults) if part]
    candidates = [*filter(None, (part.on(platform) for part in parts)), *parts]
    part = next((part for part in candidates if getattr(part, field)), None)
    return f" ({part.layer.location.at(field)})" if part else ""
