"""Two sides, compared step by step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from pipegen.data import listed, without
from pipegen.differences import ENV_ORDER, env_order
from pipegen.render.pipeline import Pipeline
from pipegen.review.diff.fields import field_changes
from pipegen.review.diff.gather import gather
from pipegen.review.diff.model import Case, Change, Diff, Edit, PipelineChange, Place, Size
from pipegen.review.diff.renames import find_renames
from pipegen.review.diff.sides import Side
from pipegen.review.snapshot import (
    TOP_LEVEL,
    Part,
    PartName,
    Snapshot,
    reordered,
    siblings,
    snapshot_of,
)
from pipegen.secrets import Secrets

_MAIN_FIELDS = ("agents", "timeout_in_minutes", "parallelism", "soft_fail", "skip", "if")


def compare(base: Side, head: Side) -> Diff:
    before, after = (
        {name: snapshot_of(pipeline) for name, pipeline in side.pipelines.items()}
        for side in (base, head)
    )
    comparer = _Comparer([*before.values(), *after.values()])
    pipelines, changes = [], []
    for name in after | before:
        found = list(comparer.changes(name, before.get(name, {}), after.get(name, {})))
        old, new = _size(base.pipelines.get(name)), _size(head.pipelines.get(name))
        if found or old != new:
            pipelines.append(PipelineChange(name, old, new))
            changes += found
    return Diff(base.title, head.title, tuple(pipelines), gather(changes, comparer.versions))


class _Comparer:
    def __init__(self, snapshots: Iterable[Snapshot]) -> None:
        self._snapshots = snapshots
        self.versions: dict[Place, tuple[Part, Part]] = {}

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets(
            (part.fields for parts in self._snapshots for part in parts.values()), "[hidden {}]"
        )

    def changes(self, pipeline: str, before: Snapshot, after: Snapshot) -> Iterator[Change]:
        """A change for each thing that happens to each step."""
        renames = find_renames(before, after)
        # From here on, the old steps go by their new names.
        old = {
            renames.get(name, name): replace(part, group=renames[part.group])
            if part.group in renames
            else part
            for name, part in before.items()
        }
        for name in after | old:
            was, part = old.get(name), after.get(name)
            if was and part:
                yield from self._changes(pipeline, was, part)
            elif name != TOP_LEVEL:
                places = self._places(pipeline, name)
                edits = self._edits(places, {}, _main_fields(part)) if part else ()
                yield Change("added" if part else "removed", places, edits)
        stayed = (n for n, part in old.items() if n in after and part.group == after[n].group)
        follows = {b: a for members in siblings(after).values() for a, b in pairwise(members)}
        for name in reordered(stayed, after):
            predecessor = self._shown(follows[name]) if name in follows else None
            yield Change("moved", self._places(pipeline, name), follows=predecessor)

    def _changes(self, pipeline: str, before: Part, after: Part) -> Iterator[Change]:
        if before.name == after.name and before.canonical == after.canonical:
            return
        places = self._places(pipeline, after.name)
        if before.name != after.name:
            yield Change("renamed", places, old_name=self._shown(before.name).name)
        if edits := self._edits(places, *_compared(before, after)):
            self.versions[places[0]] = before, after
            yield Change("changed", places, edits)

    def _edits(
        self, places: tuple[Place, ...], before: Mapping[str, Any], after: Mapping[str, Any]
    ) -> tuple[Edit, ...]:
        changes = field_changes(self._secrets.hide(before), self._secrets.hide(after))
        return tuple([Case(change, places)] for change in changes)

    def _places(self, pipeline: str, name: PartName) -> tuple[Place, ...]:
        return (Place(pipeline, self._shown(name)),)

    def _shown(self, name: PartName) -> PartName:
        """A step without a key goes by its label, which may hold anything."""
        return PartName(name.role, self._secrets.hide(name.name))


def _compared(before: Part, after: Part) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields to compare: with the group and the order of `env`, without a mere renaming."""
    old, new = dict(before.fields), dict(after.fields)
    if before.group != after.group:
        for fields, part in ((old, before), (new, after)):
            fields.update({"(group)": part.group.name} if part.group else {})
    if before.name != after.name:
        for field in ("key", "label", "group"):
            if _is_renaming(old.get(field), new.get(field), before.name.name, after.name.name):
                del old[field], new[field]
    if after.name == TOP_LEVEL:
        for order in env_order(before.fields, after.fields):
            old[ENV_ORDER], new[ENV_ORDER] = order.before, order.after
    return old, new


def _is_renaming(before: object, after: object, old_name: str, new_name: str) -> bool:
    if not isinstance(before, str) or not isinstance(after, str):
        return False
    ends_in_name = before.lower().endswith(old_name.lower())
    return ends_in_name and (before[: -len(old_name)] + new_name).lower() == after.lower()


def _main_fields(part: Part) -> dict[str, Any]:
    """The fields that a reviewer needs to see of a new step, without those of its runner."""
    if part.job is None or part.job.step.kind != "command":
        return without(part.fields, "key", "group")
    fields = {name: part.fields[name] for name in _MAIN_FIELDS if name in part.fields}
    planned = part.job.planned
    commands = planned.spec.commands if planned else part.job.step.get("commands")
    return fields | ({"commands": listed(commands)} if commands else {})


def _size(pipeline: Pipeline | None) -> Size | None:
    if pipeline is None:
        return None
    return Size(pipeline.job_count, pipeline.gpu_minutes if pipeline.plan else None)
