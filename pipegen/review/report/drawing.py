"""Where the boxes and arrows of a diagram go on the page.

A step stands one column to the right of the last thing it waits for. In a column, the steps of one
group share a card, as do steps outside groups that wait for the same things.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from pipegen.review.report.diagram import Diagram

CARD_WIDTH = 320
ROW_HEIGHT = 22
_COLUMN_GAP = 80
_CARD_GAP = 10
_PADDING = 4

Point = tuple[int, int]


@dataclass(frozen=True)
class Card:
    group: int | None
    members: tuple[int, ...]
    x: int
    y: int

    @property
    def height(self) -> int:
        return _height(self.group, len(self.members))

    @property
    def middle(self) -> int:
        return self.y + self.height // 2

    def rows(self) -> Iterator[tuple[int, int]]:
        """Each member, with the middle of its row."""
        bottom = self.y + self.height - _PADDING
        for above, member in enumerate(self.members, start=-len(self.members)):
            yield member, bottom + above * ROW_HEIGHT + ROW_HEIGHT // 2


@dataclass(frozen=True)
class Arrow:
    start: Point
    end: Point
    is_critical: bool

    @property
    def curve(self) -> str:
        """An SVG path that is horizontal until the last gap between columns, and turns there."""
        (x1, y1), (x2, y2) = self.start, self.end
        turn = x2 - _COLUMN_GAP // 2
        return f"M{x1} {y1}H{x2 - _COLUMN_GAP}C{turn} {y1} {turn} {y2} {x2 - 6} {y2}"


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    cards: tuple[Card, ...]
    arrows: tuple[Arrow, ...]


def draw(diagram: Diagram) -> Drawing:
    cards = tuple(_cards(diagram))
    return Drawing(
        max((card.x + CARD_WIDTH for card in cards), default=0),
        max((card.y + card.height for card in cards), default=0),
        cards,
        tuple(sorted(_arrows(diagram, cards), key=lambda arrow: arrow.is_critical)),
    )


def _height(group: int | None, members: int) -> int:
    return (members + (group is not None)) * ROW_HEIGHT + 2 * _PADDING


def _cards(diagram: Diagram) -> Iterator[Card]:
    depths: dict[int, int] = {}
    for place in diagram.order:
        node = diagram.nodes[place]
        deepest = max((depths[need] for need in node.needs), default=-1)
        depths[place] = deepest if node.kind == "group" else deepest + 1

    columns: dict[int, dict[tuple[int | None, tuple[int, ...]], list[int]]] = {}
    for place, node in enumerate(diagram.nodes):
        if node.kind != "group":
            card = (node.group, node.needs if node.group is None else ())
            columns.setdefault(depths[place], {}).setdefault(card, []).append(place)

    for depth, column in columns.items():
        y = 0
        for (group, _), members in column.items():
            yield Card(group, tuple(members), depth * (CARD_WIDTH + _COLUMN_GAP), y)
            y += _height(group, len(members)) + _CARD_GAP


def _arrows(diagram: Diagram, cards: tuple[Card, ...]) -> Iterator[Arrow]:
    exits: dict[int, list[tuple[Point, tuple[int, ...]]]] = {}
    for card in cards:
        right = card.x + CARD_WIDTH
        exits.update({member: [((right, y), (member,))] for member, y in card.rows()})
        if card.group is not None:
            exits.setdefault(card.group, []).append(((right, card.middle), card.members))
    next_on_path = dict(pairwise(diagram.critical_path.steps))

    def into(end: Point, targets: tuple[int, ...], needs: list[int]) -> Iterator[Arrow]:
        for start, sources in (exit for need in needs for exit in exits[need]):
            yield Arrow(
                start,
                end,
                any(next_on_path.get(s) in targets for s in sources if s in next_on_path),
            )

    for card in cards:
        shared = diagram.shared_needs(card.members)
        yield from into((card.x, card.middle), card.members, shared)
        for member, y in card.rows():
            own = [need for need in diagram.nodes[member].needs if need not in shared]
            yield from into((card.x, y), (member,), own)
