"""Whether another order of the steps can change what runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from pipegen.buildkite.graph import Graph, Node
from pipegen.importer.decide.ordering import ordered_concurrency
from pipegen.importer.model import SourcePipeline, SourceStep

Place = Callable[[SourceStep], int]


def affected_steps(pipeline: SourcePipeline, new_place: Place) -> Iterator[SourceStep]:
    """Those that would wait for other steps, or overtake one in a concurrency group."""
    old_places = {step: place for place, step in enumerate(pipeline.walk())}
    before, after = (_graph(pipeline.steps, place) for place in (old_places.__getitem__, new_place))
    yield from (step for step in old_places if set(before.links(step)) != set(after.links(step)))
    limited = pairwise(ordered_concurrency(pipeline))
    yield from (later for earlier, later in limited if new_place(later) < new_place(earlier))


def _graph(steps: Sequence[SourceStep], place: Place) -> Graph[SourceStep]:
    def node(step: SourceStep, group: SourceStep | None) -> Node[SourceStep]:
        edges = step.step.edges if "depends_on" in step.fields else None
        return Node(step, step.step.key, step.kind, edges, step.fields.get, group)

    nodes = []
    for step in sorted(steps, key=place):
        nodes += [node(step, None), *(node(m, step) for m in sorted(step.members, key=place))]
    return Graph(nodes)
