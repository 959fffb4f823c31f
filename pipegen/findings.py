"""Errors and warnings about the input: a `Problem` has no line yet, and a `Finding` has one."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pipegen.data import KeyPath

Severity = Literal["error", "warning"]

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_EXCERPT_WIDTH = 160
_MOST_CHOICES_LISTED = 6
_A_TYPO = 0.72  # as alike as two names of four letters that differ in one
_SHORT_NAME = 3


class Problem(NamedTuple):
    """An error or warning about some data. `Location.report` finds its line."""

    path: KeyPath
    rule: str
    message: str
    severity: Severity = "error"
    containing: str = ""
    """Text inside the value that the finding should point at."""


@dataclass(frozen=True, order=True)
class Finding:
    """An error or warning. `file` is empty, and `line` is 0, if it is not about a file."""

    file: str
    line: int
    column: int
    severity: Severity
    rule: str
    message: str
    source_line: str = field(default="", compare=False)

    @classmethod
    def unplaced(cls, rule: str, message: str, severity: Severity = "error") -> Finding:
        return cls("", 0, 0, severity, rule, message)

    def as_json(self) -> dict[str, str | int]:
        return {name: value for name, value in vars(self).items() if name != "source_line"}

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}" if self.file else "pipegen"
        headline = printable(f"{place}: {self.severity}: {self.message} [{self.rule}]")
        if not self.source_line.strip():
            return headline
        start = max(0, self.column - _EXCERPT_WIDTH + 20)
        excerpt = self.source_line.replace("\t", " ")[start : start + _EXCERPT_WIDTH]
        indent = len(printable(excerpt[: self.column - 1 - start]))
        return f"{headline}\n    {printable(excerpt)}\n    {' ' * indent}^"


class PipegenError(Exception):
    """Input that pipegen refuses, with every finding of the run."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = in_order(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


def refusal(rule: str, message: str) -> PipegenError:
    """An error that is not about a line of a file."""
    return PipegenError([Finding.unplaced(rule, message)])


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sorted by position, without repeats. One catalogue line can affect many pipelines."""
    return tuple(sorted(set(findings)))


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def raise_errors(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Raise if any finding is an error; otherwise return the warnings."""
    ordered = in_order(findings)
    if has_errors(ordered):
        raise PipegenError(ordered)
    return ordered


def nearest(name: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib  # only a run that has already failed pays for it

    folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(name.casefold()[:200], folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def likely_meant(name: str, choices: Iterable[str]) -> str | None:
    """The nearest choice, unless it is too far off for a typo or an abbreviation."""
    if (match := nearest(name, choices)) is None:
        return None
    one, other = sorted((name.casefold(), match.casefold()), key=len)
    is_close = len(other) <= _SHORT_NAME or one in other or other.startswith(one[:_SHORT_NAME])
    return match if is_close or nearest(name, [match], _A_TYPO) else None


def suggest(name: str, choices: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the nearest choice, or a short list."""
    known = list(dict.fromkeys(choices))
    if match := likely_meant(name, known):
        return f'; did you mean "{match}"?'
    if 0 < len(known) <= _MOST_CHOICES_LISTED:
        return f"; choose from {', '.join(known)}"
    return ""


def printable(text: str) -> str:
    """The text on one line, with control characters escaped."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_of(names: Sequence[object], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more
