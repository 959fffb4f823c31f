"""YAML as the agent reads it, within pipegen's limits."""

from __future__ import annotations

import re
from typing import Any, NoReturn

import yaml

from pipegen import limits
from pipegen.findings import PipegenError
from pipegen.text.source import Source, over_limit
from pipegen.yaml.layout import YamlParser
from pipegen.yaml.scalars import as_text, typed

MERGE = object()
"""Stands for an unquoted `<<` key."""

MapItem = tuple[Any, Any, int]
"""A key, its value, and the key's offset in the text."""

_STANDARD_TAG = "tag:yaml.org,2002:"
_TAGGED_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "int": (int,),
    "float": (float, int),
    "null": (type(None),),
}
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
_ODD_SPACE = re.compile(r"^[ -]*(?:[\w.-]+:)?[\xa0\u3000]", re.MULTILINE)
_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"
_CHARACTERS_PER_VALUE = 64
_SYNTAX_HINTS = {
    "mapping values are not allowed": 'check the indentation, and quote text that holds ": "',
    "cannot start any token": "quote text that starts with @, % or `",
    "alphabetic or numeric character": "quote text that starts with * or &",
    "did not find expected ',' or": "inside [ ] and { }, quote text that holds brackets or ${{ }}",
    "did not find expected key": "check the indentation and the quotes",
}


def read_documents(source: Source) -> list[Any]:
    return YamlReader(source).documents()


class YamlReader:
    """Builds plain data from parser events. Subclasses give scalars and maps other meanings."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.repeats: list[tuple[str, int, int]] = []
        """Each repeated key, with its offset and the line of its first use."""
        self._next = YamlParser(source.text).get_event
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._written = 0
        self._size = 0
        self._deepest = 0

    def documents(self) -> list[Any]:
        documents = []
        try:
            while event := self._next():
                if isinstance(event, yaml.DocumentStartEvent):
                    documents.append(self._node(self._next(), 0))
        except yaml.YAMLError as error:
            self._refuse_syntax(error)
        return documents

    def plain(self, text: str) -> Any:
        return typed(text)

    def quoted(self, event: Any) -> Any:
        if event.style == '"' and "/" in event.value:
            start = event.start_mark.index
            for escape in _ESCAPE.finditer(self.source.text, start, event.end_mark.index):
                if escape[1] == "/":
                    self.refuse(escape.start(), r"the agent does not know the escape \/; write /")
        return event.value

    def tagged(self, event: Any) -> Any:
        kind = event.tag.removeprefix(_STANDARD_TAG)
        if kind not in _TAGGED_TYPES:
            return event.value
        if type(value := typed(event.value)) not in _TAGGED_TYPES[kind]:
            self.refuse(event.start_mark.index, f'"{event.value}" is not a !!{kind}')
        return value

    def key(self, value: Any, offset: int) -> Any:
        if value is None or isinstance(value, dict | list):
            self.refuse(offset, "a key must be text; quote text that starts with { or [")
        return f"{value:e}" if isinstance(value, float) else as_text(value)

    def mapping(self, entries: list[MapItem]) -> Any:
        """The last of a repeated key wins. `<<` only fills gaps, earlier sources first."""
        result: dict[str, Any] = {}
        offsets: dict[str, int] = {}
        for key, value, offset in entries:
            if key is not MERGE:
                result[key] = value
                if offsets.setdefault(key, offset) != offset:
                    self.repeats.append((key, offset, self.source.position(offsets[key])[0]))
                continue
            for holder in value if isinstance(value, list) else [value]:
                if not isinstance(holder, dict):
                    self.refuse(offset, "<< takes a map or a list of maps")
                for name, item in holder.items():
                    result.setdefault(name, item)
        return result

    def refuse(self, offset: int, message: str, rule: str = "yaml-syntax") -> NoReturn:
        finding = self.source.finding(*self.source.position(offset), rule, message)
        raise PipegenError([finding]) from None

    def _node(self, event: Any, depth: int) -> Any:
        kind = type(event)
        self._written += 1
        if self._written > limits.YAML_WRITTEN_VALUES:
            raise over_limit(self.source.name, f"{limits.YAML_WRITTEN_VALUES:,} keys and values")
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is not None:
            return self._anchored(event, depth)
        self._size += 1
        if kind is yaml.ScalarEvent:
            self._size += len(event.value) // _CHARACTERS_PER_VALUE
            if event.tag is not None:
                return self.tagged(event)
            return self.quoted(event) if event.style else self.plain(event.value)
        self._check_limits(event, depth)
        if kind is yaml.MappingStartEvent:
            return self.mapping(self._entries(depth + 1))
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._node(event, depth + 1))
        return items

    def _entries(self, depth: int) -> list[MapItem]:
        entries = []
        while type(event := self._next()) is not yaml.MappingEndEvent:
            offset = event.start_mark.index
            key = self._node(event, depth)
            if type(key) is not str:
                key = self.key(key, offset)
            elif key == "<<" and not getattr(event, "style", None):
                key = MERGE
            entries.append((key, self._node(self._next(), depth), offset))
        return entries

    def _anchored(self, event: Any, depth: int) -> Any:
        """Read a value, and note its size and height. Each alias counts them again."""
        name, event.anchor = event.anchor, None
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._node(event, depth)
        self._anchors[name] = (value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            message = f'no anchor "{event.anchor}" is complete here; quote text that starts with *'
            self.refuse(event.start_mark.index, message)
        value, size, height = self._anchors[event.anchor]
        self._size += size
        self._check_limits(event, depth + height)
        return value

    def _check_limits(self, event: Any, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth >= limits.NESTING:
            self.refuse(event.start_mark.index, _TOO_DEEP, "input-limit")
        if self._size > limits.YAML_VALUES:
            message = f"over the limit of {limits.YAML_VALUES:,} values, with aliases expanded"
            self.refuse(event.start_mark.index, message, "input-limit")

    def _refuse_syntax(self, error: yaml.YAMLError) -> NoReturn:
        if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
            control = _UNPRINTABLE.search(self.source.text)
            message = "a control character; write it as an escape inside double quotes"
            self.refuse(control.start() if control else 0, message)
        offset, problem = error.problem_mark.index, str(error.problem)
        line = self.source.lines[self.source.position(offset)[0] - 1]
        if "\t" in line[: len(line) - len(line.lstrip())]:
            self.refuse(offset, "a tab in the indentation; YAML needs spaces")
        if space := _ODD_SPACE.search(self.source.text, 0, offset + 1):
            self.refuse(space.end() - 1, "a no-break space where YAML needs a plain one")
        if line.startswith("```"):
            self.refuse(offset, "a Markdown code fence; remove this line")
        if "nesting depth" in problem:
            self.refuse(offset, _TOO_DEEP, "input-limit")
        if "end of stream" in problem and error.context_mark:
            self.refuse(error.context_mark.index, "this quote is never closed")
        hint = next((f"; {tip}" for sign, tip in _SYNTAX_HINTS.items() if sign in problem), "")
        self.refuse(offset, f"not valid YAML: {problem}{hint}")
