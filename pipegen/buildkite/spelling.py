"""Normalise the many ways to write a step that mean the same to Buildkite."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import repeat
from typing import Any

from pipegen.buildkite.interpolation import InterpolationError, Part, parse
from pipegen.buildkite.steps import ALIASES, Kind, edges, kind_of
from pipegen.data import copied, grouped, listed, without
from pipegen.yaml.scalars import as_text

SYNONYMS = {**ALIASES, "waiter": "wait", "manual": "block"}
_TEXT_KINDS = ("wait", "block", "input")  # the field that names the kind holds its label
_TITLE_FIELDS = (*_TEXT_KINDS, "group")
_SHOWN_BY_MEANING = (*_TITLE_FIELDS, "env", "agents")
_LONG_PLUGIN_NAME = re.compile(r"^github\.com/([^/]+/[^/#]+)-buildkite-plugin(?=#|$)")
_KIND = "kind of step"
FALSE_BY_DEFAULT = ("soft_fail", "allow_dependency_failure", "skip", "continue_on_failure")
NULL_SAYS_SOMETHING = frozenset({"depends_on", "group", *_TEXT_KINDS})


def respell(kind: Kind | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Give each field its main name. If a step has an alias too, the main name wins."""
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
    result = {}
    for name, written in without(fields, "steps", "type").items():
        value = _MEANING[name](written) if name in _MEANING else written
        is_default = name in FALSE_BY_DEFAULT and as_text(value) == "false"
        # An empty `depends_on` is not the default: the step no longer waits for a `wait`.
        if name == "depends_on" or not (is_default or value in (None, [], {}, "")):
            result[name] = value
    kind = kind_of(fields)
    if kind in _TITLE_FIELDS and kind not in result and "label" in result:
        result[kind] = result.pop("label")
    return result | ({_KIND: kind} if kind else {})


def are_alike(old: Any, new: Any, field: str | int) -> bool:
    """Whether two values of `field` mean the same to Buildkite. Both come from `meaning`."""
    if isinstance(old, str) and isinstance(new, str):
        return old == new or after_upload(old) == after_upload(new)
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(are_alike(old[k], new[k], field) for k in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(are_alike, old, new, repeat(field)))
    if isinstance(old, dict | list) or isinstance(new, dict | list):
        return False
    # Buildkite reads "2" as 2 in its own fields, but a plugin gets its options as they are.
    if field == "plugins":
        return type(old) is type(new) and old == new
    return as_text(old).lower() == as_text(new).lower()


def without_respellings(
    before: Mapping[str, Any], after: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Two versions of some fields of a step, without those that Buildkite reads alike.

    A field stays as it is written, unless the two versions spell it in different ways.
    """
    meanings = [without(meaning(respell(None, side)), _KIND) for side in (before, after)]
    old, new = meanings
    spellings = grouped({**before, **after}, lambda name: SYNONYMS.get(name, name))
    kept: tuple[dict[str, Any], dict[str, Any]] = {}, {}
    for name in spellings | old | new:
        if (name in old) == (name in new) and are_alike(old.get(name), new.get(name), name):
            continue
        written = spellings.get(name, [])
        types = {type(side[each]) for side in (before, after) for each in written if each in side}
        is_spelt_alike = len(written) == len(types) == 1 and name not in _SHOWN_BY_MEANING
        field, sides = (written[0], [before, after]) if is_spelt_alike else (name, meanings)
        for fields, side in zip(kept, sides, strict=True):
            fields.update({field: side[field]} if field in side else {})
    return kept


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


def _split(separator: str | None, value: Any) -> Any:
    """A list, from a list or from one text with separators."""
    if isinstance(value, dict):
        return value
    parts = (part.strip() for item in listed(value) for part in as_text(item).split(separator))
    return [part for part in parts if part]


def _plugin_meanings(plugins: list[Any]) -> list[Any]:
    """With the short form of each name, and None for no options."""

    def short(reference: str) -> str:
        return _LONG_PLUGIN_NAME.sub(r"\1", reference).removeprefix("buildkite-plugins/")

    return [
        {short(name): options or None for name, options in plugin.items()}
        if isinstance(plugin, dict)
        else {short(as_text(plugin)): None}
        for plugin in plugins
    ]


def _retry_meaning(retry: Any) -> Any:
    if not isinstance(retry, dict):
        return retry
    retry = dict(retry)
    if isinstance(retry.get("automatic"), dict | list):
        retry["automatic"] = [
            {**rule, "exit_status": listed(rule.get("exit_status", "*"))}
            if isinstance(rule, dict)
            else rule
            for rule in listed(retry["automatic"])
        ]
    if isinstance(retry.get("manual"), bool):
        retry["manual"] = {"allowed": retry["manual"]}
    return retry


_MEANING: dict[str, Callable[[Any], Any]] = {
    "commands": lambda lines: "\n".join(map(as_text, lines)).strip("\n"),
    "depends_on": lambda value: [e.as_field() for e in sorted(set(edges(value)), key=repr)],
    "artifact_paths": partial(_split, ";"),
    "branches": partial(_split, None),
    "cache": lambda value: [value] if isinstance(value, str) else value,
    "if_changed": lambda value: [value] if isinstance(value, str) else value,
    "matrix": lambda value: {"setup": value} if value and isinstance(value, list) else value,
    "plugins": _plugin_meanings,
    "retry": _retry_meaning,
    "soft_fail": lambda value: True if value == [{"exit_status": "*"}] else value,
}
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
