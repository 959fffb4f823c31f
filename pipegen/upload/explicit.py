"""A pipeline that means the same in any order: every step has a key and names what it waits for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any

from pipegen.buildkite.graph import BARRIERS
from pipegen.buildkite.keys import derive_key
from pipegen.buildkite.steps import Edge, Step, kind_of, walk
from pipegen.data import KeyPath

Fields = dict[str, Any]


def with_keys(document: Mapping[str, Any], prefix: str) -> Fields:
    """Only a template can leave a step without a key. Such a step gets `PREFIX-step-N`."""
    steps = list(walk(document))
    taken = {step.key for step in steps}
    numbered = (derive_key(prefix, "step", str(number)) for number in count(1))
    spare = (key for key in numbered if key not in taken)
    members: dict[KeyPath, list[Fields]] = {(): []}
    for step in steps:
        fields = _opened(step)
        if step.key is None:
            fields["key"] = next(spare)
        if step.kind == "group":
            fields["steps"] = members[step.path] = []
        members[step.group.path if step.group else ()].append(fields)
    return {**document, "steps": members[()]}


def with_barriers_named(document: Mapping[str, Any]) -> Fields:
    """For a document with keys. A `wait` or `block` then holds up only the steps that name it."""
    steps = [step for step in walk(document) if step.group is None]
    if not any(step.kind in BARRIERS for step in steps):
        entries: Iterable[Fields] = (dict(step.fields) for step in steps)
    else:
        entries = _naming_barriers(steps)
    return {
        **document,
        "steps": [
            with_barriers_named(entry) if step.kind == "group" else entry
            for step, entry in zip(steps, entries, strict=True)
        ],
    }


def _naming_barriers(steps: Iterable[Step]) -> Iterator[Fields]:
    earlier: list[str] = []
    barriers: list[str] = []
    for step in steps:
        fields = dict(step.fields)
        if "depends_on" not in fields:
            tolerant = fields.get("continue_on_failure") in (True, "true")
            keys = earlier if step.kind in BARRIERS else barriers
            fields["depends_on"] = [Edge(key, tolerant).as_field() for key in keys]
            # It had no edges to apply to, and must not open the barrier now.
            fields.pop("allow_dependency_failure", None)
        yield fields
        earlier.append(str(step.key))
        if step.kind in BARRIERS:
            barriers.append(str(step.key))


def _opened(step: Step) -> Fields:
    """`- wait` and `- wait: {...}` as a plain map, which has room for a key."""
    if kind_of(step.fields) == step.kind:
        return dict(step.fields)
    return {"type": step.kind, **step.fields}
