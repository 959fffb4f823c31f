"""The edges that nobody writes: to the setup steps, to barriers, and between levels.

A step with `depends_on` runs past every earlier `wait` and `block`. So wherever pipegen adds the
field to a step that had none, it also names the barriers that the step was standing behind.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from pipegen.buildkite.steps import Edge
from pipegen.plan.model import Entry, Group, Job, Plan

E = TypeVar("E", Job, Group)


def with_implied_edges(plan: Plan) -> Plan:
    setup = [job for job in plan.jobs() if job.is_setup]
    setup_entries = [entry for entry in plan.entries if entry.level is None]
    # Levels share a document, but one level's barriers must not hold up another's jobs.
    separate = len(plan.levels) > 1 and any(
        entry.is_barrier for entry in plan.entries if entry.level is not None
    )
    entries = list(setup_entries)
    by_level = groupby(plan.entries[len(setup_entries) :], key=lambda entry: entry.level)
    for index, (_, level_entries) in enumerate(by_level):
        entries += _order(level_entries, setup, setup_entries, [], spell_out=separate and index > 0)
    return replace(plan, entries=tuple(entries))


def setup_for(job: Job, setup: Sequence[Job]) -> list[Job]:
    """The setup steps that `job` waits for. Gates stand behind them without being told."""
    if job.is_setup or job.kind not in ("command", "trigger"):
        return []
    return [step for step in setup if job.spec.setup is None or step.name in job.spec.setup]


def _order(
    entries: Iterable[Entry],
    setup: Sequence[Job],
    before: Sequence[Entry],
    outer_barriers: Sequence[str],
    spell_out: bool = False,
) -> list[Entry]:
    earlier = [entry.key for entry in before]
    barriers = [*outer_barriers, *(entry.key for entry in before if entry.is_barrier)]
    ordered: list[Entry] = []
    for entry in entries:
        implied = earlier if entry.is_barrier else barriers
        if isinstance(entry, Group):
            inherited = barriers if entry.depends_on is None else []
            members = [
                job for job in _order(entry.jobs, setup, [], inherited) if isinstance(job, Job)
            ]
            ordered.append(_with_edges(replace(entry, jobs=tuple(members)), [], implied, spell_out))
        else:
            needed = [step.key for step in setup_for(entry, setup)]
            ordered.append(_with_edges(entry, needed, implied, spell_out))
        earlier.append(entry.key)
        if entry.is_barrier:
            barriers.append(entry.key)
    return ordered


def _with_edges(entry: E, needed: list[str], implied: list[str], spell_out: bool) -> E:
    if not needed and not spell_out:
        return entry
    own: tuple[Edge, ...] = (
        tuple(map(Edge, implied)) if entry.depends_on is None else entry.depends_on
    )
    named: set[str] = {edge.key for edge in own}
    return replace(entry, depends_on=(*(Edge(key) for key in needed if key not in named), *own))
