"""A YAML text as it is laid out: aliases stay aliases, and comments have an owner."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator
from typing import Literal, NamedTuple

import yaml

from pipegen.data import KeyPath
from pipegen.yaml.location import YamlParser

_COMMENT = re.compile("(?<!\\S)#[^\n\r\x85\u2028\u2029]*")
_EDITOR_DIRECTIVE = "yaml-language-server:"


class Node(NamedTuple):
    kind: Literal["scalar", "alias", "list", "map"]
    start: int
    end: int
    """Just after its last visible character."""
    entries: tuple[Entry, ...] = ()
    is_flow: bool = False
    has_anchor: bool = False
    text: str = ""

    def entry(self, key: str) -> Entry | None:
        return next((entry for entry in self.entries if entry.key == key), None)


class Entry(NamedTuple):
    key: str | int
    start: int
    value: Node


class Comment(NamedTuple):
    path: KeyPath
    """The entry that it stands above or beside. Empty below the last one."""
    text: str


def outline(text: str) -> list[Node]:
    """The documents of a text that is known to parse."""
    parser = YamlParser(text)

    def node() -> Node:
        event = parser.get_event()
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            return Node("alias", start, end)
        has_anchor = event.anchor is not None
        if isinstance(event, yaml.ScalarEvent):
            end = start + len(text[start:end].rstrip(" \t\r\n"))
            return Node("scalar", start, end, has_anchor=has_anchor, text=event.value)
        is_map = isinstance(event, yaml.MappingStartEvent)
        entries: list[Entry] = []
        while not parser.check_event(yaml.MappingEndEvent, yaml.SequenceEndEvent):
            first = node()
            key, value = (first.text, node()) if is_map else (len(entries), first)
            entries.append(Entry(key, first.start, value))
        closer = parser.get_event()
        end = closer.end_mark.index if event.flow_style else entries[-1].value.end
        kind: Literal["list", "map"] = "map" if is_map else "list"
        return Node(kind, start, end, tuple(entries), bool(event.flow_style), has_anchor)

    documents = []
    while event := parser.get_event():
        if isinstance(event, yaml.DocumentStartEvent):
            documents.append(node())
    return documents


def descend(node: Node, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Entry]]:
    """Every entry at any depth, in the order of the text."""
    for entry in node.entries:
        yield (*path, entry.key), entry
        yield from descend(entry.value, (*path, entry.key))


def comments(text: str, documents: list[Node]) -> Iterator[Comment]:
    """Every comment. Its path starts with the number of its document."""
    entries = [found for index, root in enumerate(documents) for found in descend(root, (index,))]
    starts = [entry.start for _, entry in entries]
    scalars = [entry.value for _, entry in entries if entry.value.kind == "scalar"]
    gap_starts = [0, *(scalar.end for scalar in scalars)]
    gap_ends = [*(_content_start(text, s) for s in scalars), len(text)]
    for start, end in zip(gap_starts, gap_ends, strict=True):
        for match in _COMMENT.finditer(text, start, end):
            beside = text[text.rfind("\n", 0, match.start()) + 1 : match.start()].strip(" \t-")
            owner = bisect(starts, match.start()) - bool(beside)
            if _EDITOR_DIRECTIVE not in match[0]:
                yield Comment(entries[owner][0] if owner < len(entries) else (), match[0].rstrip())


def _content_start(text: str, scalar: Node) -> int:
    """A block scalar may have a comment beside its `|` or `>`."""
    is_block = text.startswith(("|", ">"), scalar.start)
    return max(scalar.start, text.find("\n", scalar.start)) if is_block else scalar.start
