"""The glob language of `artifact_paths` and `if_changed`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

from pipegen import limits
from pipegen.buildkite.steps import MATRIX_TOKEN
from pipegen.data import listed
from pipegen.yaml.scalars import as_text

SPECIAL = frozenset("*?[{\\")
# Braces in a variable or a matrix token are not glob syntax.
_TOKEN = rf"(?s)\$\{{[^}}]*\}}|{MATRIX_TOKEN.pattern}|\\.|\[(?:\\.|[^\]\\])*\]|\*\*+|."


class GlobError(ValueError):
    pass


class _CharacterSet(NamedTuple):
    characters: frozenset[str]
    negated: bool = False


_ANYTHING = _CharacterSet(frozenset(), negated=True)
_NOT_SLASH = _CharacterSet(frozenset("/"), negated=True)


class Glob:
    """A whole-path matcher. An automaton, since a regex for `*a*a*a*b` takes exponential time."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._at = pattern, 0
        self._moves: list[list[tuple[_CharacterSet | None, int]]] = [[]]
        self._end = self._sequence(0, depth=0)
        self._start = self._reach([0])
        self._known: dict[tuple[frozenset[int], str], frozenset[int]] = {}

    def matches(self, path: str) -> bool:
        return self._end in self._after(path)

    def may_start_with(self, prefix: str) -> bool:
        return bool(self._after(prefix))

    def _after(self, text: str) -> frozenset[int]:
        states = self._start
        for character in text:
            if (move := (states, character)) not in self._known:
                self._known[move] = self._reach(list(self._follow(*move)))
            if not (states := self._known[move]):
                break
        return states

    def _follow(self, states: frozenset[int], character: str) -> Iterator[int]:
        for state in states:
            for accepted, target in self._moves[state]:
                if accepted and (character in accepted.characters) != accepted.negated:
                    yield target

    def _reach(self, pending: list[int]) -> frozenset[int]:
        reached = set()
        while pending:
            if (state := pending.pop()) not in reached:
                reached.add(state)
                pending += [target for accepted, target in self._moves[state] if accepted is None]
        return frozenset(reached)

    def _step(self, state: int, accepted: _CharacterSet | None) -> int:
        self._moves.append([])
        self._moves[state].append((accepted, len(self._moves) - 1))
        return len(self._moves) - 1

    def _repeat(self, state: int, accepted: _CharacterSet) -> int:
        loop = self._step(state, None)
        self._moves[loop].append((accepted, loop))
        return self._step(loop, None)

    def _take(self, text: str) -> bool:
        found = self._pattern.startswith(text, self._at)
        self._at += len(text) * found
        return found

    def _literal(self) -> str:
        """The next character, which a backslash may escape; nothing at the end."""
        self._take("\\")
        self._at += 1
        return self._pattern[self._at - 1 : self._at]

    def _sequence(self, state: int, depth: int) -> int:
        while self._at < len(self._pattern) and not (depth and self._pattern[self._at] in ",}"):
            state = self._element(state, depth)
        return state

    def _element(self, state: int, depth: int) -> int:
        starts_segment = self._at == 0 or self._pattern[self._at - 1] in "/{,"
        if starts_segment and self._take("**/"):
            end = self._step(self._repeat(state, _ANYTHING), _CharacterSet(frozenset("/")))
            self._moves[state].append((None, end))
            return end
        if self._take("**"):
            return self._repeat(state, _ANYTHING)
        if self._take("*"):
            return self._repeat(state, _NOT_SLASH)
        if self._take("?"):
            return self._step(state, _NOT_SLASH)
        if self._take("["):
            return self._step(state, self._character_set())
        if self._take("{"):
            return self._alternatives(state, depth + 1)
        return self._step(state, _CharacterSet(frozenset(self._literal() or "\\")))

    def _character_set(self) -> _CharacterSet:
        negated, characters = self._take("^"), set()
        while not self._take("]"):
            if not (character := self._literal()):
                raise GlobError("a [ is never closed")
            characters.add(character)
        return _CharacterSet(frozenset(characters), negated)

    def _alternatives(self, state: int, depth: int) -> int:
        if depth > limits.NESTING:
            raise GlobError(f"braces are nested deeper than the limit of {limits.NESTING}")
        ends = [self._sequence(self._step(state, None), depth)]
        while self._take(","):
            ends.append(self._sequence(self._step(state, None), depth))
        if not self._take("}"):
            raise GlobError("a { is never closed")
        joined = self._step(ends[0], None)
        for end in ends[1:]:
            self._moves[end].append((None, joined))
        return joined


@lru_cache(maxsize=4096)
def compile_glob(pattern: str) -> Glob:
    return Glob(pattern)


def alternatives(glob: str) -> Iterator[list[str]]:
    """The glob once for each choice in its braces, as tokens such as `a`, `**` and `[ab]`."""
    pending = [[token[0] for token in re.finditer(_TOKEN, glob)]]
    while pending:
        if "{" not in (tokens := pending.pop()):
            yield tokens
            continue
        cuts, depth = [tokens.index("{")], 0
        for at in range(cuts[0], len(tokens)):
            depth += (tokens[at] == "{") - (tokens[at] == "}")
            if (depth, tokens[at]) == (1, ",") or not depth:
                cuts.append(at)
            if not depth:
                break
        else:
            raise GlobError("a { is never closed")
        head, tail = tokens[: cuts[0]], tokens[cuts[-1] + 1 :]
        pending += reversed([head + tokens[a + 1 : b] + tail for a, b in pairwise(cuts)])


def artifact_globs(artifact_paths: Any) -> list[str]:
    """The globs of a list or a text, as the agent splits them."""
    parts = (part for entry in listed(artifact_paths) for part in as_text(entry).split(";"))
    return list(filter(None, map(str.strip, parts)))
