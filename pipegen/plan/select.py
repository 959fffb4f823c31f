"""The select phase: some of a plan's jobs, with everything that they need."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import cast

from pipegen.buildkite.interpolation import preview
from pipegen.findings import Finding, raise_errors, suggest
from pipegen.plan.model import E, Group, Job, Plan, members, rewritten, walk


def named(plan: Plan, names: Iterable[str]) -> list[Job]:
    """The jobs with these names or keys, or in these groups. Every name has to match."""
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


def matching(plan: Plan, name: str) -> list[Job]:
    """An exact name or key comes before another letter case, and a job before a group."""
    steps = list(walk(plan.entries))
    matches = [step for step in steps if name in (step.name, step.key)]
    matches = matches or [step for step in steps if step.name.lower() == name.lower()]
    direct = [step for step in matches if isinstance(step, Job)]
    return direct or [job for step in matches for job in members(step)]


def closure(plan: Plan, wanted: Iterable[Job]) -> dict[Job, Job | None]:
    """`wanted` and all that they need, each with the job that needs it, or None if it is wanted.

    A barrier needs all the steps before it, since that is how pipelines say "build, then test".
    """
    return cast("dict[Job, Job | None]", plan.graph.needed_by(wanted))


def only(plan: Plan, kept: Collection[Job]) -> Plan:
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
