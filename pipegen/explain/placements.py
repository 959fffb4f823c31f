"""Why a job runs or not, on each platform and at each level."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from pipegen.explain.conditions import with_conditions
from pipegen.inventory.inputs import Input
from pipegen.lock.selection_rules import level_rules
from pipegen.plan.lookup import StepNames, names_in, require
from pipegen.plan.model import Plan, PlannedJob
from pipegen.plan.placement import Placement
from pipegen.project import LoadedProject
from pipegen.selection.checkout import suite_on_disk
from pipegen.selection.inputs import imports_beyond_sources
from pipegen.selection.levels import judge_levels
from pipegen.selection.model import Overview


class NamedJobs(NamedTuple):
    name: str
    jobs: Sequence[str]
    """One job or setup step, or all that a family, group or glob stands for."""
    pipelines: Collection[tuple[str, str]] = ()
    """For a step key, the platforms and levels that have that key."""


@dataclass(frozen=True)
class PlacementOutcome:
    """Whether a job runs in one pipeline, and why."""

    name: str
    platform: str
    level: str
    runs: bool
    code: str
    reason: str
    job: PlannedJob | None = None
    """None if the pipeline does not have the job."""
    plan: Plan | None = None


def find_target(project: LoadedProject, wanted: str) -> NamedJobs:
    known = [
        ((job.name, job.key, (plan.platform, plan.level)), names)
        for plan in project.plans()
        for job, names in names_in(plan)
    ]
    # A job that runs nowhere is in no plan, but can still be explained.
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


def outcomes(
    project: LoadedProject, target: NamedJobs, found: Overview
) -> Iterator[PlacementOutcome]:
    request = found.request
    for platform in found.platforms:
        verdicts = [] if request.levels else judge_levels(project, platform, request.build)
        unpicked = {verdict.level: verdict.reason for verdict in verdicts}
        for level in request.levels or project.catalog.levels:
            if not target.pipelines or (platform, level) in target.pipelines:
                for name in target.jobs:
                    yield _outcome(project, name, platform, level, found, unpicked.get(level, ""))


def unlisted_imports(
    project: LoadedProject, found: Sequence[PlacementOutcome], start: Path
) -> list[list[Input]]:
    """For each outcome, what the job's tests import beyond its `sources`."""
    suite = cache(partial(suite_on_disk, project, start))
    return [
        imports_beyond_sources(project, suite(), each.plan, each.job)
        if each.plan and each.job and each.job.sources
        else []
        for each in found
    ]


def _outcome(
    project: LoadedProject, name: str, platform: str, level: str, found: Overview, why_unpicked: str
) -> PlacementOutcome:
    outcome = partial(PlacementOutcome, name, platform, level)
    plan = project.plans_of(platform).get(level)
    # A level's job hides a setup step of the same name.
    jobs = [job for job in plan.jobs() if job.name == name] if plan else []
    if not plan or not jobs:
        return outcome(False, *_why_absent(project, name, platform, level))
    decisions = [d for d in found.decisions.get((platform, level), ()) if d.job.name == name]
    if not decisions:
        return outcome(False, "level-not-picked", why_unpicked, jobs[-1], plan)
    decision, request = decisions[-1], found.request
    is_plain = request.levels and not (request.change or request.only)
    if is_plain and decision.runs and (when := level_rules(project.catalog, platform, level).when):
        decision = decision._replace(reason=f"{decision.reason}; auto picks {level} when {when}")
    [result] = with_conditions(plan, [decision])
    return outcome(result.runs, result.code, result.reason, result.job, plan)


def _why_absent(project: LoadedProject, name: str, platform: str, level: str) -> tuple[str, str]:
    """The code and the reason why a pipeline does not have the job."""
    placement = project.expansion.placements.get(name)
    if placement and (reason := placement.unsupported.get(platform)):
        return "unsupported", f"unsupported: {reason}"
    if level not in project.plans_of(platform):
        return "no-such-level", project.catalog.why_no_jobs(platform, level)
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
    """Where `field` is written: for this platform, or else in the highest layer that has it."""
    parts = placement.parts[::-1]
    candidates = [*filter(None, (part.on(platform) for part in parts)), *parts]
    part = next((part for part in candidates if getattr(part, field)), None)
    return f" ({part.layer.location.at(field)})" if part else ""
