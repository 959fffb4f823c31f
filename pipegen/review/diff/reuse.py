"""Renders the base side only where it can differ from the head, which is rendered first.

A step depends on its job, the vars, the top-level fields and the templates. Values are compared by
`repr`, since a template can tell `1` from `true`, and can see the order of a map.
"""

from __future__ import annotations

from functools import cache
from typing import Any, cast

from pipegen.data import without
from pipegen.plan.expand import variables_of
from pipegen.plan.layers import Layer
from pipegen.plan.model import Job, Plan, PlanStep, walk
from pipegen.project import Project
from pipegen.render.pipeline import Pipeline
from pipegen.review.diff.sides import Side

_COMPARED_APART = ("layers", "scope", "sources", "jobs")


class BaseRenderer:
    def __init__(self, base: Side, head: Side) -> None:
        self._base, self._head = base, head
        self._layer_text = cache(_layer_text)  # pipelines share their layers

    def render(self, name: str, new: Pipeline | None) -> Pipeline | None:
        """`new` is the head's render. It is returned itself if the base renders the same."""
        base, head = self._base.project, self._head.project
        if base and base is head:
            return new
        if not (base and head and new and new.plan and name in self._base.renders):
            return self._base.render(name)
        platform, [level] = new.plan.platform, new.plan.levels
        plans = [project.expansion.plans.get(platform, {}).get(level) for project in (base, head)]
        old_plan, new_plan = plans
        if not old_plan or not new_plan or _context(base, old_plan) != _context(head, new_plan):
            return self._base.render(name)
        old_steps, new_steps = list(walk(old_plan.entries)), list(walk(new_plan.entries))
        if len(old_steps) == len(new_steps) and all(map(self._is_same, old_steps, new_steps)):
            return new
        rendered = {job.planned.key: job for job in new.jobs if job.planned}

        def known(job: Job) -> dict[str, Any] | None:
            other = rendered.get(job.key)
            is_same = other and other.planned and self._is_same(job, other.planned)
            return cast("dict[str, Any]", other.step.fields) if other and is_same else None

        return base.renderer.render(old_plan, known)

    def _is_same(self, old: PlanStep, new: PlanStep) -> bool:
        return self._inputs(old) == self._inputs(new)

    def _inputs(self, step: PlanStep) -> object:
        return list(map(self._layer_text, step.layers.items)), without(vars(step), *_COMPARED_APART)


def _layer_text(layer: Layer) -> str:
    return repr(layer.values)


def _context(project: Project, plan: Plan) -> object:
    """What every step of the plan depends on."""
    files, platform = project.files.contents, plan.platform
    return (
        {name: content for name, content in files.items() if name.startswith("templates/")},
        project.catalog.platforms[platform].model.template,
        repr([variables_of(project.catalog, platform, level) for level in (None, *plan.levels)]),
        repr(plan.fields),
    )
