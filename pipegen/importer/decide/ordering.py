"""One order of all jobs that gives each pipeline its own order back.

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
    """Jobs that would be one in another order."""


def order_jobs(
    matches: Sequence[Match],
    pipelines: Sequence[SourcePipeline],
    areas: Mapping[SourceStep, str],
    reorder: bool,
) -> Order:
    """Jobs of one area stay together where they can. Existing jobs come in their own order."""
    existing = [match.existing for match in matches if match.existing]
    lists: list[Sequence[_Item]] = [*(pipeline.jobs() for pipeline in pipelines), existing]
    edges: list[tuple[_Item, _Item]] = list(pairwise(existing))
    for pipeline in pipelines:
        edges += _needed_order(pipeline) if reorder else pairwise(pipeline.jobs())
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


def has_needed_order(pipeline: SourcePipeline) -> bool:
    return any(_needed_order(pipeline))


def ordered_concurrency(pipeline: SourcePipeline) -> list[SourceStep]:
    """The steps that a concurrency group starts in the order of the pipeline."""
    limited = (step for step in pipeline.jobs() if step.fields.get("concurrency_group"))
    return [step for step in limited if step.fields.get("concurrency_method") != "eager"]


def _jobs_in(step: SourceStep) -> Sequence[SourceStep]:
    return step.members or [step]


def _needed_order(pipeline: SourcePipeline) -> Iterator[tuple[SourceStep, SourceStep]]:
    """The part of the order that can change what runs, or when."""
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
        self._left = [list(reversed(own)) for own in lists]
        self._done: set[_Item] = set()
        self._shared_before: dict[_Item, int] = {}
        for own in lists:
            shared = (len(_items(self._match_of[item])) > 1 for item in own)
            self._shared_before |= dict(zip(own, accumulate(shared), strict=True))
        self._waits = Counter(later for _, later in edges)
        self._next: dict[_Item, list[_Item]] = {}
        for earlier, later in edges:
            self._next.setdefault(earlier, []).append(later)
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
            for later in (later for item in _items(match) for later in self._next.get(item, ())):
                self._waits[later] -= 1
                if not self._waits[later]:
                    self._queue_if_ready(self._match_of[later])
        apart = [[*pieces, rest] for rest, pieces in self._pieces.items()]
        return Order([job for job in jobs if job.steps], apart)

    def _queue_if_ready(self, match: Match) -> None:
        if not any(self._waits[item] for item in _items(match)):
            area = self._areas[match.typical[1]] if match.steps else 0
            place = min(self._places[item] for item in _items(match))
            heapq.heappush(self._ready.setdefault(area, []), (place, match))

    def _first_left(self, number: int) -> _Item | None:
        left = self._left[number]
        while left and left[-1] in self._done:
            left.pop()
        return left[-1] if left else None

    def _most_out_of_place(self) -> Match:
        """Of some jobs that wait for each other, the one that has the most shared jobs to pass."""
        item = next(filter(None, map(self._first_left, range(len(self._left)))))
        distances: dict[Match, int] = {}
        while (match := self._match_of[item]) not in distances:
            waiting = next(own for own in _items(match) if self._waits[own])
            item = self._first_left(self._places[waiting][0]) or waiting
            distances[match] = self._shared_before[waiting] - self._shared_before[item]
        cycle = list(distances)[list(distances).index(match) :]
        return max(reversed(cycle), key=distances.__getitem__)

    def _split(self, match: Match) -> None:
        """Let the steps that are ready go ahead, as a job of their own."""
        targets = [target for target, step in match.steps.items() if not self._waits[step]]
        ready = Match({target: match.steps.pop(target) for target in targets})
        if match.existing and not self._waits[match.existing]:
            ready.existing, match.existing = match.existing, None
        self._pieces.setdefault(match, []).append(ready)
        self._queue_if_ready(ready)


def _items(match: Match) -> list[_Item]:
    return [*match.steps.values(), *filter(None, [match.existing])]
