"""Give every step a key and explicit dependencies, so that the order of uploads is free."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from pipegen.buildkite.graph import BARRIERS, Graph
from pipegen.buildkite.keys import derive_key
from pipegen.buildkite.steps import Step, kind_of, walk
from pipegen.data import KeyPath, without

Fields = dict[str, Any]


def with_keys(document: Mapping[str, Any], prefix: str) -> Fields:
    """Only a template can leave a step without a key. Such a step gets `PREFIX-step-N`."""
    taken = {step.key for step in walk(document)}
    numbered = (derive_key(prefix, "step", str(number)) for number in count(1))
    spare = ({"key": key} for key in numbered if key not in taken)
    return _rewritten(document, lambda s: _opened(s) | (next(spare) if s.key is None else {}))


def with_barriers_named(document: Mapping[str, Any]) -> Fields:
    """For a document with keys. A `wait` or `block` then holds up only the steps that name it."""
    steps = list(walk(document))
    graph = Graph.of_steps(steps)
    with_barriers = {step.path[:-1] for step in steps if step.kind in BARRIERS}

    def named(step: Step) -> Fields:
        if "depends_on" in step.fields or step.path[:-1] not in with_barriers:
            return dict(step.fields)
        edges = [link.edge.as_field() for link in graph.links(step.path)]
        # The flag did nothing without `depends_on`. Now it would run past a failed barrier.
        return without(step.fields, "allow_dependency_failure") | {"depends_on": edges}

    return _rewritten(document, named)


def _rewritten(document: Mapping[str, Any], rewrite: Callable[[Step], Fields]) -> Fields:
    members: dict[KeyPath, list[Fields]] = {(): []}
    for step in walk(document):
        fields = rewrite(step)
        if step.kind == "group":
            fields["steps"] = members[step.path] = []
        members[step.group.path if step.group else ()].append(fields)
    return {**document, "steps": members[()]}


def _opened(step: Step) -> Fields:
    """`- wait` and `- wait: {...}` as a plain map, which has room for a key."""
    if kind_of(step.fields) == step.kind:
        return dict(step.fields)
    return {"type": step.kind, **step.fields}
