"""The one step graph: what each step waits for, why, and whether it runs after a failure.

These are Buildkite's rules:

- A step with `depends_on`, even an empty one, waits only for what it names.
- Any other step waits for the earlier barriers (`wait` and `block` steps) of its pipeline or group.
  If it is a barrier itself, it waits for all the earlier steps.
- `allow_dependency_failure` applies to `depends_on`, and never to a barrier that is not named.
- `continue_on_failure` takes a wait past failed jobs, but not past a barrier that they have closed.
- A member starts after all that its group waits for. A group ends with its members.

pipegen adds optional steps, which run only on request. A barrier does not wait for them, and
neither does a dependency on a group that has other members.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Generic, Literal, TypeVar

from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.steps import Edge, Kind, Step, flag
from pipegen.data import KeyPath

T = TypeVar("T", bound=Hashable)

BARRIERS = ("wait", "block")

# Behind more barriers than this, a step skips those that a later barrier waits for.
# Naming all of them would make the output quadratic. Changing the number moves render hashes.
_FEW_BARRIERS = 16


@dataclass(slots=True)
class Node(Generic[T]):
    """What the graph needs to know about a step or a group. `item` is the caller's name for it."""

    item: T
    key: str | None
    kind: Kind | None
    depends_on: Sequence[Edge] | None
    field: Callable[[str], Any]
    group: T | None = None
    setup: Sequence[str] = ()
    """The keys of the setup steps that it waits for."""
    level: str | None = None
    """Barriers without a level hold up every level. Those of one level do not hold up another."""
    optional: bool = False


@dataclass(frozen=True, slots=True)
class Link(Generic[T]):
    """An edge of the graph."""

    target: T | None
    """None for a key that the pipeline does not have."""
    edge: Edge
    """The target's key, and whether the step still runs after the target has failed."""
    cause: Literal["written", "barrier", "setup"]

    @property
    def only_orders(self) -> bool:
        """Whether the step needs nothing from the target, and only starts later."""
        edge = self.edge
        return edge.if_selected or (self.cause == "barrier" and edge.allow_failure is True)


class Graph(Generic[T]):
    """It never changes. Its size is linear in the steps and their written dependencies."""

    def __init__(self, nodes: Sequence[Node[T]]) -> None:
        """`nodes` are in the order of the document, a group before its members."""
        by_key = {preview(node.key): node.item for node in reversed(nodes) if node.key is not None}
        self._groups = {node.item: node.group for node in nodes}
        self._optional = {node.item for node in nodes if node.optional}
        self._barriers = {node.item for node in nodes if node.kind in BARRIERS}
        self._members: dict[T | None, list[T]] = {}
        self._links: dict[T | None, tuple[Link[T], ...]] = {None: ()}
        positions: dict[object, _Position[T]] = {None: _Position()}
        for index, node in enumerate(nodes):
            if node.group is not None:
                self._members.setdefault(node.group, []).append(node.item)
            scope = node.level if node.group is None else (node.group,)
            if scope not in positions:
                positions[scope] = positions[None].fork() if node.group is None else _Position()
            links = _named_links(node, by_key)
            if node.depends_on is None:
                links += positions[scope].links(node)
            self._links[node.item] = tuple(links)
            positions[scope].add(node, nodes[max(index - 1, 0) : index + 2])

    @staticmethod
    def of_steps(steps: Iterable[Step]) -> Graph[KeyPath]:
        """The graph of a document. Each step is identified by its path."""
        return Graph(
            [
                Node(
                    step.path,
                    step.key,
                    step.kind,
                    step.edges if "depends_on" in step.fields else None,
                    step.fields.get,
                    step.group.path if step.group else None,
                )
                for step in steps
            ]
        )

    def links(self, item: T | None) -> tuple[Link[T], ...]:
        """A step's own edges: to setup steps first, then written ones or those to barriers."""
        return self._links[item]

    def inherited(self, item: T) -> tuple[Link[T], ...]:
        """The edges of a step's group."""
        return self._links[self._groups[item]]

    def steps_in(self, item: T) -> Sequence[T]:
        """A group's members, or else the step itself."""
        return self._members.get(item, (item,))

    def starts_after(self, item: T) -> Iterator[tuple[T | None, Link[T]]]:
        """Each step that it waits for directly, with the edge. Groups become their members."""
        for link in (*self.inherited(item), *self.links(item)):
            steps = (None,) if link.target is None else self.steps_in(link.target)
            yield from ((step, link) for step in steps)

    @cached_property
    def ends_after(self) -> Mapping[T, Sequence[T]]:
        """For each step and group, the steps and groups that must end before it can."""
        return {
            item: [
                *(
                    k.target
                    for k in self.links(item) + self.inherited(item)
                    if k.target is not None
                ),
                *self._members.get(item, ()),
            ]
            for item in self._groups
        }

    def order(self) -> list[T]:
        """Each step and group after all that it waits for. May raise `graphlib.CycleError`."""
        return list(TopologicalSorter(self.ends_after).static_order())

    @cached_property
    def on_request(self) -> Collection[T]:
        """The optional steps, and the steps that need one of them."""
        found = set(self._optional)
        try:
            order = self.order() if found else []
        except CycleError:  # validation reports it
            return found
        for item in (item for item in order if item not in self._members):
            links = self.inherited(item) + self.links(item)
            if any(step in found for link in links for step in self._needed(link, found)):
                found.add(item)
        return found

    def needs(self, link: Link[T]) -> Sequence[T]:
        """The steps that must run because of this edge."""
        return self._needed(link, self.on_request)

    def _needed(self, link: Link[T], on_request: Collection[T]) -> Sequence[T]:
        if link.target is None or link.only_orders:
            return ()
        steps = self.steps_in(link.target)
        if not on_request or link.target in self._barriers:
            return steps
        running = [step for step in steps if step not in on_request]
        return running if running or link.cause == "barrier" else steps

    def needed_by(self, wanted: Iterable[T]) -> dict[T, T | None]:
        """The wanted steps and all that they need, each with a step that needs it."""
        found: dict[T, T | None] = dict.fromkeys(wanted)
        pending, seen = list(found), set()
        for item in pending:
            for link in self.inherited(item) + self.links(item):
                if not link.only_orders and (link.target, link.cause) not in seen:
                    seen.add((link.target, link.cause))
                    new = [step for step in self.needs(link) if step not in found]
                    found |= dict.fromkeys(new, item)
                    pending += new
        return found


def _named_links(node: Node[T], by_key: Mapping[str, T]) -> list[Link[T]]:
    if not node.setup and not node.depends_on:
        return []
    tolerant = flag(node.field("allow_dependency_failure"))
    written = {edge.key for edge in node.depends_on or ()}
    setup = [Edge(key, tolerant) for key in node.setup if key not in written]
    own = [Edge(key, allows or tolerant, weak) for key, allows, weak in node.depends_on or ()]
    return [
        *(Link(by_key.get(preview(edge.key)), edge, "setup") for edge in setup),
        *(Link(by_key.get(preview(edge.key)), edge, "written") for edge in own),
    ]


class _Position(Generic[T]):
    """The steps so far of one pipeline, level or group."""

    def __init__(self) -> None:
        self._steps: list[Node[T]] = []
        self._barriers: list[int] = []
        # The places of the last barriers at which every earlier step has passed, or has ended.
        self._all_passed = self._all_ended = 0

    def fork(self) -> _Position[T]:
        other = copy(self)
        other._steps, other._barriers = list(self._steps), list(self._barriers)
        return other

    def links(self, node: Node[T]) -> list[Link[T]]:
        """The edges of a step that comes next and has no `depends_on`."""
        tolerant = node.kind == "wait" and flag(node.field("continue_on_failure"))
        passed, ended = (self._all_passed, self._all_ended) if self._has_many else (0, 0)
        last_strict = [passed] if passed < ended and self._steps[passed].kind in BARRIERS else []
        if node.kind not in BARRIERS:
            places = last_strict + self._barriers[bisect_left(self._barriers, ended) :]
        elif tolerant is True:
            places = [*last_strict, *range(ended, len(self._steps))]
        else:
            places = list(range(passed, len(self._steps)))
        return [
            Link(step.item, Edge(step.key or "", step.kind not in BARRIERS and tolerant), "barrier")
            for step in map(self._steps.__getitem__, places)
        ]

    def add(self, node: Node[T], neighbours: Sequence[Node[T]]) -> None:
        place = len(self._steps)
        self._steps.append(node)
        if node.kind not in BARRIERS:
            return
        self._barriers.append(place)
        # Buildkite may leave out a barrier that has a condition, or a wait next to another barrier.
        may_be_left_out = any(map(node.field, ("if", "branches", "skip"))) or (
            node.kind == "wait" and sum(other.kind in BARRIERS for other in neighbours) > 1
        )
        if node.depends_on is None and not may_be_left_out:
            self._all_ended = place
            if not flag(node.field("continue_on_failure")):
                self._all_passed = place

    @property
    def _has_many(self) -> bool:
        return len(self._barriers) > _FEW_BARRIERS
