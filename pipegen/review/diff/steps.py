"""Two versions of a pipeline, compared step by step."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pipegen.buildkite.spelling import without_respellings
from pipegen.data import copied, listed, merged, without
from pipegen.lock.differences import ENV_ORDER, changed_fields, env_order
from pipegen.lock.snapshot import (
    TOP_LEVEL,
    Part,
    PartName,
    Snapshot,
    reordered,
    siblings,
    snapshot_of,
)
from pipegen.render.pipeline import RenderedPipeline
from pipegen.review.diff.fields import FieldChange, field_changes
from pipegen.review.diff.grouping import ChangedStep, group_changes
from pipegen.review.diff.model import Edit, EditCase, StepChange, StepPlace
from pipegen.review.diff.renames import renamed_steps
from pipegen.text.secrets import Secrets

_MAIN_FIELDS = ("agents", "timeout_in_minutes", "parallelism", "soft_fail", "skip", "if")
_CONTAINER_FIELDS = ("image", "plugins", "docker", "kubernetes")
_OWN_ENTRIES = (("jobs",), ("setup",))


class StepComparison:
    """Takes one pipeline at a time, and keeps only what has changed in it."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._changes: list[StepChange] = []
        self._steps: dict[StepPlace, ChangedStep] = {}
        self._field_changes: dict[Hashable, FieldChange] = {}
        self.renames: dict[str, dict[PartName, PartName]] = {}
        """For each pipeline, the new name for each old one."""
        self.found_secret_late = False
        """If so, earlier changes may show the secret, and the comparison must be made again."""

    def add(self, name: str, old: RenderedPipeline | None, new: RenderedPipeline | None) -> bool:
        """True if the two differ."""
        before, after = (snapshot_of(p) if p and old is not new else {} for p in (old, new))
        only_before = (p.fields for key, p in before.items() if not _is_same(p, after.get(key)))
        self.learn_secrets([*only_before, new and new.document])
        found = list(self._compare(name, before, after))
        self._changes += found
        return bool(found)

    def learn_secrets(self, values: list[Any]) -> None:
        is_new_secret = self._secrets.learn(values)
        self.found_secret_late |= is_new_secret and bool(self._changes)

    def result(self) -> tuple[StepChange, ...]:
        return group_changes(self._changes, self._steps)

    def _compare(self, pipeline: str, before: Snapshot, after: Snapshot) -> Iterator[StepChange]:
        """A change for each thing that happens to each step."""
        renames = self.renames[pipeline] = renamed_steps(before, after)
        # From here on, the old steps have their new names.
        old = {
            renames.get(name, name): replace(part, group=renames[part.group])
            if part.group in renames
            else part
            for name, part in before.items()
        }
        for name in after | old:
            was, part = old.get(name), after.get(name)
            if was and part:
                yield from self._compare_step(pipeline, was, part)
            elif name != TOP_LEVEL:
                places = self._places(pipeline, name)
                edits = self._edits(places, {}, _main_fields(part)) if part else ()
                yield StepChange("added" if part else "removed", places, edits)
        stayed = (n for n, part in old.items() if n in after and part.group == after[n].group)
        follows = {b: a for members in siblings(after).values() for a, b in pairwise(members)}
        for name in reordered(stayed, after):
            predecessor = self._shown(follows[name]) if name in follows else None
            yield StepChange("moved", self._places(pipeline, name), follows=predecessor)

    def _compare_step(self, pipeline: str, before: Part, after: Part) -> Iterator[StepChange]:
        if _is_same(before, after):
            return
        places = self._places(pipeline, after.name)
        if before.name != after.name:
            yield StepChange("renamed", places, old_name=self._shown(before.name).name)
        if edits := self._edits(places, *_changed_fields(before, after)):
            self._steps[places[0]] = _changed_step(before, after)
            yield StepChange("changed", places, edits)

    def _edits(
        self, places: tuple[StepPlace, ...], before: Mapping[str, Any], after: Mapping[str, Any]
    ) -> tuple[Edit, ...]:
        changes = field_changes(self._secrets.hide(before), self._secrets.hide(after))
        # One edit often reaches thousands of steps, which then share one record of it.
        shared = (self._field_changes.setdefault(change.identity, change) for change in changes)
        return tuple([EditCase(change, places)] for change in shared)

    def _places(self, pipeline: str, name: PartName) -> tuple[StepPlace, ...]:
        return (StepPlace(pipeline, self._shown(name)),)

    def _shown(self, name: PartName) -> PartName:
        """A step without a key is named by its label, which may hold a secret."""
        return PartName(name.role, self._secrets.hide(name.name))


def _is_same(before: Part, after: Part | None) -> bool:
    if after is None or before.name != after.name:
        return False
    is_reused = before.fields is after.fields and before.group == after.group
    return is_reused or before.canonical == after.canonical


def _changed_step(before: Part, after: Part) -> ChangedStep:
    definitions = [
        [layer.values for layer in job.layers.items if layer.location.path[:1] in _OWN_ENTRIES]
        for part in (before, after)
        if (job := part.job and part.job.planned)
    ]
    names = (after.fields.get("key"), after.fields.get("label"), after.name.name)
    return ChangedStep(
        [name for name in names if name and isinstance(name, str)],
        is_planned=bool(definitions),
        is_inherited=before.name == after.name and definitions[:1] == definitions[1:] != [],
    )


def _changed_fields(before: Part, after: Part) -> tuple[dict[str, Any], dict[str, Any]]:
    """The old and new values. The group and the order of `env` count as fields here.

    A key or label that only follows the job's new name is left out.
    """
    names = changed_fields(before.fields, after.fields)
    old, new = ({n: part.fields[n] for n in names if n in part.fields} for part in (before, after))
    was, now = (part.job and part.job.step.kind for part in (before, after))
    if was == now:
        old, new = without_respellings(old, new)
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
    """The fields that a reviewer needs to see of a new step, without what it inherits to run."""
    if part.job is None or part.job.step.kind != "command":
        return without(part.fields, "key", "group")
    fields = {name: part.fields[name] for name in _MAIN_FIELDS if name in part.fields}
    planned = part.job.planned
    commands = planned.spec.commands if planned else part.job.step.get("commands")
    written = {"commands": commands, "sources": planned and planned.spec.sources}
    fields |= {name: listed(value) for name, value in written.items() if value}
    for layer in planned.layers.items if planned else ():
        if layer.location.path[:1] == ("jobs",):
            own = {name: layer.values.get(name) for name in _CONTAINER_FIELDS}
            fields = merged(fields, {name: copied(value) for name, value in own.items() if value})
    return fields
