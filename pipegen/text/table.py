"""Columns of text for a terminal."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from pipegen.findings import printable


def text_table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        for row in cells
    )
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)
