"""Columns of text for a terminal."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

from pipegen.findings import printable

_GAP = "  "
_NARROWEST = 4
_WORD, _PART_OF_NAME, _CHARACTER = r"[^ ]* *", r"[^ /,_-]*[/,_-]* *", "."


def text_table(rows: Sequence[Sequence[object]], width: int | None = None) -> str:
    """To fit into `width`, the widest cells go on in further lines. No text is cut off."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = _column_widths(list(zip(*cells, strict=True)), width)
    lines = (
        _GAP.join(
            part + " " * (room - _width(part)) for part, room in zip(line, widths, strict=True)
        )
        for row in cells
        for line in zip_longest(*map(_wrapped, row, widths), fillvalue="")
    )
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _column_widths(columns: Sequence[Sequence[str]], width: int | None) -> list[int]:
    """Narrow the widest column first, and break words only if nothing else is left."""
    widths = [max(map(_width, column)) for column in columns]
    if width is None:
        return widths
    longest_words = [max(map(_width, " ".join(each).split()), default=0) for each in columns]
    excess = sum(widths) + len(_GAP) * (len(widths) - 1) - width
    for floors in (longest_words, [_NARROWEST] * len(widths)):
        while excess > 0 and (wide := [i for i, floor in enumerate(floors) if widths[i] > floor]):
            widths[max(wide, key=widths.__getitem__)] -= 1
            excess -= 1
    return widths


def _wrapped(text: str, width: int) -> list[str]:
    """`textwrap` cannot do this, since it takes every character to be one column wide."""
    if _width(text) <= width:
        return [text]
    lines = [""]
    for piece in _pieces(text, width):
        if _width(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def _pieces(text: str, width: int) -> list[str]:
    """Whole words where they fit, else the parts of a word, else its characters."""
    pieces = [text]
    for pattern in (_WORD, _PART_OF_NAME, _CHARACTER):
        pieces = [
            part
            for piece in pieces
            for part in (re.findall(pattern, piece) if _width(piece.rstrip()) > width else [piece])
        ]
    return pieces


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)
