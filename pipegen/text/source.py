"""A user's file as text, however it was saved."""

from __future__ import annotations

import codecs
import re
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from pipegen import limits
from pipegen.findings import Finding, PipegenError, Severity, refusal
from pipegen.text.secrets import file_redactor

# UTF-32 comes first because its little-endian mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |$)", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines[:-1]), initial=0))

    @cached_property
    def _hide_secrets(self) -> Callable[[Finding], Finding]:
        return file_redactor(self.text)

    def finding(
        self, line: int, column: int, rule: str, message: str, severity: Severity = "error"
    ) -> Finding:
        line = min(line, len(self.lines))
        found = Finding(self.name, line, column, severity, rule, message, self.lines[line - 1])
        return self._hide_secrets(found)

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column, both from 1, of a character."""
        line = bisect(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def __repr__(self) -> str:
        return f"Source({self.name!r})"


def read_bytes(path: Path) -> bytes:
    """The file, or just enough of it for `decode` to tell that it is too large."""
    try:
        with path.open("rb") as file:
            return file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise refusal("unreadable-file", f"cannot read {path}: {error.strerror}") from None


def decode(name: str, content: bytes) -> Source:
    """UTF-8, or UTF-16 or UTF-32 with a byte order mark. Other encodings would be a guess."""
    if len(content) > limits.FILE_BYTES:
        raise over_limit(name, f"{limits.FILE_BYTES >> 20} MiB")
    if max(content.count(b"\n"), content.count(b"\r")) > limits.FILE_LINES:
        raise over_limit(name, f"{limits.FILE_LINES:,} lines")
    encoding = next((code for mark, code in _BYTE_ORDER_MARKS if content.startswith(mark)), "utf-8")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        damaged = Source(name, content.decode(encoding, "replace"))
        position = damaged.position(len(content[: error.start].decode(encoding, "replace")))
        message = f"the file's encoding is not {encoding.upper()}; save it as UTF-8"
        raise PipegenError([damaged.finding(*position, "encoding", message)]) from None
    source = Source(name, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    _refuse_damage(source)
    return source


def encode_like(original: bytes, text: str) -> bytes:
    """Edited text as UTF-8, with the line endings and the UTF-8 byte order mark of the original."""
    text = text.replace("\n", "\r\n") if b"\r" in original else text
    return text.encode("utf-8-sig" if original.startswith(codecs.BOM_UTF8) else "utf-8")


def over_limit(name: str, limit: str) -> PipegenError:
    """The error for a file that is too large. It points at the first line."""
    message = f"the file is over the limit of {limit}"
    return PipegenError([Finding(name, 1, 1, "error", "input-limit", message)])


def _refuse_damage(source: Source) -> None:
    if (offset := source.text.find("\0")) >= 0:
        message = "a NUL byte: the file is binary, or UTF-16 with no byte order mark; use UTF-8"
        raise PipegenError([source.finding(*source.position(offset), "encoding", message)])
    if marker := _CONFLICT_MARKER.search(source.text):
        position = source.position(marker.start())
        message = "a git conflict marker: finish the merge"
        raise PipegenError([source.finding(*position, "merge-conflict", message)])
