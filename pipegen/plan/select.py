"""The select phase: some of a plan's jobs, with everything that they need."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import cast

from pipegen.buildkite.interpolation import preview
from pipegen.findings import Finding, raise_errors, suggest
from pipegen.plan.model import E, Group, Plan, PlannedJob, PlanStep, members, rewritten, walk


def named(plan: Plan, names: Iterable[str]) -> list[PlannedJob]:
    """The jobs that the names match. Every name has to match."""
    found = {name: matching(plan, name) for name in names}
    raise_errors(
        Finding.unplaced(
            "unknown-job",
            f'{plan.platform} has no job "{name}" at {", ".join(plan.levels)}'
            + suggest(name, (step.name for step in walk(plan.entries))),
        )
        for name, jobs in found.items()
        if not jobs
    )
    return [job for jobs in found.values() for job in jobs]


def matching(plan: Plan, name: str, *, directly: bool = False) -> list[PlannedJob]:
    """The jobs that a user means by a name, key, family, label or glob, tried in that order.

    With `directly`, a group or a glob matches nothing.
    """
    steps, folded = list(walk(plan.entries)), name.lower()
    for fits in (
        lambda step: name in (step.name, step.key),
        lambda step: step.name.lower() == folded,
        lambda step: isinstance(step, PlannedJob) and step.family.lower() == folded,
        lambda step: folded in _labels(step),
    ):
        if matches := list(filter(fits, steps)):
            # A job hides a group of the same name.
            direct = [step for step in matches if isinstance(step, PlannedJob)]
            return direct if direct or directly else [j for step in matches for j in members(step)]
    if directly:
        return []
    matches = [
        step
        for step in steps
        if any(
            fnmatchcase(text, folded)
            for text in (step.name.lower(), step.key.lower(), *_labels(step))
        )
    ]
    return list(dict.fromkeys(job for step in matches for job in members(step)))


def name_fault(plans: Sequence[Plan], name: str) -> str | None:
    """An error message if none of the plans has such a job or group."""
    if any(matching(plan, name) for plan in plans):
        return None
    hint = suggest(name, (step.name for plan in plans for step in walk(plan.entries)))
    return f'no job or group "{name}" on {", ".join(plan.platform for plan in plans)}{hint}'


def closure(plan: Plan, wanted: Iterable[PlannedJob]) -> dict[PlannedJob, PlannedJob | None]:
    """`wanted` and all that they need, each with the job that needs it, or None if it is wanted.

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


def _labels(step: PlanStep) -> tuple[str, ...]:
    """As written, and as Buildkite's page gives it to somebody who copies it: without emoji."""
    label = (step.spec.label or "").lower()
    return (label, " ".join(re.sub(r"(?<!\S):[\w+-]+:", "", label).split())) if label else ()
