"""Markdown in which users' text stays text, on GitHub and in Buildkite annotations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from pipegen.findings import printable

_MARKUP = re.compile(r"[\\`*_{}\[\]#|~!$]|^[-+=]")
_LIST_MARKER = re.compile(r"^(\d+)([.)](?: |$))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Mentions and bare links are found after escapes are removed, so only a word joiner stops them.
_AUTOLINK = re.compile(r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=www)(?=\.)")


def text(value: object) -> str:
    """One line that reads as written, in a paragraph, a heading, a list item or a table cell."""
    escaped = _MARKUP.sub(r"\\\g<0>", printable(str(value)).strip()).translate(_ENTITIES)
    return _AUTOLINK.sub("&#8288;", _LIST_MARKER.sub(r"\1\\\2", escaped))


def message(value: str) -> str:
    """As `text`, but what the message puts between backticks becomes code."""
    parts = re.split(r"(?<=\S) +`([^`]+)`( *)", value)
    spans = zip(parts[1::3], parts[2::3], parts[3::3], strict=True)
    return text(parts[0]) + "".join(f" {code(span)}{gap}{text(rest)}" for span, gap, rest in spans)


def code(value: object) -> str:
    """Inline code. Not for tables, where a backslash before `|` has no safe spelling."""
    content = printable(str(value))
    fence = _fence(content, shortest=1)
    padding = " " if not content or content[0] in "` " or content[-1] in "` " else ""
    return f"{fence}{padding}{content}{padding}{fence}"


def code_block(lines: Iterable[str], language: str = "") -> str:
    content = "".join(f"{printable(line)}\n" for line in lines)
    fence = _fence(content, shortest=3)
    return f"{fence}{language}\n{content}{fence}\n"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Every cell is plain text."""
    lines = [map(text, header), ["---"] * len(header), *(map(text, row) for row in rows)]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _fence(content: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", content))])
