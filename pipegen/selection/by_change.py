"""The jobs that a change asks for, before their prerequisites are added."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from pipegen.catalog.changes import Changes
from pipegen.catalog.path_index import PathIndex
from pipegen.catalog.paths import PathPattern, PathSets
from pipegen.findings import Finding, PipegenError, raise_errors
from pipegen.plan.model import Job, Plan
from pipegen.plan.select import closure, does_work, members
from pipegen.project import Project
from pipegen.selection.definitions import possibly_redefined, redefined
from pipegen.selection.levels import condition_findings, run_all_condition
from pipegen.selection.request import Change, Request


@dataclass(frozen=True)
class Demand:
    notes: tuple[str, ...]
    wanted: dict[Job, str] = field(default_factory=dict)
    """Each with its reason."""
    unopposed: frozenset[Job] = frozenset()
    """Setup steps and gates that have no work of their own, but no reason to go either."""
    ignorable: bool = False


def demand(project: Project, plan: Plan, request: Request, change: Change) -> Demand:
    raise_errors(condition_findings(project))
    index = PathIndex(change.files or ())
    run_all, ignore = change_patterns(project)
    if reason := _reason_for_everything(change, index, run_all):
        notes = (*change.notes, f"everything runs: {reason}")
        return Demand(notes, dict.fromkeys(plan.jobs(), f"everything runs: {reason}"))

    notes, wanted = change.notes, _redefined(project, plan, request, change)
    for level in plan.levels:
        condition = run_all_condition(project.catalog, plan.platform, level)
        if condition.holds(request.build):
            reason = f"all of {level} runs: {condition}"
            notes += (reason,)
            wanted |= {job: reason for job in plan.jobs() if job.level in (level, None)}
    # A job whose own definition changed has to be tried, wherever that definition is kept.
    if not wanted and index.covered(ignore) == index.everything:
        return Demand(notes, ignorable=True)

    unopposed = set()
    for job in (job for job in plan.jobs() if job not in wanted):
        if not (hits := index.covered(job.sources, by_parents=True)) and job.sources:
            continue
        if does_work(job) or (job.is_setup and hits):
            wanted[job] = f"{index.describe(hits)} changed" if hits else "it has no sources"
        else:
            unopposed.add(job)
    return Demand(notes, wanted, frozenset(unopposed))


def loose_ends(plan: Plan, unopposed: Collection[Job], running: Collection[Job]) -> list[Job]:
    """The setup steps and gates that no job ever needs, and that have running jobs beside them.

    A closing `block`, for one, holds up the rest of the build. It stays, but without bringing in
    all that stands before it.
    """
    if not unopposed or not running:
        return []
    needed = closure(plan, filter(does_work, plan.jobs()))
    ends = {job for job in unopposed if job not in needed}
    kept = list(closure(plan, (job for job in ends if job.is_setup)))
    busy_levels = {job.level for job in running}
    for entry in (entry for entry in plan.entries if entry.level in busy_levels):
        if entry in ends or any(job in running for job in members(entry)):
            kept += [job for job in members(entry) if job in ends]
    return [job for job in kept if job not in running]


def change_patterns(project: Project) -> list[tuple[PathPattern, ...]]:
    """Those of `changes.run_all`, and those of `changes.ignore`."""
    settings = project.catalog.settings
    changes = settings.model.changes or Changes()
    findings: list[Finding] = []
    sets = PathSets(settings.model.paths, settings.location.at("paths"), findings)
    patterns = [
        sets.expand(getattr(changes, name), settings.location.at("changes", name))
        for name in ("run_all", "ignore")
    ]
    raise_errors(findings)
    return patterns


def _reason_for_everything(
    change: Change, index: PathIndex, run_all: tuple[PathPattern, ...]
) -> str | None:
    if change.doubt:
        return change.doubt
    if not change.files:
        return "no file changed, which more likely means a wrong base than nothing to test"
    if hits := index.covered(run_all, by_parents=True):
        return f"{index.describe(hits)} changed, under changes.run_all"
    return None


def _redefined(project: Project, plan: Plan, request: Request, change: Change) -> dict[Job, str]:
    if (before := change.before) is None:
        return possibly_redefined(project, change.files or (), plan)
    if before.files is project.files:
        return {}
    if request.hardware and plan.platform in before.catalog.platforms:
        try:
            before = before.retargeted(plan.platform, request.hardware, plan.levels)
        except PipegenError:
            return dict.fromkeys(plan.jobs(), f"{request.hardware} did not fit before this change")
    return redefined(project, before, plan)
