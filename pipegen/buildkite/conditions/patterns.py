"""The regular expressions in conditions: the subset that Buildkite takes, at a bounded cost."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pipegen import limits
from pipegen.buildkite.conditions.tokens import ConditionError

if TYPE_CHECKING:
    import regex

LARGEST_SIZE = 20_000
"""The limit for all patterns of a condition together. `a{500}` counts as 500 elements."""

_PIECE = re.compile(
    r"""
      (?P<comment> \(\?\#[^)]*\) )
    | (?P<flags>   \(\?[ims-]+\) )
    | (?P<refused> \(\?(?![=!]|[ims-]*:).{0,2} | \(\* )
    | (?P<open>    \((?:\?[=!]|\?[ims-]*:)? )
    | (?P<close>   \) )
    | (?P<repeat>  (?:[*+?]|\{(?P<least>[0-9]+)(?:,[0-9]*)?\})[?+]? )
    | (?P<atom>    \\[pP]\{\^?\w+\} | \\. | \[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*(?:\]|\\?\Z) | . )
    """,
    re.VERBOSE | re.DOTALL,
)
# Python's `$` also matches before a last line break, and the regex package gives `{` more meanings.
_RESPELT = {"$": r"\Z", r"\z": r"\Z", r"\Z": r"(?=\n?\Z)", "{": r"\{", r"\e": r"\x1b"}


def compile_pattern(literal: str, room: int) -> tuple[regex.Pattern[str], int]:
    """The pattern of a `/.../i` literal and its size, which may not be more than `room`."""
    import regex  # imported late, since few conditions have a pattern

    source, _, flags = literal[1:].rpartition("/")
    if unknown := flags.replace("i", ""):
        raise _refusal(literal, f'has the flag "{unknown[0]}", but only "i" exists')
    pieces = [piece for piece in _PIECE.finditer(source) if not piece["comment"]]
    size = _size(pieces, literal, room)
    respelt = "".join(_RESPELT.get(piece[0], piece[0]) for piece in pieces)
    try:
        options = regex.IGNORECASE if flags else 0
        return regex.compile(respelt, options, cache_pattern=False), size
    except regex.error as error:
        raise _refusal(
            literal, f"is not valid: {str(error).partition(' at position')[0]}"
        ) from None


def _size(pieces: list[re.Match[str]], literal: str, room: int) -> int:
    """The number of elements. Raises for syntax that Buildkite does not support."""
    size, last = 0, 0
    group_starts: list[int] = []
    for piece in pieces:
        if piece["refused"]:
            what = "lookbehind" if piece[0] in ("(?<=", "(?<!") else f"a {piece[0]} group"
            raise _refusal(literal, f"has {what}, which Buildkite refuses")
        if piece["repeat"] and piece[0][1:].endswith("+"):
            raise _refusal(literal, f"has a possessive {piece[0]}, which Buildkite refuses")
        if piece["repeat"]:
            size += last * int(piece["least"][:12] if piece["least"] else piece[0][0] == "+")
        elif piece["open"]:
            group_starts.append(size)
        else:
            size += len(piece[0])
            last = size - group_starts.pop() if piece["close"] and group_starts else len(piece[0])
        if len(group_starts) > limits.NESTING:
            raise _refusal(literal, f"is nested deeper than the limit of {limits.NESTING}")
        if size > room:
            raise _refusal(literal, f"repeats its way over the limit of {LARGEST_SIZE:,} elements")
    return size


def _refusal(literal: str, fault: str) -> ConditionError:
    shown = literal if len(literal) <= 60 else f"{literal[:57]}..."
    return ConditionError(f"the regular expression {shown} {fault}", literal)
