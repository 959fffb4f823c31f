"""Spellings that the catalogue would tidy, kept so that the render is the source to the letter."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pipegen.buildkite.schema import Schema
from pipegen.buildkite.spelling import NULL_SAYS_SOMETHING, SYNONYMS
from pipegen.buildkite.steps import SCHEDULING_FIELDS, Kind, Step
from pipegen.catalog.policy import SCHEMA_WAIVER
from pipegen.data import copied, without
from pipegen.lock.differences import canonical
from pipegen.plan.kinds import FIELDS_OF_KIND

_REASON = "as in the imported pipeline"
_FLAGS = ("allow_dependency_failure", "cancel_on_build_failing", "continue_on_failure", "async")
# The catalogue makes text of the numbers and flags in these.
TEXT_FIELDS = ("wait", "block", "input", "trigger", "prompt")
_RETYPED = ("matrix", "if", "fields", *TEXT_FIELDS)
# Empty, these are the same as absent by anyone's reading. A key is there in any case.
_VOID_WHEN_EMPTY = frozenset(
    {"label", "key", "commands", "env", "agents", "plugins", "artifact_paths", "steps"}
    | {"soft_fail", "skip", "allow_dependency_failure", "continue_on_failure"}
)


def stray_fields(kind: Kind, fields: Mapping[str, Any]) -> list[str]:
    """Fields that a step of this kind cannot use, and that do no known harm."""
    can_stray = SCHEDULING_FIELDS if kind in ("block", "input", "trigger") else ()
    return [name for name in fields if name in can_stray and name not in FIELDS_OF_KIND[kind]]


def with_spellings(
    kind: Kind, written: Mapping[str, Any], values: Mapping[str, Any], schema: Schema
) -> dict[str, Any]:
    """`values`, with `passthrough` for what they would not give back as it is `written`."""
    kept = {
        name: copied(value)
        for name, value in written.items()
        if _would_change(kind, name, value, values.get(name))
    }
    replaced = list(kept)
    passthrough = dict(values.get("passthrough", {}))
    if kind == "block" and "manual" in written and "block" not in written:
        kept["manual"] = values.get("block")
        replaced.append("block")
        passthrough.pop("block", None)
    if kind == "command" and not has_work(values):
        kept["command"] = "\n".join(values.get("commands", ()))
        replaced.append("commands")
    if kind == "group":  # it has no waivers
        kept = {k: v for k, v in kept.items() if _is_valid(kind, {k: v}, schema)}
        replaced = list(kept)
    passthrough |= kept
    result = without(values, *replaced) | ({"passthrough": passthrough} if passthrough else {})
    is_valid = kind == "group" or _is_valid(kind, passthrough, schema)
    return result if is_valid else result | {"waive": {SCHEMA_WAIVER: _REASON}}


def has_work(values: Mapping[str, Any]) -> bool:
    return bool("".join(values.get("commands", ())).strip() or values.get("plugins"))


def _would_change(kind: Kind, name: str, written: Any, value: Any) -> bool:
    if written in (None, [], {}):
        field = SYNONYMS.get(name, name)
        # Only a command step goes through a template, which leaves out what is empty.
        is_dropped = written is None or kind == "command"
        return is_dropped and field not in _VOID_WHEN_EMPTY | NULL_SAYS_SOMETHING
    may_change = name in _RETYPED or name in _FLAGS
    return may_change and value is not None and canonical(written) != canonical(value)


def _is_valid(kind: Kind, fields: Mapping[str, Any], schema: Schema) -> bool:
    problems = schema.step_problems(Step((), kind, fields)) if fields else ()
    return not any(problem.path for problem in problems)
