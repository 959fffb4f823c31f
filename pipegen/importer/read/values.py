"""Turn a step's fields into those of a catalogue's job, so that the render gives them back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pipegen.buildkite.schema import Schema
from pipegen.buildkite.spelling import NULL_SAYS_SOMETHING, SYNONYMS, after_upload
from pipegen.buildkite.steps import SCHEDULING_FIELDS, Kind, Step
from pipegen.catalog.buildkite_fields import CommonFields, StepFields
from pipegen.catalog.expressions import literal
from pipegen.catalog.layered import EVALUATED
from pipegen.catalog.model import Model
from pipegen.catalog.policy import SCHEMA_WAIVER
from pipegen.catalog.validation import validate_leniently
from pipegen.data import copied, without
from pipegen.findings import Problem
from pipegen.lock.differences import canonical
from pipegen.plan.kinds import FIELDS_OF_KIND

_WAIVER_REASON = "as in the imported pipeline"
_FLAGS = ("allow_dependency_failure", "cancel_on_build_failing", "continue_on_failure", "async")
# The catalogue turns numbers and flags in these into text.
TEXT_FIELDS = ("wait", "block", "input", "trigger", "prompt")
_RETYPED = ("matrix", "if", "fields", *TEXT_FIELDS)
# For these, empty means the same as absent. The render adds a key anyway.
_SAME_WHEN_EMPTY = frozenset(
    {"label", "key", "commands", "env", "agents", "plugins", "artifact_paths", "steps"}
    | {"soft_fail", "skip", "allow_dependency_failure", "continue_on_failure"}
)


def catalogue_values(kind: Kind, fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
    """The fields that a job or group needs to render as `fields`, and what the models refuse."""
    if kind == "group":
        rest = {name: value for name, value in fields.items() if name not in ("group", "label")}
        values, faults = typed(CommonFields, {"label": fields.get("group"), **rest})
        unmodelled = {"label": fields["label"]} if "label" in fields else {}
    else:
        modelled = FIELDS_OF_KIND[kind].intersection(StepFields.spellings())
        values, faults = typed(StepFields, {k: v for k, v in fields.items() if k in modelled})
        unmodelled = {name: value for name, value in fields.items() if name not in modelled}
        if kind in ("command", "trigger"):
            values.setdefault("label", None)
        elif kind != "wait" and fields.get(kind, "") is None:
            unmodelled[kind] = None  # without this, the render would show the job's name
    if any(map(needs_interpolation, [values.get("label") or "", *values.get("commands", ())])):
        values["interpolate"] = True
    return values | ({"passthrough": unmodelled} if unmodelled else {}), faults


def typed(model: type[Model], fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
    """`fields` with the types that the model gives them, in the same order."""
    result, faults = validate_leniently(model, fields, EVALUATED)
    given = result.given() if result else {}
    if given.get("depends_on"):
        given["depends_on"] = [dependency.edge.as_field() for dependency in given["depends_on"]]
    return {name: copied(given[name]) for name in fields if name in given}, faults


def needs_interpolation(text: str) -> bool:
    return "$" in text and after_upload(text) != (text,)


def without_expressions(value: Any) -> Any:
    """Escape each `${{`, so that the catalogue reads it as text."""
    if isinstance(value, dict):
        return {literal(key): without_expressions(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_expressions(item) for item in value]
    return literal(value) if isinstance(value, str) else value


def stray_fields(kind: Kind, fields: Mapping[str, Any]) -> list[str]:
    """Fields that a step of this kind cannot use. Buildkite is not known to refuse them."""
    can_stray = SCHEDULING_FIELDS if kind in ("block", "input", "trigger") else ()
    return [name for name in fields if name in can_stray and name not in FIELDS_OF_KIND[kind]]


def with_passthrough(
    kind: Kind, written: Mapping[str, Any], values: Mapping[str, Any], schema: Schema
) -> dict[str, Any]:
    """Move to `passthrough` each value that the catalogue would not render as it is `written`."""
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
    if kind == "group":  # a group cannot waive the schema
        kept = {k: v for k, v in kept.items() if _is_valid(kind, {k: v}, schema)}
        replaced = list(kept)
    passthrough |= kept
    result = without(values, *replaced) | ({"passthrough": passthrough} if passthrough else {})
    is_valid = kind == "group" or _is_valid(kind, passthrough, schema)
    return result if is_valid else result | {"waive": {SCHEMA_WAIVER: _WAIVER_REASON}}


def has_work(values: Mapping[str, Any]) -> bool:
    return bool("".join(values.get("commands", ())).strip() or values.get("plugins"))


def _would_change(kind: Kind, name: str, written: Any, value: Any) -> bool:
    if written in (None, [], {}):
        field = SYNONYMS.get(name, name)
        # Only a command step goes through a template, which leaves out what is empty.
        is_dropped = written is None or kind == "command"
        return is_dropped and field not in _SAME_WHEN_EMPTY | NULL_SAYS_SOMETHING
    may_change = name in _RETYPED or name in _FLAGS
    return may_change and value is not None and canonical(written) != canonical(value)


def _is_valid(kind: Kind, fields: Mapping[str, Any], schema: Schema) -> bool:
    problems = schema.step_problems(Step((), kind, fields)) if fields else ()
    return not any(problem.path for problem in problems)
