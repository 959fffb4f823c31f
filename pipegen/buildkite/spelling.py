"""Buildkite reads many spellings of a step alike. These functions bring them to one."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pipegen.buildkite.interpolation import InterpolationError, Part, parse
from pipegen.buildkite.steps import ALIASES, Kind, edges, kind_of
from pipegen.data import copied, listed, without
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


def meaning(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The result of `respell`, without defaults and in a form that `are_alike` can compare."""
    joined = {**without(fields, "steps"), "commands": "\n".join(fields.get("commands", ()))}
    result = {
        name: value
        for name, value in joined.items()
        if value not in (None, [], {}, "") and not (value is False and name in FALSE_BY_DEFAULT)
    }
    if "depends_on" in fields:
        result["depends_on"] = [e.as_field() for e in sorted(set(edges(fields["depends_on"])))]
    if "artifact_paths" in result:
        result["artifact_paths"] = listed(result["artifact_paths"])
    return result | ({"kind of step": kind} if (kind := kind_of(fields)) else {})


def are_alike(old: Any, new: Any, field: str | int) -> bool:
    """Whether Buildkite reads two values alike. They are from the `meaning` of a step's `field`."""
    if isinstance(old, str) and isinstance(new, str):
        return after_upload(old) == after_upload(new)
    # Buildkite reads "2" as 2 in its own fields, but a plugin gets its options as they are.
    is_scalar = not isinstance(old, dict | list) and not isinstance(new, dict | list)
    return is_scalar and field != "plugins" and as_text(old).lower() == as_text(new)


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
