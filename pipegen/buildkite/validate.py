"""Whether Buildkite would take a pipeline: its schema, and the rules that the schema lacks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from graphlib import CycleError
from typing import Any, NamedTuple

from pipegen.buildkite import steps
from pipegen.buildkite.graph import Graph
from pipegen.buildkite.interpolation import InterpolationError, parse, preview
from pipegen.buildkite.keys import key_fault
from pipegen.buildkite.schema import Schema
from pipegen.buildkite.steps import Step
from pipegen.data import KeyPath, listed, strings_with
from pipegen.findings import Problem, suggest
from pipegen.limits import HINTS
from pipegen.yaml.scalars import Timestamp

_MATRIX_LIMITS = {
    "dimensions": 6,
    "values in a dimension": 25,
    "bytes in a name or value": 128,
    "adjustments": 12,
    "jobs": 50,
}
_LONGEST_CONCURRENCY_GROUP = 200


class JobLimits(NamedTuple):
    """Buildkite's defaults. An organization can have them raised."""

    per_upload: int = 500
    per_build: int = 4000


def validate(
    document: Any, schema: Schema, limits: JobLimits, external_keys: Collection[str] = ()
) -> Iterator[Problem]:
    """Every problem of `document`, a map with `steps` or a bare list of steps."""
    all_steps = list(steps.walk(document))
    if isinstance(document, dict):
        yield from schema.pipeline_problems(document)
        yield from _env_problems(document.get("env"), ("env",))
    for step in all_steps:
        if step.kind is None:
            yield no_kind(step)
        elif step.fields:
            yield from schema.step_problems(step)
            for check in _STEP_CHECKS:
                yield from check(step)
    yield from _key_problems(all_steps)
    yield from _dependency_problems(all_steps, external_keys)
    yield from _interpolation_problems(document)
    yield from _size_problems(sum(steps.copies(step.fields) for step in all_steps), limits)


def no_kind(step: Step) -> Problem:
    message = "this step does nothing: give it commands, plugins, wait, block, input or trigger"
    return Problem(step.path, "empty-step", message)


def _group(step: Step) -> Iterator[Problem]:
    if step.kind == "group" and step.group:
        yield Problem(step.path, "nested-group", "Buildkite refuses a group inside a group")
    if step.kind == "group" and not step.fields.get("steps"):
        yield Problem(step.path, "empty-group", "Buildkite refuses a group with no steps")


def _combinations(step: Step) -> Iterator[Problem]:
    # A null is the usual way to switch off a field that came with `<<`.
    get = step.fields.get
    for one, other in (("if", "branches"), ("matrix", "parallelism"), ("commands", "command")):
        if get(one) is not None and get(other) is not None:
            message = f"a step cannot have both {one} and {other}"
            yield Problem((*step.path, other), "conflicting-fields", message)
    for one, other in (("concurrency", "concurrency_group"), ("concurrency_group", "concurrency")):
        if get(one) is not None and get(other) is None:
            yield Problem((*step.path, one), "missing-field", f"{one} needs {other}")


def _ranges(step: Step) -> Iterator[Problem]:
    for field in ("parallelism", "concurrency"):
        if isinstance(count := step.fields.get(field), int) and count < 1:
            yield Problem((*step.path, field), "bad-value", f"{field} must be at least 1")
    group = step.fields.get("concurrency_group")
    if isinstance(group, str) and len(preview(group)) > _LONGEST_CONCURRENCY_GROUP:
        message = f"concurrency_group is over the limit of {_LONGEST_CONCURRENCY_GROUP} characters"
        yield Problem((*step.path, "concurrency_group"), "service-limit", message)


def _exit_statuses(step: Step) -> Iterator[Problem]:
    if (retry := step.fields.get("retry")) == {}:
        yield Problem((*step.path, "retry"), "missing-field", "retry needs automatic or manual")
    automatic = retry.get("automatic") if isinstance(retry, dict) else None
    soft_fail = step.fields.get("soft_fail")
    for path, rules in ((("retry", "automatic"), automatic), (("soft_fail",), soft_fail)):
        for index, rule in enumerate(listed(rules)):
            if not isinstance(rule, dict):
                continue
            at: KeyPath = (*step.path, *path, index)
            for name in rule.keys() - {"exit_status"} if rules is soft_fail else ():
                message = f'unknown field "{name}"{suggest(name, ["exit_status"])}'
                yield Problem((*at, name), "unknown-field", message)
            for status in listed(rule.get("exit_status")):
                if isinstance(status, int) and status > 255:
                    message = f"exit status {status} cannot happen outside Windows; 255 is the most"
                    yield Problem((*at, "exit_status"), "bad-value", message, "warning")


def _matrix(step: Step) -> Iterator[Problem]:
    if not (matrix := step.fields.get("matrix")):
        return
    path = (*step.path, "matrix")
    dimensions = steps.matrix_dimensions(matrix)
    adjustments = list(steps.matrix_adjustments(matrix))
    texts = [text for name, values in dimensions.items() for text in (name, *values)]
    sizes = (
        len(dimensions),
        max(map(len, dimensions.values()), default=0),
        max((len(text.encode()) for text in texts), default=0),
        len(adjustments),
        steps.copies(step.fields),
    )
    for (what, limit), size in zip(_MATRIX_LIMITS.items(), sizes, strict=True):
        if size > limit:
            yield Problem(
                path, "service-limit", f"the matrix has {size} {what}; the limit is {limit}"
            )
    if not all(dimensions.values()) and not adjustments:
        yield Problem(path, "bad-value", "a dimension of the matrix has no values")
    for index, (cell, _) in enumerate(adjustments):
        if not cell or not cell.keys() <= dimensions.keys():
            message = "an adjustment must give values for dimensions of the matrix"
            message += suggest(
                min(cell.keys() - dimensions.keys(), default=""), filter(None, dimensions)
            )
            yield Problem((*path, "adjustments", index, "with"), "bad-value", message)


def _step_env(step: Step) -> Iterator[Problem]:
    return _env_problems(step.fields.get("env"), (*step.path, "env"))


def _env_problems(env: Any, path: KeyPath) -> Iterator[Problem]:
    for name, value in env.items() if isinstance(env, dict) else ():
        if isinstance(value, (dict, list, Timestamp)) or (type(value) is int and value >= 2**63):
            yield Problem((*path, name), "bad-value", f"env.{name} must be text; quote it")


def _kubernetes(step: Step) -> Iterator[Problem]:
    names = [name for name, _ in steps.plugins(step.fields) if name.startswith("kubernetes")]
    if names.count("kubernetes") > 1:
        message = "the kubernetes plugin is given twice, and the controller reads only one"
        yield Problem((*step.path, "plugins"), "conflicting-fields", message)
    for name in names:
        if name.startswith("kubernetes#"):
            message = f'the controller ignores "{name}"; name the plugin "kubernetes"'
            yield Problem((*step.path, "plugins"), "bad-value", message, containing=name)


_STEP_CHECKS: tuple[Callable[[Step], Iterator[Problem]], ...] = (
    _group,
    _combinations,
    _ranges,
    _exit_statuses,
    _matrix,
    _step_env,
    _kubernetes,
)


def _interpolation_problems(document: Any) -> Iterator[Problem]:
    for path, text in strings_with("${", document):
        try:
            parse(text)
        except InterpolationError as error:
            if path[:1] != ("secrets",):
                message = f"{error}; write $$ for a $ that upload should leave alone"
                yield Problem(path, "bad-interpolation", message, containing=error.fragment)


def _size_problems(size: int, limits: JobLimits) -> Iterator[Problem]:
    counted = f"{size} jobs, counting shards, matrix cells and groups"
    if size > limits.per_build:
        yield Problem(("steps",), "service-limit", f"{counted}; a build takes {limits.per_build}")
    elif size > limits.per_upload:
        message = f"{counted}; one upload takes {limits.per_upload}, and `pipegen upload` splits it"
        yield Problem(("steps",), "upload-size", message, "warning")


def _key_problems(steps: Sequence[Step]) -> Iterator[Problem]:
    owners: dict[str, Step] = {}
    for step in steps:
        if step.key is None:
            continue
        key, path = preview(step.key), (*step.path, step.spelling("key"))
        if step.key and not key:
            continue  # a key such as `${KEY:-}` is known only at upload
        if fault := key_fault(key):
            yield Problem(path, "bad-key", f'the key "{step.key}" {fault}')
        if (owner := owners.setdefault(key, step)) is not step:
            message = f'the key "{key}" is already taken by "{owner.title}"; keys are build-wide'
            yield Problem(path, "duplicate-key", message)


def _dependency_problems(steps: Sequence[Step], external: Collection[str]) -> Iterator[Problem]:
    known = {preview(step.key) for step in steps if step.key is not None}
    known.update(map(preview, external))
    hints: dict[str, str] = {}
    is_earlier: dict[str, bool] = {}
    points_forward = False
    for step in steps:
        for index, edge in enumerate(step.edges):
            points_forward |= not is_earlier.get(preview(edge.key))
            if preview(edge.key) not in known:
                if edge.key not in hints and len(hints) < HINTS:
                    hints[edge.key] = suggest(edge.key, sorted(known))
                message = f'no step has the key "{edge.key}"{hints.get(edge.key, "")}'
                yield Problem((*step.path, "depends_on", index), "unknown-dependency", message)
        if step.key is not None:
            # A group ends after its members, so an edge to one may point forward.
            is_earlier.setdefault(preview(step.key), step.kind != "group")
    if points_forward:  # every cycle has such an edge
        yield from _cycle_problems(steps)


def _cycle_problems(steps: Sequence[Step]) -> Iterator[Problem]:
    try:
        Graph.of_steps(steps).order()
    except CycleError as error:
        by_path = {step.path: step for step in steps}
        cycle = [by_path[path] for path in reversed(error.args[1])]
        culprit = next((step for step in cycle if step.edges), cycle[0])
        chain = " -> ".join(step.key or step.title for step in cycle)
        message = f"these steps wait for each other: {chain}"
        yield Problem((*culprit.path, "depends_on"), "dependency-cycle", message)
