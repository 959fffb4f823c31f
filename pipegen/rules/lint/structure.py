"""Validate a user's pipeline file, which may already run in production.

`render` applies the schema strictly. Here, only what Buildkite is known to refuse is an error.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from pipegen.buildkite.build_env import BuildEnv
from pipegen.buildkite.interpolation import escape
from pipegen.buildkite.schema import Schema
from pipegen.buildkite.steps import SCHEDULING_FIELDS, Step, walk
from pipegen.buildkite.validate import JobLimits, validate
from pipegen.data import KeyPath, copied, listed
from pipegen.dialects.model import Dialect
from pipegen.findings import Problem
from pipegen.rules.facts.pipeline_files import keys_of, may_be_defined
from pipegen.yaml.scalars import Timestamp, as_text

_NUMBERS = ("timeout_in_minutes", "parallelism", "priority", "concurrency")
_OLD_BOOLEANS = {"yes": True, "on": True, "no": False, "off": False}
# By rule and field. The agent accepts these, and the service is not known to refuse them.
_TOLERATED = {
    ("conflicting-fields", "command"),
    ("bad-value", "parallelism"),
    ("bad-value", "plugins"),
    ("conflicting-fields", "plugins"),
}
# Limits can be raised, and another upload may have the key.
_NEVER_CERTAIN = ("service-limit", "unknown-dependency")


def problems(
    document: dict[str, Any], dialect: Dialect, schema: Schema, keys: Callable[[], Collection[str]]
) -> Iterator[Problem]:
    """`keys` gives those of other files. It is slow, so it is called only for an unknown key."""
    yield from dialect.mistakes()
    uploaded = _as_uploaded(document, dialect)
    outside = _defined_dependencies(document, dialect, keys)
    found = list(validate(uploaded, schema, JobLimits(), outside))
    steps = {step.path: step for step in walk(uploaded)}
    still_wrong = _wrong_after_coercion(uploaded, found, schema)
    for problem in found:
        if problem.rule == "schema" and _is_several_plugins(problem.path, steps):
            continue
        is_tolerated = (
            problem.rule in _NEVER_CERTAIN
            or (problem.rule, *problem.path[-1:]) in _TOLERATED
            or (problem.rule == "schema" and problem.path not in still_wrong)
            or (problem.rule == "schema" and problem.path[-2:-1] == ("agents",))  # a list of maps
            or (problem.rule == "bad-value" and _is_date_in_env(problem.path, steps))
            or (problem.rule == "unknown-field" and _may_be_ignored(problem.path, steps))
        )
        if problem.rule == "schema" and problem.path[-2:-1] == ("agents",):
            problem = problem._replace(message="write agents as one map, or as a list of tag=value")
        if problem.rule == "unknown-dependency":
            problem = problem._replace(message=f"unless another upload has it, {problem.message}")
        yield problem._replace(severity="warning") if is_tolerated else problem


def _as_uploaded(document: dict[str, Any], dialect: Dialect) -> dict[str, Any]:
    """Remove the dialect's private fields, and expand the keys and numbers that are known."""
    uploaded: dict[str, Any] = copied(document)
    env = BuildEnv(document.get("env"))
    for step in list(walk(uploaded)):
        fields: Any = step.fields
        for name in fields.keys() & dialect.facts(step).private_keys:
            del fields[name]
        if step.key == "":
            del fields[step.spelling("key")]  # as the agent does
        for name in (step.spelling("key"), *_NUMBERS):
            written = fields.get(name)
            if (
                isinstance(written, str)
                and "$" in written
                and (text := env.expand_if_known(written))
            ):
                fields[name] = _coerced(text) if name in _NUMBERS else escape(text)
    return uploaded


def _defined_dependencies(
    document: dict[str, Any], dialect: Dialect, keys: Callable[[], Collection[str]]
) -> Collection[str]:
    """The dependencies that some key may satisfy. With one that none does, all keys, for a hint."""
    env, own = BuildEnv(document.get("env")), dict(keys_of(document))
    defined = set(dialect.outside_keys)
    wanted = {edge.key for step in walk(document) for edge in step.edges} - defined
    defined.update(
        k for k in wanted if env.expand(k) in own or may_be_defined(env.expand(k), keys())
    )
    return defined if wanted <= defined else defined.union(keys())


def _wrong_after_coercion(
    document: dict[str, Any], found: list[Problem], schema: Schema
) -> set[KeyPath]:
    """Buildkite reads `label: 1`, `parallelism: "2"` and an empty `env:` as they are meant."""
    if not (paths := {problem.path for problem in found if problem.rule == "schema"}):
        return set()
    coerced = copied(document)
    for *parents, last in filter(None, paths):
        with suppress(LookupError, TypeError):  # an earlier one has removed it
            holder = coerced
            for key in parents:
                holder = holder[key]
            if holder[last] is None and isinstance(holder, dict):
                del holder[last]
            elif parents[-1:] == ["plugins"] and isinstance(holder[last], dict):
                holder[last] = {}  # the agent takes several plugins in one item
            elif parents[-1:] in (["command"], ["commands"]) and _is_lines(holder[last]):
                holder[last] = ""
            else:
                holder[last] = _coerced(holder[last])
    steps = (step for step in walk(coerced) if step.kind and step.fields)
    left = chain(schema.pipeline_problems(coerced), *map(schema.step_problems, steps))
    return {problem.path for problem in left}


def _is_lines(command: Any) -> bool:
    """An item that is empty, or an alias of another list. The agent passes either on."""
    return all(isinstance(line, str) for line in listed(command))


def _coerced(value: Any) -> Any:
    if isinstance(value, str):
        is_number = re.fullmatch("-?[0-9]{1,18}", value)
        return int(value) if is_number else _OLD_BOOLEANS.get(value.lower(), value)
    return as_text(value) if isinstance(value, int | float) else value


def _is_several_plugins(path: KeyPath, steps: dict[KeyPath, Step]) -> bool:
    """The agent splits such an item of the list. `plugin-option` reports one that is a mistake."""
    step = steps.get(path[:-2]) if path[-2:-1] == ("plugins",) else None
    return step is not None and isinstance(step.fields["plugins"][path[-1]], dict)


def _is_date_in_env(path: KeyPath, steps: dict[KeyPath, Step]) -> bool:
    """It is fatal only in the top-level `env`."""
    step = steps.get(path[:-2]) if path[-2:-1] == ("env",) else None
    return step is not None and isinstance(step.fields["env"][path[-1]], Timestamp)


def _may_be_ignored(path: KeyPath, steps: dict[KeyPath, Step]) -> bool:
    step = steps.get(path[:-1])
    has_no_agent = step is not None and step.kind in ("block", "input", "trigger")
    return (has_no_agent and path[-1] in SCHEDULING_FIELDS) or "soft_fail" in path[:-1]
