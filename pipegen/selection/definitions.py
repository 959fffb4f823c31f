"""What a change does to the definitions of jobs."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pipegen.buildkite.steps import Step, skip_of
from pipegen.catalog.files import FOLDERS, LOCK_FILE, is_job_file, is_project_file
from pipegen.catalog.load import platform_name
from pipegen.data import grouped
from pipegen.findings import PipegenError
from pipegen.lock.differences import canonical, changed_fields
from pipegen.lock.selection_rules import written_paths
from pipegen.lock.snapshot import (
    TOP_LEVEL,
    Part,
    PartName,
    Snapshot,
    group_fields,
    snapshot_of,
)
from pipegen.plan.model import Plan, PlannedJob, members
from pipegen.project import LoadedProject
from pipegen.selection.model import Change, Reason

_CONDITIONS = ("if", "branches", "if_changed")
_WRITTEN_BY_PIPEGEN = re.compile(r"(?:^|/)platforms/(?:schema/|unrun-tests\.txt$|\.gitattributes$)")


def redefined(
    project: LoadedProject, plan: Plan, change: Change, hardware: str | None
) -> dict[PlannedJob, Reason]:
    """The jobs whose definition changed, or may have changed."""
    texts = dict(_changed_in_lock(plan, change.before.changed_in_lock))
    if not change.has_exact_base:
        texts.update(_in_changed_files(project, plan, change))
    for before in change.before.projects:
        for level in plan.levels:
            texts.update(_compare_with_base(project, before, plan.platform, level, hardware))
    return {job: Reason("definition-changed", text) for job, text in texts.items()}


def taken_out(
    project: LoadedProject, base: LoadedProject, platform: str, level: str
) -> Iterator[str]:
    """Notes that name the jobs which the change removes from a level, skips or makes soft.

    That is how a broken job is removed, so it is allowed, but never in silence.
    """
    old_plan, plan = (each.plans_of(platform).get(level) for each in (base, project))
    if old_plan is None:
        return
    jobs = {job.name: job for job in plan.jobs() if job.does_work} if plan else {}
    old_jobs = [job for job in old_plan.jobs() if job.does_work]
    found = [(job.name, "takes {} out of {}") for job in old_jobs if job.name not in jobs]
    with suppress(PipegenError):  # every job runs if the base does not render
        old, new = (_snapshot(base, old_plan), _snapshot(project, plan)) if plan else ({}, {})
        for old_job in (job for job in old_jobs if job.name in jobs):
            name = PartName.of(old_job)
            if _is_on_request(plan, jobs[old_job.name]) and not _is_on_request(old_plan, old_job):
                found.append((old_job.name, "makes {} optional at {}"))
            elif how := _weakened(old[name], new[name]):
                found.append((old_job.name, how))
    for how, alike in grouped(found, lambda each: each[1]).items():
        yield "this change " + how.format(", ".join(name for name, _ in alike), level)


def _is_on_request(plan: Plan | None, job: PlannedJob) -> bool:
    """Whether it is optional, or waits for a job that is."""
    return plan is not None and job in plan.graph.on_request


def _weakened(old: Part, new: Part) -> str | None:
    if not (old.job and new.job):
        return None
    was, now = old.job.step, new.job.step
    if skip_of(now) and not skip_of(was):
        return "skips {} at {}"
    before, after = (step.fields.get("soft_fail") for step in (was, now))
    if after and before is not True and before != after:
        return "lets {} fail softly at {}"
    return "puts a new condition on {} at {}" if _conditions(now) - _conditions(was) else None


def _conditions(step: Step) -> set[str]:
    own = {canonical([name, step.fields[name]]) for name in _CONDITIONS if step.fields.get(name)}
    return own | _conditions(step.group) if step.group else own


@lru_cache(maxsize=4)  # both `redefined` and `taken_out` ask
def _snapshot(project: LoadedProject, plan: Plan) -> Snapshot:
    return snapshot_of(project.renderer.render(plan))


def project_files(project: LoadedProject, change: Change) -> Iterator[tuple[str, str]]:
    """The changed paths that belong to the project, each with its name below the project's root.

    The paths start at the top of the repository, which may be any folder above the project.
    """
    parts = project.files.root.resolve().parts[1:]
    prefixes = ["".join(f"{part}/" for part in parts[start:]) for start in range(len(parts) + 1)]
    starts = tuple(f"{prefix}{folder}/" for prefix in prefixes for folder in FOLDERS)
    for path in (path for path in change.files if path.startswith(starts)):
        names = {path.removeprefix(prefix) for prefix in prefixes}
        yield from ((path, name) for name in names if name == LOCK_FILE or is_project_file(name))
    for path in change.folders:
        if path.startswith(starts) or any(start.startswith(f"{path}/") for start in starts):
            yield path, "platforms"


def catalogue_files(project: LoadedProject, change: Change) -> Iterator[str]:
    """The changed paths that concern a job only through its definition, if at all."""
    yield from (path for path, _ in project_files(project, change))
    yield from (path for path in change.files if _WRITTEN_BY_PIPEGEN.search(path))


def _compare_with_base(
    project: LoadedProject, base: LoadedProject, platform: str, level: str, hardware: str | None
) -> Iterator[tuple[PlannedJob, str]]:
    plan = project.plans_of(platform)[level]
    if level not in base.plans_of(platform):
        # Levels share the setup steps, so a new level does not make those new.
        yield from ((job, "it is new") for job in plan.jobs() if not job.is_setup)
        return
    now = _snapshot(project, plan)
    try:
        base = base.retargeted(platform, hardware, [level]) if hardware else base
        old_plan = base.plans_of(platform)[level]
        old = _snapshot(base, old_plan)
    except PipegenError:
        yield from ((job, f"{level} did not render before this change") for job in plan.jobs())
        return
    old_jobs = {PartName.of(job): job for job in old_plan.jobs()}
    for job in plan.jobs():
        if not (old_job := old_jobs.get(PartName.of(job))):
            yield job, "it is new"
        elif difference := _difference(PartName.of(job), old, now):
            yield job, difference
        elif written_paths(old_job.sources) != written_paths(job.sources):
            yield job, "its definition changed: sources"
        elif old_job.spec.runs != job.spec.runs:  # it is not rendered, but decides the inputs
            yield job, "its definition changed: runs"
        elif job.does_work and _barriers(old_plan, old_job) != _barriers(plan, job):
            yield job, "it stands behind other wait or block steps than before"


def _difference(name: PartName, old: Snapshot, new: Snapshot) -> str | None:
    """What changed in a step, or else in its group, or else at the top level."""
    was, now = old[name], new[name]
    if fields := changed_fields(was.fields, now.fields):
        return f"its definition changed: {', '.join(fields)}"
    if fields := changed_fields(group_fields(was, old), group_fields(now, new)):
        return f"its group changed: {', '.join(fields)}"
    if fields := changed_fields(old[TOP_LEVEL].fields, new[TOP_LEVEL].fields, top_level=True):
        return f"the pipeline changed: {', '.join(fields)}"
    return "its group changed: name" if was.group != now.group else None


def _barriers(plan: Plan, job: PlannedJob) -> set[str]:
    """The wait and block steps before a job. They do not show in the job's own step."""
    links = (*plan.graph.inherited(job), *plan.graph.links(job))
    return {link.edge.key for link in links if link.cause == "barrier"}


def _changed_in_lock(
    plan: Plan, lines: Collection[tuple[str, PartName]]
) -> Iterator[tuple[PlannedJob, str]]:
    """The jobs whose hash in the lock changed. An upgrade of pipegen alone can do that."""
    for entry in plan.entries if lines else ():
        for job in members(entry):
            own = {TOP_LEVEL, PartName.of(job), PartName.of(entry)}
            pipelines = [
                f"{plan.platform}/{level}" for level in plan.levels if job.level in (level, None)
            ]
            if any((pipeline, part) in lines for pipeline in pipelines for part in own):
                yield job, "its line in the lock changed"


def _in_changed_files(
    project: LoadedProject, plan: Plan, change: Change
) -> Iterator[tuple[PlannedJob, str]]:
    """The jobs that a changed file helps to define. Used when the list's base is not known."""
    others = project.catalog.platforms.keys() - {plan.platform}
    for path, name in project_files(project, change):
        is_platform_file = name.count("/") == 1 and name.startswith("platforms/")
        if name == LOCK_FILE or (is_platform_file and platform_name(name) in others):
            continue
        has_jobs = is_job_file(name) and name in project.files.contents
        affected = _written_in(plan, project.files.root / name) if has_jobs else plan.jobs()
        yield from ((job, f"{path} changed, and its definition may have") for job in affected)


def _written_in(plan: Plan, file: Path) -> Iterator[PlannedJob]:
    name = file.as_posix()
    for entry in plan.entries:
        for job in members(entry):
            layers = (*entry.layers.items, *job.layers.items)
            if any(layer.location.source.name == name for layer in layers):
                yield job
