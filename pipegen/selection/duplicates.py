"""Jobs that two combined levels would run twice."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from pipegen.buildkite.interpolation import preview
from pipegen.data import without
from pipegen.lock.differences import canonical
from pipegen.lock.snapshot import TOP_LEVEL, PartName, group_fields, snapshot_of
from pipegen.plan.model import E, Plan, PlannedJob, members, rewritten, walk
from pipegen.plan.select import only
from pipegen.project import LoadedProject

_IDENTITY = ("key", "depends_on")


def find_duplicates(
    project: LoadedProject, plan: Plan, kept: Collection[PlannedJob]
) -> dict[PlannedJob, PlannedJob]:
    """Maps each duplicate to the earlier level's job with the same fields and dependencies."""
    # Keep a job that a barrier waits for: the barrier would not wait for the other level's copy.
    narrowed = only(plan, kept)
    barriers = (job for job in narrowed.jobs() if job.is_barrier)
    awaited = {step.key for job in barriers for step, _ in narrowed.graph.starts_after(job) if step}
    duplicates: dict[PlannedJob, PlannedJob] = {}
    firsts: dict[object, PlannedJob] = {}
    order = [job for job in plan.graph.order() if isinstance(job, PlannedJob) and job in kept]
    for level in plan.levels:
        snapshot = snapshot_of(project.render(plan.platform, [level]))
        env = snapshot[TOP_LEVEL].fields.get("env") or {}
        for job in (job for job in order if job.level == level and job.does_work):
            part = snapshot[PartName.of(job)]
            step, group = part.fields, group_fields(part, snapshot)
            fields = [without(step, *_IDENTITY), without(group, "group", *_IDENTITY), env]
            waits_for = frozenset(
                (
                    duplicates.get(other, other).key
                    if isinstance(other, PlannedJob)
                    else link.edge.key,
                    link.edge.allow_failure,
                )
                for other, link in plan.graph.starts_after(job)
            )
            first = firsts.setdefault((canonical(fields), waits_for), job)
            if first.level != level and job.key not in awaited:
                duplicates[job] = first
    return duplicates


def without_duplicates(plan: Plan, duplicates: Mapping[PlannedJob, PlannedJob]) -> Plan:
    """A step that depended on a removed job now depends on the copy that stays."""
    keys = {job.key: first.key for job, first in duplicates.items()}
    replacements = {
        preview(entry.key): [keys[job.key] for job in members(entry) if job.key in keys]
        for entry in walk(plan.entries)
    }

    def redirected(step: E) -> E:
        edges = step.depends_on or ()
        more = [e._replace(key=key) for e in edges for key in replacements.get(preview(e.key), ())]
        return replace(step, depends_on=tuple(dict.fromkeys([*edges, *more]))) if more else step

    plan = rewritten(plan, redirected)
    return only(plan, {job for job in plan.jobs() if job.key not in keys})
