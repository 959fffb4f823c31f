"""Finds where a command is written, also if it reached its shell as the text of `bash -c`."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from pipegen.shell.calls import Place

# The start of a command, up to the first character that quoting or expansion may have changed.
_UNCHANGED = re.compile(r"[ !#%-&(-\[\]-_a-~]{1,80}")
_SEARCHED = 20_000  # characters


@dataclass(frozen=True, eq=False)
class ScriptText:
    """The text of a script."""

    text: str
    file: str | None = None
    written_in: tuple[tuple[ScriptText, int], ...] = ()
    """For the text of `bash -c` or `eval`: the places from which to search for its commands."""
    copy_of: tuple[ScriptText, int] | None = None
    """For an exact copy of another text: that text, and the offset in it of this text's start."""

    def place(self, offset: int) -> Place:
        if self.copy_of:
            original, shift = self.copy_of
            return original.place(min(max(shift + offset, 0), len(original.text)))
        if not self.written_in:
            return Place(self.file, bisect_right(self._line_starts, offset), offset)
        start = match[0] if (match := _UNCHANGED.match(self.text, offset)) else ""
        for source, position in self.written_in if start and offset < _SEARCHED else ():
            # The third `pytest` of this text is the third one after the place where it starts.
            pieces = source.text[position : position + _SEARCHED].split(start)
            if passed := pieces[:-1][: self.text.count(start, 0, offset) + 1]:
                return source.place(position + len(start.join(passed)))
        source, position = self.written_in[0]
        return source.place(position)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]
