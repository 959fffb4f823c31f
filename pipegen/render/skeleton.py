"""A template's output: YAML with slots where its values go.

Like the parameters of a SQL query, values are bound after parsing. So no label or command can
change the structure, whatever it holds and wherever the template prints it. Steps with the same
fields also give the same text, which is then parsed only once.
"""

from __future__ import annotations

import re
import string
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pipegen.data import without
from pipegen.text.source import Source
from pipegen.yaml.reader import MERGE, MapItem, YamlReader
from pipegen.yaml.scalars import as_text

# A slot is written in "noncharacters", which Unicode keeps for a program's internal use. Even its
# number is, so that no filter on ordinary text can change it.
SLOT_START, _SLOT_END = "\ufdd0\ufdd1", "\ufdd2"
_DIGITS = "".join(map(chr, range(0xFDE0, 0xFDEA)))
SLOT = re.compile(f"{SLOT_START}([{_DIGITS}]+){_SLOT_END}")
_ENCODE, _DECODE = str.maketrans(string.digits, _DIGITS), str.maketrans(_DIGITS, string.digits)


class SlotError(ValueError):
    """A value that does not fit where the template put it. `near` is text from that line."""

    def __init__(self, message: str, near: str = "", index: int | None = None) -> None:
        super().__init__(message)
        self.near = near
        self.index = index
        """Which of the slots in `near` it is about."""


class _Slot(NamedTuple):
    """A scalar that is only one unquoted slot. Its value keeps its type."""

    number: int


class _Text(NamedTuple):
    """A scalar with slots inside its text."""

    text: str
    only_slot: int | None
    """The slot's number, if there is no other text."""

    @classmethod
    def of(cls, text: str) -> _Text:
        whole = SLOT.fullmatch(text)
        return cls(text, slot_number(whole) if whole else None)


class _Map(NamedTuple):
    """A map in which a key is a slot, is `<<`, or is written twice. Other maps are dicts."""

    entries: list[tuple[Any, Any]]


def slot(number: int) -> str:
    return f"{SLOT_START}{str(number).translate(_ENCODE)}{_SLOT_END}"


def slot_number(match: re.Match[str]) -> int:
    return int(match[1].translate(_DECODE))


def bind(text: str, values: Sequence[Any]) -> Any:
    """The data that `text` describes. A key written twice adds up: maps merge and lists join."""
    return _fill(_parse(text), values)


def bind_text(text: str, values: Sequence[Any]) -> str:
    def word(match: re.Match[str]) -> str:
        if (number := slot_number(match)) >= len(values):
            return match[0]
        if (value := values[number]) is None or isinstance(value, (dict, list)):
            what = "a value that is none" if value is None else "a list or a map"
            message = f'{what} is printed inside the text "{SLOT.sub("{{ ... }}", text)}"'
            raise SlotError(message, text, len(SLOT.findall(text, 0, match.start())))
        return as_text(value)

    return SLOT.sub(word, text)


class _SkeletonReader(YamlReader):
    def plain(self, text: str) -> Any:
        if whole := SLOT.fullmatch(text):
            return _Slot(slot_number(whole))
        return _Text.of(text) if SLOT_START in text else super().plain(text)

    def quoted(self, event: Any) -> Any:
        return _Text.of(event.value) if SLOT_START in event.value else event.value

    def key(self, value: Any, offset: int) -> Any:
        if isinstance(value, _Slot):
            return _Text.of(slot(value.number))
        if isinstance(value, _Text):
            return value
        return super().key({} if isinstance(value, _Map) else value, offset)

    def mapping(self, entries: list[MapItem]) -> Any:
        pairs = [(key, value) for key, value, _ in entries]
        is_plain = len({key for key, _ in pairs if type(key) is str}) == len(pairs)
        return dict(pairs) if is_plain else _Map(pairs)


@lru_cache(maxsize=1024)
def _parse(text: str) -> Any:
    reader = _SkeletonReader(Source("", text))
    documents = reader.documents()
    if len(documents) > 1:
        reader.refuse(text.rfind("\n---") + 1, "a second YAML document")
    return documents[0] if documents else None


def _fill(node: Any, values: Sequence[Any]) -> Any:
    kind = type(node)
    if kind is _Slot:
        return values[node.number]
    if kind is dict:
        return {k: item if type(item) is str else _fill(item, values) for k, item in node.items()}
    if kind is _Map:
        return _fill_map(node, values)
    if kind is list:
        return [_fill(item, values) for item in node]
    if kind is not _Text:
        return node
    number = node.only_slot
    if number is not None and number < len(values) and type(values[number]) is str:
        return values[number]
    return bind_text(node.text, values)


def _fill_map(node: _Map, values: Sequence[Any]) -> dict[str, Any]:
    own: dict[str, Any] = {}
    inherited: dict[str, Any] = {}
    for key, item in node.entries:
        value = item if type(item) is str else _fill(item, values)
        if key is MERGE:
            for holder in value if isinstance(value, list) else [value]:
                if not isinstance(holder, dict):
                    raise SlotError("<< takes a map or a list of maps", "<<")
                inherited = holder | inherited
            continue
        name = key if type(key) is str else _fill(key, values)
        own[name] = _added(own[name], value) if name in own else value
    return own | without(inherited, *own) if inherited else own


def _added(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return first | {key: _added(first.get(key), value) for key, value in second.items()}
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    return second
