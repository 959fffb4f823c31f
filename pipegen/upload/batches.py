"""Split a pipeline into uploads that fit Buildkite's limit.

Buildkite lists each upload above the earlier ones, so steps are sent from last to first. But a step
may depend only on keys that the build already has, so its dependencies are never sent after it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import groupby
from typing import Any

from pipegen.buildkite.graph import Graph
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.keys import derive_key
from pipegen.buildkite.steps import Edge, Step, copies, upload_size, walk
from pipegen.buildkite.validate import JobLimits
from pipegen.data import without
from pipegen.findings import raise_errors, refusal
from pipegen.render.pipeline import RenderedPipeline
from pipegen.upload.explicit import Fields, with_barriers_named, with_keys

_UPLOADS_PER_BUILD = 500


def split(
    pipeline: RenderedPipeline, limits: JobLimits, present: Collection[str] = ()
) -> list[Fields]:
    """The documents to upload, in order, without the steps whose keys are `present` already."""
    document = pipeline.document
    if not present and upload_size(document) <= limits.per_upload:
        # With one key, Buildkite refuses a second copy of the whole upload.
        has_key = any(step.key for step in walk(document))
        return [dict(document) if has_key else with_keys(document, pipeline.name)]
    _require_room(pipeline, limits.per_upload)
    document = with_barriers_named(with_keys(document, pipeline.name))
    batches = _Splitter(document, limits.per_upload, present).batches()
    shared = without(document, "notify")
    documents = [
        {**(shared if number else document), "steps": steps} for number, steps in enumerate(batches)
    ]
    if (size := sum(map(upload_size, documents))) > limits.per_build:
        message = f"{size} jobs, with each part of a split group; a build takes {limits.per_build}"
        raise refusal("service-limit", message)
    if len(documents) > _UPLOADS_PER_BUILD:
        message = f"this needs {len(documents)} uploads; a build takes {_UPLOADS_PER_BUILD}"
        raise refusal("service-limit", message)
    return documents


def _require_room(pipeline: RenderedPipeline, limit: int) -> None:
    raise_errors(
        pipeline.locate(
            (*step.path, "matrix" if "matrix" in step.fields else "parallelism")
        ).finding(
            "service-limit",
            f'"{step.title}" makes {size} jobs{", with its group" if step.group else ""};'
            f" one upload takes {limit}, and a step cannot be split",
        )
        for step in walk(pipeline.document)
        if (size := copies(step.fields) + bool(step.group)) > limit
    )


class _Splitter:
    """Steps are numbered in document order. A unit is a step, or a group that stays whole."""

    def __init__(self, document: Mapping[str, Any], limit: int, present: Collection[str]) -> None:
        self._limit = limit
        self._steps = list(walk(document))
        self._numbers = {preview(str(step.key)): n for n, step in enumerate(self._steps)}
        there = set(map(preview, present))
        self._present = {number for key, number in self._numbers.items() if key in there}
        self._group_of = {
            number: self._number(step.group)
            for number, step in enumerate(self._steps)
            if step.group
        }
        self._members: dict[int, list[int]] = {}
        for member, group in self._group_of.items():
            self._members.setdefault(group, []).append(member)
        self._whole = {
            group
            for group, members in self._members.items()
            if self._size([group, *members]) <= limit
            and self._present.isdisjoint([group, *members])
        }
        self._parts: dict[int, list[str]] = defaultdict(list)
        """The keys of each group. A split group has one for each part."""
        for member, group in self._group_of.items():
            if member in self._present:
                self._parts[group].append(str(self._steps[member].key))

    def batches(self) -> list[list[Fields]]:
        order = _last_first(self._unit_needs())
        return [self._entries(numbers) for numbers in self._pack(order)]

    def _unit_needs(self) -> dict[int, set[int]]:
        """What must be uploaded no later than each unit. Split groups to break cycles."""
        dependencies, queued = list(self._dependencies()), list(self._queued_behind())
        while True:
            needs: dict[int, set[int]] = defaultdict(set)
            for number, needed in dependencies + queued:
                unit = self._unit(number)
                needs[unit] |= {self._unit(other) for other in needed} - {unit}
            try:
                TopologicalSorter(needs).prepare()
            except CycleError as error:
                if groups := self._whole.intersection(error.args[1]):
                    self._whole -= groups
                elif queued:
                    queued = []
                else:
                    raise
            else:
                return needs

    def _dependencies(self) -> Iterator[tuple[int, list[int]]]:
        graph = Graph.of_steps(self._steps)
        numbers = {step.path: n for n, step in enumerate(self._steps) if n not in self._present}
        for path, number in numbers.items():
            if self._steps[number].kind != "group":
                before = (other for other, _ in graph.starts_after(path))
                yield number, [numbers[other] for other in before if other in numbers]

    def _queued_behind(self) -> Iterator[tuple[int, list[int]]]:
        """An ordered concurrency group runs its jobs in the order in which they were uploaded."""
        last: dict[str, list[int]] = {}
        for number, step in enumerate(self._steps):
            name = step.get("concurrency_group")
            if name and step.get("concurrency_method") != "eager" and number not in self._present:
                yield number, last.get(name, [])
                last[name] = [number]

    def _pack(self, units: Iterable[int]) -> Iterator[list[int]]:
        """The steps and groups of each upload."""
        batch: set[int] = set()
        room = self._limit
        for unit in units:
            numbers = {unit, self._group_of.get(unit, unit), *self._members.get(unit, ())}
            if self._size(numbers - batch) > room:
                yield sorted(batch)
                batch, room = set(), self._limit
            room -= self._size(numbers - batch)
            batch |= numbers
        if batch:
            yield sorted(batch)

    def _entries(self, numbers: Sequence[int]) -> list[Fields]:
        runs = groupby(numbers, key=lambda number: self._group_of.get(number, number))
        entries = [(top, members) for top, (_, *members) in runs]
        # A step may wait for a group further down, so the parts get their keys first.
        keys = {top: self._add_part(top, members[0]) for top, members in entries if members}
        return [
            self._fields(top) | keys[top] | {"steps": list(map(self._fields, members))}
            if members
            else self._fields(top)
            for top, members in entries
        ]

    def _add_part(self, group: int, first_member: int) -> dict[str, str]:
        """The key field of a group's next part. The first part to go up keeps the group's own."""
        key = str(self._steps[group].key)
        if group in self._parts or group in self._present:
            key = derive_key(preview(key), "from", preview(str(self._steps[first_member].key)))
        self._parts[group].append(key)
        return {self._steps[group].spelling("key"): key}

    def _fields(self, number: int) -> Fields:
        """Waiting for a group is waiting for all of its parts."""
        step = self._steps[number]
        edges = [
            Edge(key, edge.allow_failure)
            for edge in step.edges
            for key in self._parts.get(self._numbers.get(preview(edge.key), -1), [edge.key])
        ]
        if edges == step.edges:
            return dict(step.fields)
        return {**step.fields, "depends_on": [edge.as_field() for edge in edges]}

    def _number(self, step: Step) -> int:
        return self._numbers[preview(str(step.key))]

    def _unit(self, number: int) -> int:
        group = self._group_of.get(number, number)
        return group if group in self._whole else number

    def _size(self, numbers: Iterable[int]) -> int:
        return sum(copies(self._steps[number].fields) for number in numbers)


def _last_first(needs: Mapping[int, set[int]]) -> Iterator[int]:
    """From the highest number to the lowest, but each one after all that it needs."""
    done: set[int] = set()
    stack = sorted(needs)
    while stack:
        if stack[-1] in done:
            stack.pop()
        elif waiting := needs[stack[-1]] - done:
            stack += sorted(waiting)
        else:
            done.add(stack[-1])
            yield stack.pop()
