"""The jobs whose own definition a change touches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pipegen.catalog.files import is_project_file
from pipegen.catalog.load import platform_name
from pipegen.data import without
from pipegen.findings import PipegenError
from pipegen.plan.model import Job, Plan
from pipegen.plan.select import does_work, members, prerequisites
from pipegen.project import Project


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


def redefined(project: Project, before: Project, plan: Plan) -> dict[Job, str]:
    """The jobs that render differently than they did, each with the reason."""
    reasons: dict[Job, str] = {}
    for level in plan.levels:
        now = definitions(project, plan.platform, level)
        try:
            has_level = level in before.expansion.plans.get(plan.platform, {})
            old = definitions(before, plan.platform, level) if has_level else {}
        except PipegenError:
            reasons |= dict.fromkeys(now, f"{level} did not render before this change")
            continue
        by_name = {(job.level, job.name): definition for job, definition in old.items()}
        for job, definition in now.items():
            difference = _difference(by_name.get((job.level, job.name)), definition)
            # Levels share the setup steps, so a new level does not make those new.
            if difference and (has_level or not job.is_setup):
                reasons[job] = difference
    return _with_dependants_of_setup(plan, reasons)


def possibly_redefined(project: Project, files: Iterable[str], plan: Plan) -> dict[Job, str]:
    """With no base to compare with: the jobs that a changed file of the project can affect."""
    reasons: dict[Job, str] = {}
    others = project.catalog.platforms.keys() - {plan.platform}
    for path, name in _project_files(project, files):
        if name.count("/") == 1 and name.startswith("platforms/") and platform_name(name) in others:
            continue
        is_job_file = name.lower().startswith("platforms/jobs/") and name in project.files.contents
        affected = _written_in(plan, project.files.root / name) if is_job_file else plan.jobs()
        reasons |= dict.fromkeys(affected, f"{path} changed, and its definition may have")
    return reasons


def _difference(old: Definition | None, new: Definition) -> str | None:
    if old is None:
        return "it is new"
    owners = ("its definition", "its group", "the pipeline")
    for owner, was, now in zip(owners, old, new, strict=True):
        if was != now:
            names = [name for name in was | now if was.get(name, ...) != now.get(name, ...)]
            return f"{owner} changed: {', '.join(names)}"
    return None


def _with_dependants_of_setup(plan: Plan, reasons: dict[Job, str]) -> dict[Job, str]:
    """A job runs in what its setup steps build, so their definition is part of its own."""
    pending = [job for job in reasons if job.is_setup]
    needs = prerequisites(plan) if pending else {}
    for step in pending:
        for job, needed in needs.items():
            if job not in reasons and step in needed and (job.is_setup or does_work(job)):
                reasons[job] = f"its setup step {step.name} changed"
                if job.is_setup:
                    pending.append(job)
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
