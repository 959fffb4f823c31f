"""The select phase: some of a plan's jobs, with everything that they need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.steps import Edge
from pipegen.findings import Finding, raise_errors, suggest
from pipegen.plan.model import Edges, Entry, Group, Job, Plan, walk
from pipegen.plan.ordering import setup_for


class Link(NamedTuple):
    """That a step starts after another, whether it says so or stands behind a barrier."""

    edge: Edge
    job: Job | None
    """None for a key of another upload."""
    only_orders: bool = False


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
    """`wanted` and all that they need, each with the job that needs it, or None if it is wanted."""
    needs = prerequisites(plan)
    kept: dict[Job, Job | None] = dict.fromkeys(wanted)
    pending = list(kept)
    for job in pending:
        for needed in needs[job]:
            if needed not in kept:
                kept[needed] = job
                pending.append(needed)
    return kept


def prerequisites(plan: Plan) -> dict[Job, list[Job]]:
    """What each job cannot do without.

    A barrier needs all that comes before it in its level and in the setup, since that is how
    pipelines say "build, then test". A wait that continues on failure only orders.
    """
    setup = [job for job in plan.jobs() if job.is_setup]
    return {
        job: setup_for(job, setup) + [link.job for link in own if link.job and not link.only_orders]
        for job, own in links(plan).items()
    }


def links(plan: Plan) -> dict[Job, list[Link]]:
    """The steps that each job starts after, its `setup` aside. Groups stand for their members."""
    by_key = {preview(entry.key): members(entry) for entry in walk(plan.entries)}
    found: dict[Job, list[Link]] = {job: [] for job in plan.jobs()}
    setup = [entry for entry in plan.entries if entry.level is None]
    for level in (None, *plan.levels):
        entries = [entry for entry in plan.entries if entry.level == level]
        for job, own in _links(entries, by_key, before=setup if level else ()):
            found[job] += own
    return found


def only(plan: Plan, kept: Collection[Job]) -> Plan:
    """The plan without the other jobs, the groups that this empties, and edges to either."""
    gone = {preview(entry.key) for entry in walk(plan.entries)}
    gone -= {preview(e.key) for e in walk(plan.entries) if any(job in kept for job in members(e))}

    def remaining(edges: Edges) -> Edges:
        return edges and tuple(edge for edge in edges if preview(edge.key) not in gone)

    entries: list[Entry] = []
    for entry in plan.entries:
        jobs = [
            replace(job, depends_on=remaining(job.depends_on))
            for job in members(entry)
            if job in kept
        ]
        if isinstance(entry, Job):
            entries += jobs
        elif jobs:
            entries.append(replace(entry, jobs=tuple(jobs), depends_on=remaining(entry.depends_on)))
    return replace(plan, entries=tuple(entries))


def does_work(job: Job) -> bool:
    """Whether a step is run for itself, as opposed to a setup step or a gate."""
    return not job.is_setup and job.kind in ("command", "trigger")


def members(entry: Entry) -> Sequence[Job]:
    return entry.jobs if isinstance(entry, Group) else (entry,)


def _links(
    entries: Sequence[Entry], by_key: Mapping[str, Sequence[Job]], before: Sequence[Entry] = ()
) -> Iterator[tuple[Job, list[Link]]]:
    earlier = _links_to(before)
    barriers = _links_to(entry for entry in before if entry.is_barrier)
    for entry in entries:
        if entry.depends_on is not None:
            own = [link for edge in entry.depends_on for link in _opened(edge, by_key)]
        elif isinstance(entry, Job) and entry.spec.continue_on_failure is True:
            own = [Link(Edge(link.edge.key, True), link.job, only_orders=True) for link in earlier]
        else:
            own = list(earlier if entry.is_barrier else barriers)
        yield from ((job, own) for job in members(entry))
        if isinstance(entry, Group):
            yield from _links(entry.jobs, by_key)
        earlier += _links_to([entry])
        if entry.is_barrier:
            barriers += _links_to([entry])


def _links_to(entries: Iterable[Entry]) -> list[Link]:
    return [Link(Edge(job.key), job) for entry in entries for job in members(entry)]


def _opened(edge: Edge, by_key: Mapping[str, Sequence[Job]]) -> list[Link]:
    jobs = by_key.get(preview(edge.key), ())
    return [Link(edge._replace(key=job.key), job) for job in jobs] or [Link(edge, None)]
