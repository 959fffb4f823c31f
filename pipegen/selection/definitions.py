"""The jobs whose own definition a change touches."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

from pipegen.catalog.files import FOLDERS, LOCK_FILE, is_job_file, is_project_file
from pipegen.catalog.load import platform_name
from pipegen.findings import PipegenError
from pipegen.lock.differences import changed_fields
from pipegen.lock.selection_rules import written_paths
from pipegen.lock.snapshot import (
    TOP_LEVEL,
    PartName,
    Snapshot,
    group_fields,
    snapshot_of,
)
from pipegen.plan.model import Plan, PlannedJob, members
from pipegen.project import LoadedProject
from pipegen.selection.model import Change, Reason


def redefined(
    project: LoadedProject, plan: Plan, change: Change, hardware: str | None
) -> dict[PlannedJob, Reason]:
    """The jobs whose line in the lock the change moves, or may move."""
    texts = dict(_relocked(plan, change.before.relocked))
    if not change.is_compared:
        texts.update(_in_changed_files(project, plan, change))
    for before in change.before.projects:
        for level in plan.levels:
            texts.update(_compared(project, before, plan.platform, level, hardware))
    return {job: Reason("definition-changed", text) for job, text in texts.items()}


def project_files(project: LoadedProject, change: Change) -> Iterator[tuple[str, str]]:
    """The changed paths that belong to the project, each with its name below the project's root.

    A list of files does not say where the top of the repository is: it may be any folder above.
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


def _compared(
    project: LoadedProject, base: LoadedProject, platform: str, level: str, hardware: str | None
) -> Iterator[tuple[PlannedJob, str]]:
    plan = project.expansion.plans[platform][level]
    if level not in base.expansion.plans.get(platform, {}):
        # Levels share the setup steps, so a new level does not make those new.
        yield from ((job, "it is new") for job in plan.jobs() if not job.is_setup)
        return
    now = snapshot_of(project.renderer.render(plan))
    try:
        base = base.retargeted(platform, hardware, [level]) if hardware else base
        old_plan = base.expansion.plans[platform][level]
        old = snapshot_of(base.renderer.render(old_plan))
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
    """A step without `depends_on` renders the same wherever it stands."""
    links = (*plan.graph.inherited(job), *plan.graph.links(job))
    return {link.edge.key for link in links if link.cause == "barrier"}


def _relocked(
    plan: Plan, lines: Collection[tuple[str, PartName]]
) -> Iterator[tuple[PlannedJob, str]]:
    """An upgrade of pipegen can change a step, although no file of the project has changed."""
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
    """For a list that may start before the base: the jobs that a listed file helps to define."""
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
