"""The one decision about a change: which jobs it lets a build leave out.

Leaving a job out takes proof. The list of changes must be complete. Under both the base's rules and
the new ones, no changed file may be one of the job's `sources` or inputs, and something must watch
each changed file.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.findings import PipegenError, raise_errors
from pipegen.lock.selection_rules import change_rules
from pipegen.plan.model import Group, Plan, PlannedJob, PlanStep, members
from pipegen.plan.select import closure
from pipegen.project import LoadedProject
from pipegen.repository.paths import PathIndex
from pipegen.selection.definitions import catalogue_files, redefined
from pipegen.selection.inputs import script_of_job
from pipegen.selection.levels import condition_findings
from pipegen.selection.model import IGNORABLE, UNNEEDED, Change, Reason, Request, UnknownChange
from pipegen.selection.watching import AppliedRules

_UNCHANGED = Reason("sources-unchanged", "none of its sources changed")
_NO_FILES = "no file changed, which more likely means a wrong base than nothing to test"

Reasons = dict[PlannedJob, Reason]


@dataclass(frozen=True)
class Judgement:
    """Each step is wanted or unwanted. An unwanted step still runs if a wanted one needs it."""

    notes: tuple[str, ...]
    wanted: Reasons
    unwanted: Reasons = field(default_factory=dict)


def judge_change(
    project: LoadedProject,
    plan: Plan,
    request: Request,
    change: Change | UnknownChange,
    candidates: Collection[PlannedJob],
) -> Judgement:
    """The only code that lets a change leave a job out.

    `candidates` are the jobs of the plan that would run without `--changed`.
    """
    raise_errors(condition_findings(project))
    change_rules(project, plan.platform)  # report bad paths even if everything will run
    if isinstance(change, UnknownChange):
        return _everything(plan, change.because)
    if not change.files:
        return _everything(plan, _NO_FILES, change.notes)

    index = PathIndex(change.files, change.folders)
    wanted = redefined(project, plan, change, request.hardware)
    # If a definition changed, the change is not ignored, even if that file is under `ignore`.
    may_ignore = not wanted
    sides = [AppliedRules(project, plan, change, index, request.build)]
    for base in change.before.projects:
        try:
            sides.append(AppliedRules(base, plan, change, index, request.build, is_base=True))
        except PipegenError as error:
            because = f"the base's rules have an error: {error.findings[0].message}"
            return _everything(plan, because, change.notes)

    # The first reason for a job is the one that is shown.
    for side in sides:
        wanted = dict(side.watching_jobs(may_ignore)) | wanted
    full_runs = {job: reason for side in sides[::-1] for job, reason in side.full_runs.items()}
    for job in plan.jobs() if change.tree else ():
        if job not in wanted and job not in full_runs:
            script = script_of_job(project, plan, job)
            if reason := next(filter(None, (side.changed_input(script) for side in sides)), None):
                wanted[job] = reason
    wanted = _with_changed_setup(plan, wanted) | wanted | full_runs
    if reason := _unwatched_file(project, plan, change, sides, wanted.keys(), candidates):
        full_runs = dict.fromkeys(plan.jobs(), reason) | full_runs
        wanted = full_runs | wanted

    is_ignorable = may_ignore and all(side.ignores_everything for side in sides)
    others = (job for job in plan.jobs() if job not in wanted)
    unwanted = {job: IGNORABLE if is_ignorable else _why_unwanted(job, index) for job in others}
    notes = dict.fromkeys(reason.text for reason in full_runs.values())
    return Judgement((*change.notes, *notes), wanted, unwanted)


def standalone_steps(
    plan: Plan, candidates: Collection[PlannedJob], running: Collection[PlannedJob]
) -> list[PlannedJob]:
    """The setup steps and barriers to keep although no job of the plan needs them.

    For example, a `block` at the end holds up the rest of the build. It is kept if a job of its
    level runs, but it does not bring in the steps before it.
    """
    if not candidates or not running:
        return []
    needed = closure(plan, (job for job in plan.jobs() if job.does_work))
    ends = {job for job in candidates if job not in needed}
    kept = list(closure(plan, (job for job in ends if job.is_setup)))
    busy_levels = {job.level for job in running}
    for entry in (entry for entry in plan.entries if entry.level in busy_levels):
        if entry in ends or any(job in running for job in members(entry)):
            kept += [job for job in members(entry) if job in ends]
    return [job for job in kept if job not in running]


def _everything(plan: Plan, because: str, notes: tuple[str, ...] = ()) -> Judgement:
    reason = Reason("unknown-changes", f"everything runs: {because}")
    return Judgement((*notes, reason.text), dict.fromkeys(plan.jobs(), reason))


def _unwatched_file(
    project: LoadedProject,
    plan: Plan,
    change: Change,
    sides: Sequence[AppliedRules],
    wanted: Collection[PlannedJob],
    candidates: Collection[PlannedJob],
) -> Reason | None:
    """A file that nothing watches may concern any job. If no job runs for it, all do."""
    if all(job in wanted for job in candidates if job.does_work):
        return None
    running = [job for job in _unconditional(plan) if job in wanted and job in candidates]
    if any(not job.sources for job in running):
        return None  # a job without `sources` runs for every file
    watched = set(catalogue_files(project, change))
    watched.update(path for side in sides for path in side.files_in_sources(running))
    for side in sides:
        scripts = (script_of_job(project, plan, job) for job in running)
        if reason := side.unwatched_file(scripts, watched):
            return reason
    return None


def _unconditional(plan: Plan) -> Iterator[PlannedJob]:
    """The jobs that surely run once they are uploaded."""
    conditions = JobFields.fields_with(Trait.CONDITION)
    for entry in plan.entries:
        for job in members(entry):
            may_not_run = any(step.field(name) for step in (entry, job) for name in conditions)
            if job.does_work and not may_not_run and job not in plan.graph.on_request:
                yield job


def _with_changed_setup(plan: Plan, wanted: Mapping[PlannedJob, Reason]) -> Reasons:
    """The jobs that wait for a changed setup step. They use what it builds, such as an image."""
    causes: dict[PlanStep | None, str] = {job: job.name for job in wanted if job.is_setup}
    graph = plan.graph
    for step in graph.order() if causes else ():
        links = (*graph.inherited(step), *graph.links(step))
        needs = [link.target for link in links if not link.only_orders]
        for needed in (*needs, *(step.jobs if isinstance(step, Group) else ())):
            if needed in causes:
                causes.setdefault(step, causes[needed])
    return {
        job: Reason("setup-changed", f"its setup step {causes[job]} changed")
        for job in plan.jobs()
        if job in causes and (job.does_work or job.is_setup)
    }


def _why_unwanted(job: PlannedJob, index: PathIndex) -> Reason:
    has_other_sources = job.sources and not index.covered(job.sources, by_parents=True)
    return _UNCHANGED if job.does_work or has_other_sources else UNNEEDED
