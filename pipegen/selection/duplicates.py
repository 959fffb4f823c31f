"""Jobs that two combined levels would run twice."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import TypeVar

from pipegen.buildkite.emit import to_json
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.steps import Edge
from pipegen.data import without
from pipegen.plan.model import Group, Job, Plan, walk
from pipegen.plan.ordering import setup_for
from pipegen.plan.select import does_work, links, members, only
from pipegen.project import Project
from pipegen.selection.definitions import definitions

E = TypeVar("E", Job, Group)

_IDENTITY = ("key", "depends_on")


def find_twins(project: Project, plan: Plan, kept: Collection[Job]) -> dict[Job, Job]:
    """Each job that can go, with the job of an earlier level that does the same after the same."""
    after = links(plan)
    setup = [job for job in plan.jobs() if job.is_setup]
    # A barrier waits for a position, and the earlier twin is not in that position.
    held = {link.job for job in kept if job.is_barrier for link in after[job]}
    twins: dict[Job, Job] = {}
    firsts: dict[object, Job] = {}
    for level in plan.levels:
        rendered = definitions(project, plan.platform, level)
        graph = {job: [link.job for link in after[job] if link.job] for job in rendered}
        for job in TopologicalSorter(graph).static_order():
            if job not in kept or not does_work(job):
                continue
            step, group, _ = rendered[job]
            fields = {
                "step": without(step, *_IDENTITY),
                "group": without(group, "group", *_IDENTITY),
            }
            waits_for = frozenset(
                (
                    twins.get(link.job, link.job) if link.job else link.edge.key,
                    link.edge.allow_failure,
                )
                for link in after[job]
            )
            first = firsts.setdefault((to_json(fields), waits_for, *setup_for(job, setup)), job)
            if first.level != level and job not in held:
                twins[job] = first
    return twins


def without_twins(plan: Plan, twins: Mapping[Job, Job]) -> Plan:
    """What waited for a job that goes waits for its twin instead."""
    twin_keys = {job.key: twin.key for job, twin in twins.items()}
    stand_ins = {
        preview(entry.key): [twin_keys[job.key] for job in members(entry) if job.key in twin_keys]
        for entry in walk(plan.entries)
    }

    def redirected(entry: E) -> E:
        edges: tuple[Edge, ...] = entry.depends_on or ()
        more: list[Edge] = [
            e._replace(key=key) for e in edges for key in stand_ins.get(preview(e.key), ())
        ]
        return replace(entry, depends_on=tuple(dict.fromkeys([*edges, *more]))) if more else entry

    entries = (
        redirected(replace(entry, jobs=tuple(map(redirected, entry.jobs))))
        if isinstance(entry, Group)
        else redirected(entry)
        for entry in plan.entries
    )
    plan = replace(plan, entries=tuple(entries))
    return only(plan, {job for job in plan.jobs() if job.key not in twin_keys})
