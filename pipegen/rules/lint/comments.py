"""`# pipegen: ignore RULE`, which silences a rule on one step of a pipeline file."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from pipegen.buildkite.steps import walk
from pipegen.findings import Finding, suggest
from pipegen.rules.lint.reading import Document
from pipegen.rules.model import Line
from pipegen.rules.registry import UNUSED_WAIVER, rules_by_name
from pipegen.text.source import Source
from pipegen.yaml.location import Location

_COMMENT = re.compile(r"(?:^|\s)(#\s*pipegen:\s*ignore)\b[\s=:]*([\w-]+(?:\s*,\s*[\w-]+)*)?")


class Comments:
    """A comment covers the step or whole group that it is in or directly above, or one line."""

    def __init__(self, source: Source, documents: Sequence[Document]) -> None:
        self._source = source
        self._step_at: dict[int, int] = {}
        self._group_of: dict[int, int] = {}
        self._rules: dict[Line, list[str]] = {}
        self._used: set[tuple[str, Line]] = set()
        self._covering: dict[tuple[str, int], list[Line]] = {}
        if "pipegen:" not in source.text:
            return
        for document in documents:
            # A group comes first, so each member then replaces it on the member's own lines.
            for step in walk(document.data):
                first, last = _lines_of(document.locate(step.path))
                if step.group:
                    self._group_of[first] = _lines_of(document.locate(step.group.path))[0]
                self._step_at |= dict.fromkeys(range(first, last + 1), first)
        for number, text in enumerate(source.lines, 1):
            if found := _COMMENT.search(text):
                comment = Line(source, number, found.start(1) + 1)
                self._rules[comment] = re.split(r"\s*,\s*", found[2] or "")
                scope = self._scope(self._target(comment))
                for rule in rules_by_name().keys() & self._rules[comment]:
                    self._covering.setdefault((rule, scope), []).append(comment)

    def silencing(self, rule: str, place: Line, steps: Iterable[Location] = ()) -> list[Line]:
        """`steps` count too, since an anchor or a script may put the finding outside its step."""
        if not self._covering:
            return []
        lines = [_lines_of(step)[0] for step in steps]
        lines += [place.line] if place.source is self._source else []
        scopes = [self._scope(line) for line in lines]
        scopes += [self._group_of[scope] for scope in scopes if scope in self._group_of]
        found = [c for scope in scopes for c in self._covering.get((rule, scope), ())]
        self._used.update((rule, comment) for comment in found)
        return found

    def mistakes(self, *, has_tree: bool) -> Iterator[Finding]:
        """Without the repository some rules cannot run, so their comments are not called unused."""
        known = rules_by_name()
        for comment, rules in self._rules.items():
            for rule in rules:
                if not rule:
                    yield _warning(comment, "unknown-rule", "name a rule to ignore")
                elif rule not in known:
                    message = f'there is no rule "{rule}"{suggest(rule, known)}'
                    yield _warning(comment, "unknown-rule", message)
                elif (has_tree or not known[rule].needs_tree) and (rule, comment) not in self._used:
                    message = f"{rule} finds nothing here; remove the comment"
                    yield _warning(comment, UNUSED_WAIVER.name, message)

    def _target(self, comment: Line) -> int:
        """The line that a comment is about: its own, the next, or the one it is indented under."""
        lines, code = self._source.lines, self._code_lines
        place = bisect_left(code, comment.line)
        if place < len(code):
            below = lines[code[place] - 1]
            if (
                code[place] == comment.line
                or len(below) - len(below.lstrip()) >= comment.column - 1
            ):
                return code[place]
        return code[place - 1] if place else comment.line

    @cached_property
    def _code_lines(self) -> list[int]:
        lines = enumerate(self._source.lines, 1)
        return [number for number, text in lines if text.lstrip()[:1] not in ("", "#")]

    def _scope(self, line: int) -> int:
        return self._step_at.get(line, line)


def _lines_of(step: Location) -> tuple[int, int]:
    return step.source.position(step.node.start)[0], step.source.position(step.node.end)[0]


def _warning(comment: Line, rule: str, message: str) -> Finding:
    return comment.source.finding(comment.line, comment.column, rule, message, "warning")
