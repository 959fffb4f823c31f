"""A document of plain text in blocks, which prints both for a terminal and as Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pipegen.findings import printable
from pipegen.text import markdown
from pipegen.text.table import text_table


@dataclass(frozen=True)
class Heading:
    text: str
    depth: int = 2


@dataclass(frozen=True)
class Table:
    """A table without rows is left out."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


Block = str | Heading | Table | Bullets
"""A string is a paragraph."""


def blocks_text(blocks: Iterable[Block], width: int | None = None) -> str:
    return "\n".join(filter(None, (_text(block, width) for block in blocks)))


def blocks_markdown(blocks: Iterable[Block]) -> str:
    return "\n".join(filter(None, map(_markdown, blocks)))


def _text(block: Block, width: int | None) -> str:
    match block:
        case Heading(text, depth):
            title = printable(text)
            return f"{title}\n{('=' if depth <= 2 else '-') * len(title)}\n"
        case Table(header, rows):
            return text_table([[name.upper() for name in header], *rows], width) if rows else ""
        case Bullets(items):
            return "".join(f"- {printable(item)}\n" for item in items)
        case _:
            return f"{printable(block)}\n"


def _markdown(block: Block) -> str:
    match block:
        case Heading(text, depth):
            return f"{'#' * depth} {markdown.text(text)}\n"
        case Table(header, rows):
            return markdown.table(header, rows) if rows else ""
        case Bullets(items):
            return "".join(f"- {markdown.text(item)}\n" for item in items)
        case _:
            return f"{markdown.text(block)}\n"
