"""How two versions of a step differ, field by field."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

from pipegen.buildkite.emit import to_yaml

ABSENT = object()
"""The value of a field that a step does not have, which is not the same as null."""

_COMMAND_FIELDS = ("command", "commands")
_CONTEXT_LINES = 2
_TOKEN = re.compile(r"[^\W_]+|.", re.DOTALL)
_MOST_TOKENS_ALIGNED = 200


@dataclass(frozen=True, eq=False)
class FieldChange:
    field: str
    """A dotted path, such as `plugins.docker.image`."""
    before: Any
    after: Any

    @cached_property
    def identity(self) -> tuple[str, str, str]:
        return self.field, _spelling(self.before), _spelling(self.after)

    @property
    def is_commands(self) -> bool:
        return self.field in _COMMAND_FIELDS

    @property
    def is_multiline(self) -> bool:
        return self.is_commands or any(
            isinstance(value, dict | list) or (isinstance(value, str) and "\n" in value)
            for value in (self.before, self.after)
        )

    @cached_property
    def lines(self) -> list[str]:
        """A unified diff: each line starts with "-", "+" or a space."""
        old, new = _lines(self.before), _lines(self.after)
        if old == new:  # such as one command of two lines that became two commands
            return [
                f"{sign} {text}" for sign, text in zip("-+", self.identity[1:], strict=True) if text
            ]
        lines: list[str] = []
        for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
            lines += ["  ..."] if lines else []
            for tag, old_start, old_end, new_start, new_end in hunk:
                sign = " " if tag == "equal" else "-"
                lines += [f"{sign} {line}" for line in old[old_start:old_end]]
                if tag != "equal":
                    lines += [f"+ {line}" for line in new[new_start:new_end]]
        return lines

    @cached_property
    def essence(self) -> tuple[tuple[str, str], ...]:
        """What gives way to what, without the text around it.

        It is the same wherever one edit lands, as in `mi300-1` to `mi325-1` and `mi300-8` to
        `mi325-8`.
        """
        old, new = (
            _TOKEN.findall("\n".join(line[2:] for line in self.lines if line[0] == sign))
            for sign in "-+"
        )
        start = _shared_length(old, new)
        end = _shared_length(old[start:][::-1], new[start:][::-1])
        old, new = old[start : len(old) - end], new[start : len(new) - end]
        if max(len(old), len(new)) > _MOST_TOKENS_ALIGNED:
            return (("".join(old), "".join(new)),)
        edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return tuple(
            ("".join(old[a:b]), "".join(new[c:d])) for tag, a, b, c, d in edits if tag != "equal"
        )


def field_changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[FieldChange]:
    return list(_entries("", before, after))


def _entries(
    prefix: str, before: Mapping[str, Any], after: Mapping[str, Any]
) -> Iterator[FieldChange]:
    for name in {**before, **after}:
        yield from _compare(prefix + name, before.get(name, ABSENT), after.get(name, ABSENT))


def _compare(field: str, before: Any, after: Any) -> Iterator[FieldChange]:
    if type(before) is str and before == after:
        return
    # A map that comes or goes is its entries, so a first variable reads like any later one.
    old, new = {} if before is ABSENT else before, {} if after is ABSENT else after
    if isinstance(old, dict) and isinstance(new, dict) and (old or new):
        yield from _entries(f"{field}.", old, new)
    elif _spelling(before) == _spelling(after):
        return
    elif (old_items := _by_name(before)) and (new_items := _by_name(after)):
        shared_order = [name for name in old_items if name in new_items]
        if shared_order != [name for name in new_items if name in old_items]:
            yield FieldChange(f"{field} (order)", list(old_items), list(new_items))
        for name in old_items | new_items:
            yield from _items(
                f"{field}[{name}]", old_items.get(name, ABSENT), new_items.get(name, ABSENT)
            )
    else:
        yield FieldChange(field, before, after)


def _items(field: str, before: Any, after: Any) -> Iterator[FieldChange]:
    if before is ABSENT or after is ABSENT:
        yield FieldChange(field, before, after)
    elif field.startswith("plugins[") and field.count("[") == 1 and len(before) == len(after) == 1:
        [(old_reference, old_options)], [(new_reference, new_options)] = (
            before.items(),
            after.items(),
        )
        yield from _compare(field, old_reference, new_reference)
        yield from _compare(field, old_options, new_options)
    else:
        yield from _compare(field, before, after)


def _by_name(value: Any) -> dict[str, Any] | None:
    """A list whose items each have a name of their own, as plugins and containers do."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return None
    named = {
        item["name"]
        if isinstance(item.get("name"), str)
        else next(iter(item)).partition("#")[0]: item
        for item in value
        if len(item) == 1 or isinstance(item.get("name"), str)
    }
    return named if len(named) == len(value) else None


def _spelling(value: Any) -> str:
    """For comparing, since Python takes `1`, `1.0` and `true` for equal."""
    return "" if value is ABSENT else json.dumps(value, sort_keys=True, ensure_ascii=False)


def _lines(value: Any) -> list[str]:
    if value is ABSENT:
        return []
    if isinstance(value, str):
        return value.removesuffix("\n").split("\n")
    if value and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [line for item in value for line in _lines(item)]
    if value and isinstance(value, dict | list):
        return [line[2:] for line in to_yaml({"value": value}).split("\n")[1:-1]]
    return [_spelling(value)]


def _shared_length(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
