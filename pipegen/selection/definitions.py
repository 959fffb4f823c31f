"""The jobs whose own definition a change touches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pipegen.catalog.files import is_project_file
from pipegen.catalog.load import platform_name
from pipegen.data import without
from pipegen.differences import changed_fields
from pipegen.findings import PipegenError
from pipegen.plan.model import Job, Plan, members
from pipegen.project import Project
from pipegen.selection.choice import Reason


class Definition(NamedTuple):
    """All that Buildkite is told about a job."""

    step: dict[str, Any]
    group: dict[str, Any]
    pipeline: dict[str, Any]


def definitions(project: Project, platform: str, level: str) -> dict[Job, Definition]:
    plan = project.expansion.plans[platform][level]
    pipeline = project.renderer.render(plan)
    top_level = without(pipeline.document, "steps")
    return {
        job: Definition(
            dict(rendered.step.fields),
            without(rendered.step.group.fields, "steps") if rendered.step.group else {},
            top_level,
        )
        for job, rendered in zip(plan.jobs(), pipeline.jobs, strict=True)
    }


def redefined(project: Project, before: Project, plan: Plan) -> dict[Job, Reason]:
    """The jobs that render differently than they did, each with the reason."""
    reasons: dict[Job, Reason] = {}
    for level in plan.levels:
        now = definitions(project, plan.platform, level)
        try:
            has_level = level in before.expansion.plans.get(plan.platform, {})
            old = definitions(before, plan.platform, level) if has_level else {}
        except PipegenError:
            reasons |= dict.fromkeys(now, _changed(f"{level} did not render before this change"))
            continue
        by_name = {(job.level, job.name): definition for job, definition in old.items()}
        for job, definition in now.items():
            difference = _difference(by_name.get((job.level, job.name)), definition)
            # Levels share the setup steps, so a new level does not make those new.
            if difference and (has_level or not job.is_setup):
                reasons[job] = _changed(difference)
    return _with_dependants_of_setup(plan, reasons)


def possibly_redefined(project: Project, files: Iterable[str], plan: Plan) -> dict[Job, Reason]:
    """With no base to compare with: the jobs that a changed file of the project can affect."""
    reasons: dict[Job, Reason] = {}
    others = project.catalog.platforms.keys() - {plan.platform}
    for path, name in _project_files(project, files):
        if name.count("/") == 1 and name.startswith("platforms/") and platform_name(name) in others:
            continue
        is_job_file = name.lower().startswith("platforms/jobs/") and name in project.files.contents
        affected = _written_in(plan, project.files.root / name) if is_job_file else plan.jobs()
        reasons |= dict.fromkeys(affected, _changed(f"{path} changed, and its definition may have"))
    return reasons


def _changed(text: str) -> Reason:
    return Reason("definition-changed", text)


def _difference(old: Definition | None, new: Definition) -> str | None:
    if old is None:
        return "it is new"
    owners = ("its definition", "its group", "the pipeline")
    for owner, was, now in zip(owners, old, new, strict=True):
        if names := changed_fields(was, now, top_level=owner == "the pipeline"):
            return f"{owner} changed: {', '.join(names)}"
    return None


def _with_dependants_of_setup(plan: Plan, reasons: dict[Job, Reason]) -> dict[Job, Reason]:
    """A job runs in what its setup steps build, so their definition is part of its own."""
    if any(job.is_setup for job in reasons):
        changed: dict[object, str] = {job: job.name for job in reasons if job.is_setup}
        for job in plan.graph.order():
            if isinstance(job, Job) and job not in reasons and (job.is_setup or job.does_work):
                needed = (s for s, link in plan.graph.starts_after(job) if not link.only_orders)
                if name := next((changed[step] for step in needed if step in changed), None):
                    reasons[job] = Reason("setup-changed", f"its setup step {name} changed")
                    changed |= {job: job.name} if job.is_setup else {}
    return reasons


def _project_files(project: Project, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Without git the top of the repository is unknown: it may be any folder above the project."""
    folders = project.files.root.resolve().parts[1:]
    prefixes = tuple("".join(f"{f}/" for f in folders[start:]) for start in range(len(folders) + 1))
    starts = tuple(
        prefix + folder for prefix in prefixes for folder in ("platforms/", "templates/")
    )
    for path in (path for path in paths if path.startswith(starts)):
        names = (path.removeprefix(prefix) for prefix in prefixes)
        yield from ((path, name) for name in set(names) if is_project_file(name))


def _written_in(plan: Plan, file: Path) -> Iterator[Job]:
    name = file.as_posix()
    for entry in plan.entries:
        for job in members(entry):
            layers = (*entry.layers.items, *job.layers.items)
            if any(layer.location.source.name == name for layer in layers):
                yield job
