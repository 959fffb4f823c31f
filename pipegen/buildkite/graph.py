"""Which steps wait for which, by `depends_on`, by group, and by standing behind a barrier."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter

from pipegen import limits
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.keys import key_fault
from pipegen.buildkite.steps import Step
from pipegen.data import KeyPath
from pipegen.findings import Problem, suggest

BARRIERS = ("wait", "block")


def prerequisites(steps: Sequence[Step]) -> dict[KeyPath, list[KeyPath]]:
    """For each step's path, the steps that must end before it can. A group ends with its members.

    A step that has `depends_on`, even an empty one, does not stand behind earlier barriers.
    """
    by_key = {preview(step.key): step.path for step in reversed(steps) if step.key is not None}
    needs: dict[KeyPath, list[KeyPath]] = {}
    group_starts_after: dict[KeyPath, list[KeyPath]] = {}
    barriers: dict[KeyPath, list[KeyPath]] = {}
    earlier: dict[KeyPath, list[KeyPath]] = {}
    for step in steps:
        scope = step.group.path if step.group else ()
        if "depends_on" in step.fields:
            targets = (by_key.get(preview(edge.key)) for edge in step.edges)
            before = [target for target in targets if target is not None]
        else:
            before = list((earlier if step.kind in BARRIERS else barriers).get(scope, ()))
        if step.group:
            before += group_starts_after[scope]
            needs[scope].append(step.path)
        if step.kind == "group":
            group_starts_after[step.path] = list(before)
        needs[step.path] = before
        if step.kind in BARRIERS and "depends_on" not in step.fields:
            earlier[scope], barriers[scope] = [], []  # waiting for it is waiting for all of those
        earlier.setdefault(scope, []).append(step.path)
        if step.kind in BARRIERS:
            barriers.setdefault(scope, []).append(step.path)
    return needs


def key_problems(steps: Sequence[Step]) -> Iterator[Problem]:
    owners: dict[str, Step] = {}
    for step in steps:
        if step.key is None:
            continue
        key, path = preview(step.key), (*step.path, step.spelling("key"))
        if step.key and not key:
            continue  # `${KEY:-}` is whatever the upload makes it
        if fault := key_fault(key):
            yield Problem(path, "bad-key", f'the key "{step.key}" {fault}')
        if (owner := owners.setdefault(key, step)) is not step:
            message = f'the key "{key}" is already taken by "{owner.title}"; keys are build-wide'
            yield Problem(path, "duplicate-key", message)


def dependency_problems(steps: Sequence[Step], external: Collection[str]) -> Iterator[Problem]:
    known = {preview(step.key) for step in steps if step.key is not None}
    known.update(map(preview, external))
    hints: dict[str, str] = {}
    for step in steps:
        for index, edge in enumerate(step.edges):
            if preview(edge.key) not in known:
                if edge.key not in hints and len(hints) < limits.HINTS:
                    hints[edge.key] = suggest(edge.key, sorted(known))
                message = f'no step has the key "{edge.key}"{hints.get(edge.key, "")}'
                yield Problem((*step.path, "depends_on", index), "unknown-dependency", message)
    try:
        TopologicalSorter(prerequisites(steps)).prepare()
    except CycleError as error:
        by_path = {step.path: step for step in steps}
        cycle = [by_path[path] for path in reversed(error.args[1])]
        culprit = next((step for step in cycle if step.edges), cycle[0])
        chain = " -> ".join(step.key or step.title for step in cycle)
        message = f"these steps wait for each other: {chain}"
        yield Problem((*culprit.path, "depends_on"), "dependency-cycle", message)
