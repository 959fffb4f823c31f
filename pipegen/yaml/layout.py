"""Where each value of a YAML text is, for the line of a finding and the edits of `import`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import yaml

from pipegen.data import KeyPath

YamlParser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class YamlNode(NamedTuple):
    kind: Literal["scalar", "alias", "list", "map"]
    start: int
    end: int
    """Just after its last visible character."""
    text: str = ""
    children: Sequence[Child] = ()
    """The entries in the order of the text."""
    by_key: Mapping[str | int, Child] = {}
    """The entries after merging `<<` and following aliases."""
    is_flow: bool = False
    has_anchor: bool = False


class Child(NamedTuple):
    """An entry of a map, or an item of a list."""

    key: str | int
    start: int
    value: YamlNode


@lru_cache(maxsize=256)
def layout(text: str) -> list[YamlNode]:
    """The documents of a text that is known to parse."""
    parser = YamlParser(text)
    anchors: dict[str, YamlNode] = {}

    def node() -> YamlNode:
        event = parser.get_event()
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.AliasEvent):
            return YamlNode("alias", start, end, str(event.anchor))
        if isinstance(event, yaml.ScalarEvent):
            result = YamlNode(
                "scalar", start, start + len(text[start:end].rstrip(" \t\r\n")), event.value
            )
        else:
            result = collection(start, isinstance(event, yaml.MappingStartEvent), event.flow_style)
        if event.anchor:
            result = anchors[event.anchor] = result._replace(has_anchor=True)
        return result

    def followed(found: YamlNode) -> YamlNode:
        return anchors.get(found.text, found) if found.kind == "alias" else found

    def collection(start: int, is_map: bool, is_flow: bool) -> YamlNode:
        children: list[Child] = []
        by_key: dict[str | int, Child] = {}
        while not parser.check_event(yaml.MappingEndEvent, yaml.SequenceEndEvent):
            first = node()
            key, value = (followed(first).text, node()) if is_map else (len(children), first)
            children.append(Child(key, first.start, value))
            value = followed(value)
            if key != "<<":
                by_key[key] = Child(key, first.start if is_map else value.start, value)
                continue
            for merged in (
                [c.value for c in value.by_key.values()] if value.kind == "list" else [value]
            ):
                by_key = {**merged.by_key, **by_key}
        closer = parser.get_event()
        end = closer.end_mark.index if is_flow else children[-1].value.end
        return YamlNode(
            "map" if is_map else "list", start, end, "", children, by_key, bool(is_flow)
        )

    events = iter(parser.get_event, None)
    return [node() for event in events if isinstance(event, yaml.DocumentStartEvent)]


def descend(node: YamlNode, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Child]]:
    """Every child at any depth, in the order of the text."""
    for child in node.children:
        yield (*path, child.key), child
        yield from descend(child.value, (*path, child.key))
