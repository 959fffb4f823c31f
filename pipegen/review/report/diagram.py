"""A pipeline's graph as a report shows it: without implied edges, and with its critical path."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pipegen.buildkite.graph import Graph
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.steps import Kind, Step, copies, matrix_dimensions, walk, with_cell
from pipegen.findings import some_of
from pipegen.render.duration import worst_minutes
from pipegen.render.pipeline import RenderedPipeline
from pipegen.review.critical_paths import CriticalPath, expected_path, worst_path

_MOST_VALUES = 3
_FILLED_IN_BY_BUILDKITE = re.compile(r"^(?::[\w+-]+: ?)+| ?[(\[]?%[nN](?:/| of )%[tT][)\]]?")


@dataclass(frozen=True)
class Box:
    """A step or a group. Boxes refer to each other by their index in `Diagram.nodes`."""

    name: str
    key: str | None
    label: str
    kind: Kind | None
    group: int | None
    needs: tuple[int, ...]
    """What it waits for directly, not through another step. A group waits for its members."""
    count: int
    minutes: int | None
    """The longest that it can run; None if nothing limits that."""


@dataclass(frozen=True)
class Diagram:
    pipeline: str
    nodes: tuple[Box, ...]
    order: tuple[int, ...]
    """The nodes, sorted so that each comes after those that it needs."""
    critical_path: CriticalPath
    expected_path: CriticalPath | None

    def shared_needs(self, members: Sequence[int]) -> list[int]:
        """What all of `members` wait for, which one arrow to their box can show."""
        first, *others = (self.nodes[member].needs for member in members)
        return sorted(set(first).intersection(*others))


def diagram_of(pipeline: RenderedPipeline) -> Diagram:
    steps = list(walk(pipeline.document))
    places = {step.path: place for place, step in enumerate(steps)}
    graph = Graph.of_steps(steps)
    needs = {places[path]: {places[p] for p in before} for path, before in graph.ends_after.items()}
    order = tuple(places[path] for path in graph.order())
    direct = _without_implied(needs, order)
    jobs = {job.step.path: job for job in pipeline.jobs}
    nodes = tuple(
        Box(
            name=job.name if (job := jobs.get(step.path)) else shown_label(step),
            key=step.key,
            label=shown_label(step),
            kind=step.kind,
            group=places[step.group.path] if step.group else None,
            needs=direct[place],
            count=copies(step.fields),
            minutes=worst_minutes(job) if job else 0,
        )
        for place, step in enumerate(steps)
    )
    return Diagram(pipeline.name, nodes, order, worst_path(pipeline), expected_path(pipeline))


def shown_label(step: Step) -> str:
    """With the values in place of `{{matrix}}`, and without `:emoji:` or a shard's `%N/%t`."""
    dimensions = matrix_dimensions(step.fields.get("matrix")).items()
    values = {name: f"[{some_of(own, _MOST_VALUES)}]" for name, own in dimensions}
    label = with_cell(preview(step.title), values)
    return _FILLED_IN_BY_BUILDKITE.sub("", label).strip() or step.key or label


def _without_implied(
    needs: Mapping[int, set[int]], order: Iterable[int]
) -> dict[int, tuple[int, ...]]:
    """The transitive reduction, with each node's ancestors as the bits of an integer."""
    ancestors: dict[int, int] = {}
    direct: dict[int, tuple[int, ...]] = {}
    for node in order:
        implied = 0
        for need in needs[node]:
            implied |= ancestors[need]
        direct[node] = tuple(sorted(need for need in needs[node] if not implied >> need & 1))
        ancestors[node] = implied | sum(1 << need for need in direct[node])
    return direct
