"""A diagram as a Mermaid flowchart, in which labels stay text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pipegen.data import grouped
from pipegen.findings import printable
from pipegen.review.report.diagram import Box, Diagram
from pipegen.review.report.wording import TIMES, caption

# Mermaid's defaults, which GitHub keeps. Over either limit, Mermaid draws only an error.
_MOST_EDGES = 500
_MOST_CHARACTERS = 50_000

# Even in quotes Mermaid reads HTML, Markdown, icons, formulae and "direction TB", so all but
# plain words is written as character codes.
_UNSAFE = re.compile(rf"[^\w ,/{TIMES}-]|_|^-|(?<=direction) ")


def flowchart(diagram: Diagram) -> list[str] | None:
    """If the graph is too large, each group becomes one node. None if it is still too large."""
    for lines in (list(_whole(diagram)), list(_folded(diagram))):
        edges = sum(" --> " in line for line in lines)
        if edges <= _MOST_EDGES and len("\n".join(lines).encode()) < _MOST_CHARACTERS:
            return lines
    return None


def _whole(diagram: Diagram) -> Iterator[str]:
    yield "flowchart LR"
    edges: list[tuple[int, int]] = []
    for top, members in _members(diagram).items():
        shared = diagram.shared_needs(members or [top])
        edges += [(need, top) for need in shared]
        if not members:
            yield f"  {_node(top, diagram.nodes[top])}"
            continue
        yield f"  subgraph n{top}[{_quoted(diagram.nodes[top].label)}]"
        for member in members:
            yield f"    {_node(member, diagram.nodes[member])}"
            edges += [(need, member) for need in diagram.nodes[member].needs if need not in shared]
        yield "  end"
    yield from (f"  n{source} --> n{target}" for source, target in edges)
    yield from _critical_path_style(list(diagram.critical_path.steps))


def _folded(diagram: Diagram) -> Iterator[str]:
    yield "flowchart LR"
    tops = [place if node.group is None else node.group for place, node in enumerate(diagram.nodes)]
    for top, members in _members(diagram).items():
        node = diagram.nodes[top]
        summary = _quoted(f"{node.label}, {len(members)} steps")
        yield f"  n{top}[[{summary}]]" if members else f"  {_node(top, node)}"
    edges = {
        (tops[need], top)
        for top, node in zip(tops, diagram.nodes, strict=True)
        for need in node.needs
    }
    yield from (
        f"  n{source} --> n{target}" for source, target in sorted(edges) if source != target
    )
    yield from _critical_path_style(sorted({tops[step] for step in diagram.critical_path.steps}))


def _members(diagram: Diagram) -> dict[int, list[int]]:
    """Each node at the top level, with its members if it is a group."""
    members = grouped(range(len(diagram.nodes)), lambda place: diagram.nodes[place].group)
    return {top: members.get(top, []) for top in members.get(None, ())}


def _node(place: int, node: Box) -> str:
    label = _quoted(caption(node))
    return f"n{place}[{label}]" if node.kind == "command" else f"n{place}([{label}])"


def _critical_path_style(places: list[int]) -> Iterator[str]:
    if places:
        yield "  classDef critical stroke:#d9480f,stroke-width:3px"
        yield f"  class {','.join(f'n{place}' for place in places)} critical"


def _quoted(label: str) -> str:
    escaped = _UNSAFE.sub(lambda match: f"#{ord(match[0])};", printable(label))
    return f'"{escaped.strip() or "#32;"}"'
