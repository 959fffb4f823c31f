"""Renders the base side only where it can differ from the head, which is rendered first.

A step depends on its job, the top-level fields and the templates. The two projects must have been
loaded with one `JobMemo`, or no job counts as the same.
"""

from __future__ import annotations

from typing import Any, cast

from pipegen.data import without
from pipegen.plan.model import Group, Plan, PlannedJob, PlanStep, walk
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.review.diff.sides import Side


def render_base(
    base: Side, head: Side, name: str, new: RenderedPipeline | None
) -> RenderedPipeline | None:
    """`new` is the head's render. It is returned itself if the base renders the same."""
    if base.project and base.project is head.project:
        return new
    if not (base.project and head.project and new and new.plan and name in base.renders):
        return base.render(name)
    platform, [level] = new.plan.platform, new.plan.levels
    old_plan = base.project.expansion.plans.get(platform, {}).get(level)
    new_plan = head.project.expansion.plans[platform][level]
    if not old_plan or _context(base.project, old_plan) != _context(head.project, new_plan):
        return base.render(name)
    old_steps, new_steps = list(walk(old_plan.entries)), list(walk(new_plan.entries))
    if len(old_steps) == len(new_steps) and all(map(_is_same, old_steps, new_steps)):
        return new
    rendered = {job.planned.key: (job.planned, job.step) for job in new.jobs if job.planned}

    def known(job: PlannedJob) -> dict[str, Any] | None:
        if job.key in rendered and _is_same(job, rendered[job.key][0]):
            return cast("dict[str, Any]", rendered[job.key][1].fields)
        return None

    return base.project.renderer.render(old_plan, known)


def _is_same(old: PlanStep, new: PlanStep) -> bool:
    """A job's `scope` is compared by identity, which stands for all its layers and vars."""
    if isinstance(old, Group) and repr(old.spec) != repr(new.spec):
        return False
    return without(vars(old), "layers", "jobs") == without(vars(new), "layers", "jobs")


def _context(project: LoadedProject, plan: Plan) -> object:
    """What every step of the plan depends on."""
    files = project.files.contents
    templates = {name: content for name, content in files.items() if name.startswith("templates/")}
    return templates, project.catalog.platforms[plan.platform].model.template, repr(plan.fields)
