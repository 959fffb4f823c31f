"""The jobs that a change asks for, before their prerequisites are added."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from pipegen.catalog.path_index import PathIndex
from pipegen.catalog.paths import PathPattern
from pipegen.findings import PipegenError, raise_errors
from pipegen.plan.model import Job, Plan, members
from pipegen.plan.select import closure
from pipegen.project import Project
from pipegen.selection.choice import Reason
from pipegen.selection.definitions import possibly_redefined, redefined
from pipegen.selection.levels import condition_findings, level_rules
from pipegen.selection.request import Change, Request
from pipegen.selection.rules import change_rules


@dataclass(frozen=True)
class Demand:
    notes: tuple[str, ...]
    wanted: dict[Job, Reason] = field(default_factory=dict)
    keep_if_needed: frozenset[Job] = frozenset()
    """Setup, wait, block and input steps that the change neither selects nor rules out."""
    ignorable: bool = False


def demand(project: Project, plan: Plan, request: Request, change: Change) -> Demand:
    raise_errors(condition_findings(project))
    index = PathIndex(change.files or ())
    rules = change_rules(project)
    run_all, ignore = rules.run_all, rules.ignore
    if cause := _reason_for_everything(change, index, run_all):
        is_known = change.files and not change.doubt
        reason = Reason("run-all" if is_known else "unknown-changes", f"everything runs: {cause}")
        return Demand((*change.notes, reason.text), dict.fromkeys(plan.jobs(), reason))

    notes, wanted = change.notes, _redefined(project, plan, request, change)
    for level in plan.levels:
        condition = level_rules(project.catalog, plan.platform, level).run_all_when
        if condition.holds(request.build):
            reason = Reason("run-all", f"all of {level} runs: {condition}")
            notes += (reason.text,)
            wanted |= {job: reason for job in plan.jobs() if job.level in (level, None)}
    # A job whose own definition changed has to be tried, wherever that definition is kept.
    if not wanted and index.covered(ignore) == index.everything:
        return Demand(notes, ignorable=True)

    keep_if_needed = set()
    for job in (job for job in plan.jobs() if job not in wanted):
        if not (hits := index.covered(job.sources, by_parents=True)) and job.sources:
            continue
        if hits and (job.does_work or job.is_setup):
            wanted[job] = Reason("sources-changed", f"{index.describe(hits)} changed")
        elif job.does_work:
            wanted[job] = Reason("no-sources", "it has no sources")
        else:
            keep_if_needed.add(job)
    return Demand(notes, wanted, frozenset(keep_if_needed))


def loose_ends(plan: Plan, keep_if_needed: Collection[Job], running: Collection[Job]) -> list[Job]:
    """The setup steps and gates that no job ever needs, and that have running jobs beside them.

    A closing `block`, for one, holds up the rest of the build. It stays, but without bringing in
    all that stands before it.
    """
    if not keep_if_needed or not running:
        return []
    needed = closure(plan, (job for job in plan.jobs() if job.does_work))
    ends = {job for job in keep_if_needed if job not in needed}
    kept = list(closure(plan, (job for job in ends if job.is_setup)))
    busy_levels = {job.level for job in running}
    for entry in (entry for entry in plan.entries if entry.level in busy_levels):
        if entry in ends or any(job in running for job in members(entry)):
            kept += [job for job in members(entry) if job in ends]
    return [job for job in kept if job not in running]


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


def _redefined(project: Project, plan: Plan, request: Request, change: Change) -> dict[Job, Reason]:
    if (before := change.before) is None:
        return possibly_redefined(project, change.files or (), plan)
    if before.files is project.files:
        return {}
    if request.hardware and plan.platform in before.catalog.platforms:
        try:
            before = before.retargeted(plan.platform, request.hardware, plan.levels)
        except PipegenError:
            text = f"{request.hardware} did not fit before this change"
            return dict.fromkeys(plan.jobs(), Reason("definition-changed", text))
    return redefined(project, before, plan)
