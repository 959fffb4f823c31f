"""Finds where a command is written, also if it reached its shell as the text of `bash -c`."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from pipegen.shell.calls import Place

# The start of a command, up to the first character that quoting or expansion may have changed.
_UNCHANGED = re.compile(r"[ !#%-&(-\[\]-_a-~]{0,80}")


@dataclass(frozen=True, eq=False)
class Source:
    """The text of a script."""

    text: str
    file: str | None = None
    written_in: tuple[tuple[Source, int], ...] = ()
    """For the text of `bash -c` or `eval`: the places from which to search for its commands."""

    def place(self, offset: int) -> Place:
        if not self.written_in:
            return Place(self.file, bisect_right(self._line_starts, offset), offset)
        start = match[0] if (match := _UNCHANGED.match(self.text, offset)) else ""
        earlier = self.text.count(start, 0, offset)
        for source, position in self.written_in if start else ():
            found = source.text.find(start, position)
            for _ in range(min(earlier, 100)):
                found = max(found, source.text.find(start, max(found + 1, position)))
            if found >= 0:
                return source.place(found)
        source, position = self.written_in[0]
        return source.place(position)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]
