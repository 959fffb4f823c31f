"""The jobs whose own definition a change touches."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pipegen.catalog.files import FOLDERS, LOCK_FILE, is_job_file, is_project_file
from pipegen.catalog.load import platform_name
from pipegen.data import without
from pipegen.findings import PipegenError
from pipegen.lock.differences import changed_fields
from pipegen.plan.model import Group, Plan, PlannedJob, members
from pipegen.project import LoadedProject
from pipegen.selection.choice import Reason
from pipegen.selection.request import Change, LockLine
from pipegen.selection.rules import written_paths


class JobSnapshot(NamedTuple):
    """All that Buildkite is told about a job."""

    step: dict[str, Any]
    group: dict[str, Any]
    pipeline: dict[str, Any]
    group_name: str | None


def definitions(project: LoadedProject, platform: str, level: str) -> dict[PlannedJob, JobSnapshot]:
    plan = project.expansion.plans[platform][level]
    pipeline = project.renderer.render(plan)
    top_level = without(pipeline.document, "steps")
    group_names = {
        job: each.name for each in plan.entries if isinstance(each, Group) for job in each.jobs
    }
    return {
        job: JobSnapshot(
            dict(rendered.step.fields),
            without(rendered.step.group.fields, "steps") if rendered.step.group else {},
            top_level,
            group_names.get(job),
        )
        for job, rendered in zip(plan.jobs(), pipeline.jobs, strict=True)
    }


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
    project: LoadedProject, before: LoadedProject, platform: str, level: str, hardware: str | None
) -> Iterator[tuple[PlannedJob, str]]:
    now = definitions(project, platform, level)
    if level not in before.expansion.plans.get(platform, {}):
        # Levels share the setup steps, so a new level does not make those new.
        yield from ((job, "it is new") for job in now if not job.is_setup)
        return
    try:
        before = before.retargeted(platform, hardware, [level]) if hardware else before
        old = {
            (job.level, job.name): (job, each)
            for job, each in definitions(before, platform, level).items()
        }
    except PipegenError:
        yield from ((job, f"{level} did not render before this change") for job in now)
        return
    plans = [each.expansion.plans[platform][level] for each in (before, project)]
    for job, definition in now.items():
        if (job.level, job.name) not in old:
            yield job, "it is new"
            continue
        old_job, old_definition = old[job.level, job.name]
        if difference := _difference(old_definition, definition):
            yield job, difference
        elif written_paths(old_job.sources) != written_paths(job.sources):
            yield job, "its definition changed: sources"
        elif job.does_work and _barriers(plans[0], old_job) != _barriers(plans[1], job):
            yield job, "it stands behind other wait or block steps than before"


def _difference(old: JobSnapshot, new: JobSnapshot) -> str | None:
    owners = {"step": "its definition", "group": "its group", "pipeline": "the pipeline"}
    for part, owner in owners.items():
        was, now = getattr(old, part), getattr(new, part)
        if names := changed_fields(was, now, top_level=part == "pipeline"):
            return f"{owner} changed: {', '.join(names)}"
    return "its group changed: name" if old.group_name != new.group_name else None


def _barriers(plan: Plan, job: PlannedJob) -> set[str]:
    """A step without `depends_on` renders the same wherever it stands."""
    links = (*plan.graph.inherited(job), *plan.graph.links(job))
    return {link.edge.key for link in links if link.cause == "barrier"}


def _relocked(plan: Plan, lines: Collection[LockLine]) -> Iterator[tuple[PlannedJob, str]]:
    """An upgrade of pipegen can change a step, although no file of the project has changed."""
    for entry in plan.entries if lines else ():
        for job in members(entry):
            own = [("pipeline", ""), ("setup" if job.is_setup else "job", job.name)]
            own += [("group", entry.name)] if entry is not job else []
            pipelines = [
                f"{plan.platform}/{level}" for level in plan.levels if job.level in (level, None)
            ]
            if any(LockLine(pipeline, *part) in lines for pipeline in pipelines for part in own):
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
