"""A graph as a Mermaid flowchart, in which labels stay text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pipegen.findings import printable
from pipegen.review.report.graph import Graph, Node
from pipegen.review.report.wording import TIMES, caption

# Mermaid's defaults, which GitHub keeps. Past either, it draws an error in place of the graph.
_MOST_EDGES = 500
_MOST_CHARACTERS = 50_000

# Even in quotes Mermaid reads HTML, Markdown, icons, formulae and "direction TB", so all but
# plain words is written as character codes.
_UNSAFE = re.compile(rf"[^\w ,/{TIMES}-]|_|^-|(?<=direction) ")


def flowchart(graph: Graph) -> list[str] | None:
    """The lines, with each group as one node if need be; None if even that is too large."""
    for lines in (list(_whole(graph)), list(_folded(graph))):
        edges = sum(" --> " in line for line in lines)
        if edges <= _MOST_EDGES and len("\n".join(lines).encode()) < _MOST_CHARACTERS:
            return lines
    return None


def _whole(graph: Graph) -> Iterator[str]:
    yield "flowchart LR"
    edges: list[tuple[int, int]] = []
    for top, members in _members(graph).items():
        shared = graph.shared_needs(members or [top])
        edges += [(need, top) for need in shared]
        if not members:
            yield f"  {_node(top, graph.nodes[top])}"
            continue
        yield f"  subgraph n{top}[{_quoted(graph.nodes[top].label)}]"
        for member in members:
            yield f"    {_node(member, graph.nodes[member])}"
            edges += [(need, member) for need in graph.nodes[member].needs if need not in shared]
        yield "  end"
    yield from (f"  n{source} --> n{target}" for source, target in edges)
    yield from _emphasis(list(graph.critical_path.steps))


def _folded(graph: Graph) -> Iterator[str]:
    yield "flowchart LR"
    tops = [place if node.group is None else node.group for place, node in enumerate(graph.nodes)]
    for top, members in _members(graph).items():
        node = graph.nodes[top]
        summary = _quoted(f"{node.label}, {len(members)} steps")
        yield f"  n{top}[[{summary}]]" if members else f"  {_node(top, node)}"
    edges = {
        (tops[need], top)
        for top, node in zip(tops, graph.nodes, strict=True)
        for need in node.needs
    }
    yield from (
        f"  n{source} --> n{target}" for source, target in sorted(edges) if source != target
    )
    yield from _emphasis(sorted({tops[step] for step in graph.critical_path.steps}))


def _members(graph: Graph) -> dict[int, list[int]]:
    """For each node at the top level, those inside it."""
    members: dict[int, list[int]] = {}
    for place, node in enumerate(graph.nodes):
        if node.group is None:
            members[place] = []
        else:
            members[node.group].append(place)
    return members


def _node(place: int, node: Node) -> str:
    label = _quoted(caption(node))
    return f"n{place}[{label}]" if node.kind == "command" else f"n{place}([{label}])"


def _emphasis(places: list[int]) -> Iterator[str]:
    if places:
        yield "  classDef critical stroke:#d9480f,stroke-width:3px"
        yield f"  class {','.join(f'n{place}' for place in places)} critical"


def _quoted(label: str) -> str:
    escaped = _UNSAFE.sub(lambda match: f"#{ord(match[0])};", printable(label))
    return f'"{escaped.strip() or "#32;"}"'
