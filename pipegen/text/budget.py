"""Cuts text to a number of bytes, for services that refuse more."""

from __future__ import annotations

from collections.abc import Iterable


def size_in_bytes(text: str) -> int:
    return len(text.encode(errors="backslashreplace"))


def first_within(texts: Iterable[str], most_bytes: int) -> list[str]:
    """The first texts that fit together, with a line break after each. None is cut in two."""
    kept = []
    for text in texts:
        most_bytes -= size_in_bytes(text) + 1
        if most_bytes < 0:
            break
        kept.append(text)
    return kept
