"""Which of the imported steps the project already has as jobs."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pipegen.importer.model import SourceStep
from pipegen.plan.model import Job
from pipegen.project import Project

# A step that looks like more jobs than this is compared with the first of them only.
_MOST_CANDIDATES = 16


class _Chain(NamedTuple):
    step: SourceStep
    position: int
    before: _Chain | None


def match_jobs(
    project: Project, steps: Sequence[SourceStep], can_share: Callable[[SourceStep, str], bool]
) -> dict[SourceStep, str]:
    """Steps with a job's label or commands, as many as keep both their order and the jobs'."""
    names = list(project.catalog.jobs)
    positions = {name: at for at, name in enumerate(names)}
    known: dict[Any, set[int]] = {}
    for plans in project.expansion.plans.values():
        for job in (job for plan in plans.values() for job in plan.jobs() if not job.is_setup):
            for mark in _marks(job.kind, _values(job)):
                known.setdefault(mark, set()).add(positions[job.name])
    # The longest increasing subsequence: `chains[n]` is the chain of n + 1 that ends soonest.
    chains: list[_Chain] = []
    for step in steps:
        alike = next(filter(None, map(known.get, _marks(step.kind, step.values))), set())
        for position in reversed(sorted(alike)[:_MOST_CANDIDATES]):
            if can_share(step, names[position]):
                at = bisect_left(chains, position, key=lambda chain: chain.position)
                if at == len(chains) or position < chains[at].position:
                    chains[at : at + 1] = [_Chain(step, position, chains[at - 1] if at else None)]
    matches = {}
    chain = chains[-1] if chains else None
    while chain:
        matches[chain.step] = names[chain.position]
        chain = chain.before
    return matches


def _values(job: Job) -> dict[str, Any]:
    return ({"label": job.name} if job.kind == "command" else {}) | job.spec.given()


def _marks(kind: str, values: Any) -> list[tuple[Any, ...]]:
    """What makes a step recognizable, the surest first."""
    label, script = values.get("label") or values.get(kind), tuple(values.get("commands") or ())
    marks = [(kind, label, script), (kind, label, None), (kind, None, script)]
    return [mark for mark in marks if mark[1] or mark[2]]
