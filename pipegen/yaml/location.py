"""Checks name a path of keys. Only a check that fails pays for turning it into a position."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import yaml

from pipegen.data import KeyPath
from pipegen.findings import Finding, Problem, Severity
from pipegen.source import Source

YamlParser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Location(NamedTuple):
    """A value in a YAML file. A path that leads nowhere stands for as much of it as exists."""

    source: Source
    path: KeyPath = ()
    document: int = 0

    def at(self, *keys: str | int) -> Location:
        return Location(self.source, self.path + keys, self.document)

    def exists(self) -> bool:
        return self._find()[2]

    def position(self, *, on_key: bool = False, containing: str = "") -> tuple[int, int]:
        """The line and column. `containing` narrows them to some text inside the value."""
        key, value, _ = self._find()
        if containing and (offset := self.source.text.find(containing, value.start, value.end)) > 0:
            return self.source.position(offset)
        node = key if key and (on_key or value.children or value.start == value.end) else value
        return self.source.position(node.start)

    def finding(
        self,
        rule: str,
        message: str,
        severity: Severity = "error",
        *,
        on_key: bool = False,
        containing: str = "",
    ) -> Finding:
        position = self.position(on_key=on_key, containing=containing)
        return self.source.finding(*position, rule, message, severity)

    def report(self, problem: Problem) -> Finding:
        """The problem as a finding at this place."""
        return self.finding(
            problem.rule,
            problem.message,
            problem.severity,
            on_key=problem.rule == "unknown-field",
            containing=problem.containing,
        )

    def __str__(self) -> str:
        return f"{self.source.name}:{self.position(on_key=True)[0]}"

    def _find(self) -> tuple[_Node | None, _Node, bool]:
        documents = _outline(self.source)
        key, value = None, documents[self.document] if documents else _Node(0, 0, {})
        for step in self.path:
            if step not in value.children:
                return key, value, False
            key, value = value.children[step]
        return key, value, True


class _Node(NamedTuple):
    start: int
    end: int
    children: dict[str | int, tuple[_Node | None, _Node]]
    text: str = ""


@lru_cache(maxsize=256)
def _outline(source: Source) -> list[_Node]:
    """Where everything in a file is. The file has been read before, so it is known to parse."""
    parser = YamlParser(source.text)
    anchors: dict[str, _Node] = {}

    def node() -> _Node:
        event = parser.get_event()
        if isinstance(event, yaml.AliasEvent):
            return anchors[str(event.anchor)]
        start, children = event.start_mark.index, {}
        if isinstance(event, yaml.ScalarEvent):
            result = _Node(start, event.end_mark.index, {}, event.value)  # type: ignore[union-attr]
        else:
            children = entries() if isinstance(event, yaml.MappingStartEvent) else items()
            result = _Node(start, parser.get_event().end_mark.index, children)
        if event.anchor:
            anchors[event.anchor] = result
        return result

    def items() -> dict[str | int, tuple[_Node | None, _Node]]:
        children: dict[str | int, tuple[_Node | None, _Node]] = {}
        while not parser.check_event(yaml.SequenceEndEvent):
            children[len(children)] = (None, node())
        return children

    def entries() -> dict[str | int, tuple[_Node | None, _Node]]:
        children: dict[str | int, tuple[_Node | None, _Node]] = {}
        while not parser.check_event(yaml.MappingEndEvent):
            key, value = node(), node()
            if key.text != "<<":
                children[key.text] = (key, value)
                continue
            is_list = 0 in value.children
            for holder in [item for _, item in value.children.values()] if is_list else [value]:
                children = holder.children | children
        return children

    documents = []
    while event := parser.get_event():
        if isinstance(event, yaml.DocumentStartEvent):
            documents.append(node())
    return documents
