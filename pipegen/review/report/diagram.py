"""A pipeline's graph as a report shows it: without implied edges, and with its critical path."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from pipegen.buildkite.graph import Graph
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.steps import Kind, Step, copies, skip_of, walk
from pipegen.render.pipeline import Pipeline, RenderedJob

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
    """What it waits for, without edges that others imply. A group waits for its members."""
    count: int
    minutes: int | None
    """The longest that it can run; None if nothing limits that."""


@dataclass(frozen=True)
class CriticalPath:
    """With a free agent for every job, and no time spent at block or input steps."""

    steps: tuple[int, ...]
    minutes: int
    unbounded: tuple[str, ...]
    """Steps anywhere in the pipeline that have no known limit, and so could take longer still."""


@dataclass(frozen=True)
class Diagram:
    pipeline: str
    nodes: tuple[Box, ...]
    order: tuple[int, ...]
    """Each node after all that it needs."""
    critical_path: CriticalPath

    def shared_needs(self, members: Sequence[int]) -> list[int]:
        """What all of `members` wait for, which one arrow to their box can show."""
        first, *others = (self.nodes[member].needs for member in members)
        return sorted(set(first).intersection(*others))


def diagram_of(pipeline: Pipeline) -> Diagram:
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
            minutes=_minutes(job) if job else 0,
        )
        for place, step in enumerate(steps)
    )
    return Diagram(pipeline.name, nodes, order, _critical_path(nodes, order))


def shown_label(step: Step) -> str:
    """Without a leading `:emoji:` or a shard's `%N/%t`, which mean something only in Buildkite."""
    label = preview(step.title)
    return _FILLED_IN_BY_BUILDKITE.sub("", label).strip() or step.key or label


def _minutes(job: RenderedJob) -> int | None:
    step = job.step
    if skip_of(step):
        return 0
    if step.kind == "trigger":
        return 0 if step.fields.get("async") in (True, "true") else None
    return job.timeout if step.kind == "command" else 0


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


def _critical_path(nodes: Sequence[Box], order: Iterable[int]) -> CriticalPath:
    # Of two ways that are equally long, the one with more unlimited steps is the one to watch.
    finish: dict[int, tuple[int, int]] = {}
    previous: dict[int, int | None] = {}
    for place in order:
        node = nodes[place]
        previous[place] = before = max(node.needs, key=finish.__getitem__, default=None)
        minutes, unlimited = (0, 0) if before is None else finish[before]
        finish[place] = (minutes + (node.minutes or 0), unlimited + (node.minutes is None))
    path = []
    at = max(sorted(finish), key=finish.__getitem__, default=None)
    while at is not None:
        if nodes[at].kind != "group":
            path.append(at)
        at = previous[at]
    return CriticalPath(
        tuple(reversed(path)),
        sum(nodes[place].minutes or 0 for place in path),
        tuple(node.name for node in nodes if node.minutes is None),
    )
