"""The select phase: some of a plan's jobs, with everything that they need."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import cast

from pipegen.buildkite.interpolation import preview
from pipegen.plan.model import E, Group, Plan, PlannedJob, members, rewritten, walk


def closure(plan: Plan, wanted: Iterable[PlannedJob]) -> dict[PlannedJob, PlannedJob | None]:
    """`wanted` and all that they need. Each maps to a job that needs it, or to None if wanted.

    A barrier needs all the steps before it, since that is how pipelines say "build, then test".
    """
    return cast("dict[PlannedJob, PlannedJob | None]", plan.graph.needed_by(wanted))


def only(plan: Plan, kept: Collection[PlannedJob]) -> Plan:
    """The plan without the other jobs, the groups that this empties, and edges to either."""
    gone = {preview(entry.key) for entry in walk(plan.entries)}
    gone -= {preview(e.key) for e in walk(plan.entries) if any(job in kept for job in members(e))}

    def without_dead_edges(step: E) -> E:
        edges = step.depends_on and tuple(e for e in step.depends_on if preview(e.key) not in gone)
        return replace(step, depends_on=edges)

    entries = (
        replace(entry, jobs=jobs) if isinstance(entry, Group) else entry
        for entry in plan.entries
        if (jobs := tuple(job for job in members(entry) if job in kept))
    )
    return rewritten(replace(plan, entries=tuple(entries)), without_dead_edges)
