"""Find one order of all jobs in which each pipeline keeps the order of its steps.

Where two pipelines list two jobs in opposite orders, one of the jobs has to be split in two.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from pipegen.buildkite.graph import BARRIERS
from pipegen.importer.decide.draft import Match
from pipegen.importer.model import SourcePipeline, SourceStep

_Item = SourceStep | str
"""A step, or the name of a job that the project has."""


class Order(NamedTuple):
    jobs: list[Match]
    kept_apart: list[list[Match]]
    """Jobs that would be one if the steps had another order."""


def order_jobs(
    matches: Sequence[Match],
    pipelines: Sequence[SourcePipeline],
    areas: Mapping[SourceStep, str],
    reorder: bool,
) -> Order:
    """Jobs of one area stay together where they can. The project's jobs keep their order."""
    existing = [match.existing for match in matches if match.existing]
    lists: list[Sequence[_Item]] = [*(pipeline.jobs() for pipeline in pipelines), existing]
    edges: list[tuple[_Item, _Item]] = list(pairwise(existing))
    for pipeline in pipelines:
        edges += _required_order(pipeline) if reorder else pairwise(pipeline.jobs())
    names = list(dict.fromkeys(areas.values()))
    ranks = {
        name: rank
        for rank, name in enumerate(
            sorted(names, key=lambda name: f"{name}.yml") if reorder else names
        )
    }
    return _Sorter(
        matches, lists, edges, {step: ranks[area] for step, area in areas.items()}
    ).order()


def has_required_order(pipeline: SourcePipeline) -> bool:
    return any(_required_order(pipeline))


def ordered_concurrency(pipeline: SourcePipeline) -> list[SourceStep]:
    """The steps that a concurrency group starts in the order of the pipeline."""
    limited = (step for step in pipeline.jobs() if step.fields.get("concurrency_group"))
    return [step for step in limited if step.fields.get("concurrency_method") != "eager"]


def _jobs_in(step: SourceStep) -> Sequence[SourceStep]:
    return step.members or [step]


def _required_order(pipeline: SourcePipeline) -> Iterator[tuple[SourceStep, SourceStep]]:
    """Pairs of steps whose order decides what runs, or when."""
    for steps in (pipeline.steps, *(step.members for step in pipeline.steps)):
        yield from _around_barriers(steps)
    groups = pipeline.groups
    for earlier, later in pairwise(ordered_concurrency(pipeline)):
        in_one_group = earlier in groups and groups[earlier] is groups.get(later)
        yield from (
            (earlier, job)
            for job in ([later] if in_one_group else _jobs_in(groups.get(later, later)))
        )


def _around_barriers(steps: Sequence[SourceStep]) -> Iterator[tuple[SourceStep, SourceStep]]:
    barrier: SourceStep | None = None
    since: list[SourceStep] = []
    for step in steps:
        yield from ((barrier, job) for job in _jobs_in(step) if barrier)
        if step.kind in BARRIERS:
            yield from ((job, step) for job in since)
            barrier, since = step, []
        else:
            since += _jobs_in(step)


class _Sorter:
    """A topological sort, in which a job is ready once all of its steps are."""

    def __init__(
        self,
        matches: Sequence[Match],
        lists: Sequence[Sequence[_Item]],
        edges: Sequence[tuple[_Item, _Item]],
        areas: Mapping[SourceStep, int],
    ) -> None:
        self._areas = areas
        self._match_of = {item: match for match in matches for item in _items(match)}
        self._places = {item: (n, at) for n, own in enumerate(lists) for at, item in enumerate(own)}
        self._remaining = [list(reversed(own)) for own in lists]
        self._done: set[_Item] = set()
        self._shared_jobs_before: dict[_Item, int] = {}
        for own in lists:
            shared = (len(_items(self._match_of[item])) > 1 for item in own)
            self._shared_jobs_before |= dict(zip(own, accumulate(shared), strict=True))
        self._open_predecessors = Counter(later for _, later in edges)
        self._successors: dict[_Item, list[_Item]] = {}
        for earlier, later in edges:
            self._successors.setdefault(earlier, []).append(later)
        self._ready: dict[int, list[tuple[tuple[int, int], Match]]] = {}
        self._pieces: dict[Match, list[Match]] = {}
        for match in matches:
            self._queue_if_ready(match)

    def order(self) -> Order:
        jobs, area = [], -1
        while len(self._done) < len(self._places):
            if not self._ready:
                self._split(self._most_out_of_place())
            area = area if area in self._ready else min(self._ready)
            jobs.append(match := heapq.heappop(self._ready[area])[-1])
            if not self._ready[area]:
                del self._ready[area]
            self._done.update(_items(match))
            for later in (
                later for item in _items(match) for later in self._successors.get(item, ())
            ):
                self._open_predecessors[later] -= 1
                if not self._open_predecessors[later]:
                    self._queue_if_ready(self._match_of[later])
        apart = [[*pieces, rest] for rest, pieces in self._pieces.items()]
        return Order([job for job in jobs if job.steps], apart)

    def _queue_if_ready(self, match: Match) -> None:
        if not any(self._open_predecessors[item] for item in _items(match)):
            area = self._areas[match.first_step[1]] if match.steps else 0
            place = min(self._places[item] for item in _items(match))
            heapq.heappush(self._ready.setdefault(area, []), (place, match))

    def _first_remaining(self, number: int) -> _Item | None:
        left = self._remaining[number]
        while left and left[-1] in self._done:
            left.pop()
        return left[-1] if left else None

    def _most_out_of_place(self) -> Match:
        """The job to split in a cycle: the one whose steps are furthest apart in their lists."""
        item = next(filter(None, map(self._first_remaining, range(len(self._remaining)))))
        distances: dict[Match, int] = {}
        while (match := self._match_of[item]) not in distances:
            waiting = next(own for own in _items(match) if self._open_predecessors[own])
            item = self._first_remaining(self._places[waiting][0]) or waiting
            distances[match] = self._shared_jobs_before[waiting] - self._shared_jobs_before[item]
        cycle = list(distances)[list(distances).index(match) :]
        return max(reversed(cycle), key=distances.__getitem__)

    def _split(self, match: Match) -> None:
        """Make a separate job of the steps that are ready."""
        targets = [
            target for target, step in match.steps.items() if not self._open_predecessors[step]
        ]
        ready = Match({target: match.steps.pop(target) for target in targets})
        if match.existing and not self._open_predecessors[match.existing]:
            ready.existing, match.existing = match.existing, None
        self._pieces.setdefault(match, []).append(ready)
        self._queue_if_ready(ready)


def _items(match: Match) -> list[_Item]:
    return [*match.steps.values(), *filter(None, [match.existing])]
