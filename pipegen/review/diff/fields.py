"""How two versions of a step differ, field by field."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from os.path import commonprefix
from typing import Any

from pipegen.buildkite.emit import to_yaml
from pipegen.lock.differences import ABSENT, differences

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
    def replacements(self) -> tuple[tuple[str, str], ...]:
        """Each piece of old text with the text that replaces it.

        `mi300-1` to `mi325-1` has the same replacements as `mi300-8` to `mi325-8`.
        """
        old, new = (
            _TOKEN.findall("\n".join(line[2:] for line in self.lines if line[0] == sign))
            for sign in "-+"
        )
        start = len(commonprefix([old, new]))  # noqa: RUF071
        end = len(commonprefix([old[start:][::-1], new[start:][::-1]]))  # noqa: RUF071
        old, new = old[start : len(old) - end], new[start : len(new) - end]
        if max(len(old), len(new)) > _MOST_TOKENS_ALIGNED:
            return (("".join(old), "".join(new)),)
        edits = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        return tuple(
            ("".join(old[a:b]), "".join(new[c:d])) for tag, a, b, c, d in edits if tag != "equal"
        )


def field_changes(before: Any, after: Any, within: str = "") -> Iterator[FieldChange]:
    """The differences, split further into what a reviewer would call one field."""
    for path, old, new in differences(before, after, (within,) if within else ()):
        field = ".".join(map(str, path))
        # A map that comes or goes is shown key by key: a first variable reads like a later one.
        if old is ABSENT and new and isinstance(new, dict):
            yield from field_changes({}, new, field)
        elif new is ABSENT and old and isinstance(old, dict):
            yield from field_changes(old, {}, field)
        elif (old_items := _by_name(old)) and (new_items := _by_name(new)):
            yield from _item_changes(old_items, new_items, field)
        else:
            yield FieldChange(field, old, new)


def _item_changes(
    before: dict[str, Any], after: dict[str, Any], within: str
) -> Iterator[FieldChange]:
    if [name for name in before if name in after] != [name for name in after if name in before]:
        yield FieldChange(f"{within} (order)", list(before), list(after))
    for name in before | after:
        field, old, new = f"{within}[{name}]", before.get(name, ABSENT), after.get(name, ABSENT)
        if old is ABSENT or new is ABSENT:
            yield FieldChange(field, old, new)
        elif within == "plugins" and len(old) == len(new) == 1:
            # Compare the two references, then the two sets of options.
            for one, other in zip(*old.items(), *new.items(), strict=True):
                yield from field_changes(one, other, field)
        else:
            yield from field_changes(old, new, field)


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
