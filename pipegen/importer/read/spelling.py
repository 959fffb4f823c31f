"""Buildkite's many spellings of a step into one, and that one into the catalogue's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pipegen.buildkite.interpolation import InterpolationError, Part, parse
from pipegen.buildkite.steps import ALIASES, Kind, kind_of
from pipegen.catalog.buildkite_fields import CommonFields, StepFields
from pipegen.catalog.expressions import literal
from pipegen.catalog.layered import EVALUATED
from pipegen.catalog.model import Model
from pipegen.catalog.validation import validate_leniently
from pipegen.data import copied, listed
from pipegen.findings import Problem
from pipegen.plan.kinds import FIELDS_OF_KIND
from pipegen.yaml.scalars import as_text

SYNONYMS = {**ALIASES, "waiter": "wait", "manual": "block"}
_TEXT_KINDS = ("wait", "block", "input")  # the field that names the kind holds its label
FALSE_BY_DEFAULT = ("soft_fail", "allow_dependency_failure", "skip", "continue_on_failure")
NULL_SAYS_SOMETHING = frozenset({"depends_on", "group", *_TEXT_KINDS})


def respell(kind: Kind | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Of two spellings of a field the main one counts, as it does for the agent."""
    result: dict[str, Any] = {}
    for spelling, value in fields.items():
        name = SYNONYMS.get(spelling, spelling)
        is_said = value is not None or name in NULL_SAYS_SOMETHING
        if is_said and (name == spelling or name not in result):
            result[name] = _RESPELL.get(name, copied)(value)
    if kind in _TEXT_KINDS and "type" not in result:
        result.setdefault(str(kind), None)
    if kind == "command" and kind_of(result) is None:
        result["commands"] = []
    return result


def catalogue_values(kind: Kind, fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
    """What a job or group has to say for its step to come out with `fields`."""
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
            unmodelled[kind] = None  # or it would show the job's name
    if any(map(needs_interpolation, [values.get("label") or "", *values.get("commands", ())])):
        values["interpolate"] = True
    return values | ({"passthrough": unmodelled} if unmodelled else {}), faults


def typed(model: type[Model], fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
    """`fields` as the catalogue will read them, in their own order."""
    result, faults = validate_leniently(model, fields, EVALUATED)
    given = result.given() if result else {}
    if given.get("depends_on"):
        given["depends_on"] = [dependency.edge.as_field() for dependency in given["depends_on"]]
    return {name: copied(given[name]) for name in fields if name in given}, faults


def after_upload(text: str) -> tuple[Part, ...]:
    """The literal text and the variables that upload sees, however they were escaped."""
    try:
        parsed = parse(text)
    except InterpolationError:
        return (text,)
    parts: list[Part] = []
    for part in parsed:
        if isinstance(part, str) and parts and isinstance(parts[-1], str):
            parts[-1] += part
        else:
            parts.append(part)
    return tuple(parts)


def needs_interpolation(text: str) -> bool:
    return "$" in text and after_upload(text) != (text,)


def without_expressions(value: Any) -> Any:
    """`value`, so written that the catalogue takes a `${{` in it for text."""
    if isinstance(value, dict):
        return {literal(key): without_expressions(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_expressions(item) for item in value]
    return literal(value) if isinstance(value, str) else value


def _text(value: Any) -> Any:
    """Maps and lists are left for validation to refuse."""
    return value if isinstance(value, (dict, list)) else as_text(value)


def _text_map(value: Any) -> Any:
    return {name: _text(item) for name, item in value.items()} if isinstance(value, dict) else value


def _agents(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(tag, str) and "=" in tag for tag in value):
        return dict(tag.split("=", 1) for tag in value)
    return _text_map(value)


def _plugins(value: Any) -> list[Any]:
    """One plugin an item. The agent takes several in one map."""
    plugins: list[Any] = []
    for item in listed(copied(value)):
        # Text beside a plugin's name is an option that has lost its indentation.
        is_several = isinstance(item, dict) and all(
            isinstance(v, dict | None) for v in item.values()
        )
        plugins += [{name: item[name]} for name in item] if is_several else [item]
    return plugins


def _as_text_where(applies: Callable[[str, Any], bool], value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _as_text_where(applies, item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_as_text_where(applies, item, key) for item in value]
    return as_text(value) if applies(key, value) else value


_RESPELL: dict[str, Callable[[Any], Any]] = {
    "if": _text,
    "fields": partial(_as_text_where, lambda key, _: key in ("label", "value", "default", "hint")),
    "label": _text,
    "key": _text,
    "commands": lambda value: [_text(line) for line in listed(value)],
    "depends_on": lambda value: [] if value == "" else copied(value),
    "env": _text_map,
    "agents": _agents,
    "plugins": _plugins,
    # The agent has made `3.0` the number 3 by the time that it reaches a job.
    "matrix": partial(_as_text_where, lambda _, value: isinstance(value, float)),
}
