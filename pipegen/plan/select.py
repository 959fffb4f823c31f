"""The select phase: some of a plan's jobs, with everything that they need."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pipegen.buildkite.interpolation import preview
from pipegen.findings import Finding, raise_errors, suggest
from pipegen.plan.model import Edges, Entry, Group, Job, Plan, walk
from pipegen.plan.ordering import setup_for


def named(plan: Plan, names: Iterable[str]) -> list[Job]:
    """The jobs with these names or keys, or in these groups. Every name has to match."""
    steps = list(walk(plan.entries))
    jobs: list[Job] = []
    findings = []
    for name in names:
        matches = [step for step in steps if name in (step.name, step.key)]
        matches = matches or [step for step in steps if step.name.lower() == name.lower()]
        direct = [step for step in matches if isinstance(step, Job)]
        jobs += direct or [step for step in walk(matches) if isinstance(step, Job)]
        if not matches:
            hint = suggest(name, (step.name for step in steps))
            message = f'{plan.platform} has no job "{name}" at {", ".join(plan.levels)}{hint}'
            findings.append(Finding.unplaced("unknown-job", message))
    raise_errors(findings)
    return jobs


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

    A barrier needs all that comes before it in its level, since that is how pipelines say "build,
    then test". A wait that continues on failure only orders, and needs nothing.
    """
    setup = [job for job in plan.jobs() if job.is_setup]
    by_key = {preview(entry.key): _members(entry) for entry in walk(plan.entries)}
    needs = {job: setup_for(job, setup) for job in plan.jobs()}
    for level in (None, *plan.levels):
        for job, needed in _needs([e for e in plan.entries if e.level == level], by_key):
            needs[job] += needed
    return needs


def only(plan: Plan, kept: Collection[Job]) -> Plan:
    """The plan without the other jobs, the groups that this empties, and edges to either."""
    gone = {preview(entry.key) for entry in walk(plan.entries)}
    gone -= {preview(e.key) for e in walk(plan.entries) if any(job in kept for job in _members(e))}

    def remaining(edges: Edges) -> Edges:
        return edges and tuple(edge for edge in edges if preview(edge.key) not in gone)

    entries: list[Entry] = []
    for entry in plan.entries:
        jobs = [
            replace(job, depends_on=remaining(job.depends_on))
            for job in _members(entry)
            if job in kept
        ]
        if isinstance(entry, Job):
            entries += jobs
        elif jobs:
            entries.append(replace(entry, jobs=tuple(jobs), depends_on=remaining(entry.depends_on)))
    return replace(plan, entries=tuple(entries))


def without_setup(plan: Plan) -> Plan:
    return only(plan, {job for job in plan.jobs() if not job.is_setup})


def _needs(
    entries: Sequence[Entry], by_key: Mapping[str, Sequence[Job]]
) -> Iterator[tuple[Job, list[Job]]]:
    earlier: list[Job] = []
    barriers: list[Job] = []
    for entry in entries:
        is_barrier = isinstance(entry, Job) and entry.is_barrier
        if entry.depends_on is not None:
            needed = [job for edge in entry.depends_on for job in by_key.get(preview(edge.key), ())]
        elif isinstance(entry, Job) and is_barrier and entry.spec.continue_on_failure is not True:
            needed = list(earlier)
        else:
            needed = list(barriers)
        yield from ((job, needed) for job in _members(entry))
        if isinstance(entry, Group):
            yield from _needs(entry.jobs, by_key)
        earlier += _members(entry)
        barriers += _members(entry) if is_barrier else ()


def _members(entry: Entry) -> Sequence[Job]:
    return entry.jobs if isinstance(entry, Group) else (entry,)
