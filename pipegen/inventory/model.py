"""A test, as far as its source shows."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from pipegen.pytest_cli.expression import Answer

UNKNOWN_TEXT = "\0"
"""Stands for the part of a case's id that is not known."""


def is_known_id(case_id: str | None) -> bool:
    return UNKNOWN_TEXT not in (case_id or "")


class Mark(NamedTuple):
    name: str
    """`*` stands for a part that is not known. Empty for a skip that is not a pytest mark."""
    is_certain: bool = True
    arguments: tuple[tuple[str, object], ...] | None = None
    """The keyword arguments, if they are known."""
    skips: bool = False
    gpus: int = 0
    """How many GPUs it asks for."""
    platform: str = ""
    """Where it asks for them, such as `rocm`. Empty for everywhere."""


class Case(NamedTuple):
    """One set of parameters. A test without parameters has one case."""

    id: str | None
    """What stands between the brackets of the node id. None if there are no brackets."""
    marks: frozenset[Mark]
    """With those of the function, its classes and its file."""
    is_certain: bool = True

    @property
    def kind(self) -> Hashable:
        """Equal for cases that only the text of their ids tells apart."""
        return self.marks, self.is_certain, not is_known_id(self.id)

    @property
    def is_skipped(self) -> bool:
        return any(mark.skips and mark.is_certain for mark in self.marks)


@dataclass(frozen=True, eq=False, slots=True)
class TestFunction:
    id: str
    """pytest's node id without parameters, from the top of the repository."""
    file: str
    name: str
    """With its classes: `TestA::test_b`."""
    line: int
    cases: tuple[Case, ...]
    is_collected: Answer
    """Whether pytest finds it when it imports the file."""
    source: bytes
    """From its `def` to its end."""

    @property
    def case_ids(self) -> list[str]:
        return [self.id if case.id is None else f"{self.id}[{case.id}]" for case in self.cases]

    @property
    def fingerprint(self) -> int:
        """Stays the same when the test is moved, renamed or indented, or its comments change."""
        lines = map(bytes.strip, self.source.partition(b"(")[2].splitlines())
        code = b"".join(line for line in lines if not line.startswith(b"#"))
        return hash(b"".join(code.split()).removeprefix(b"self").removeprefix(b","))


@dataclass(frozen=True, eq=False)
class TestFile:
    path: str
    tests: tuple[TestFunction, ...] = ()
    is_complete: bool = True
    """False if it may hold more tests, such as those that a metaclass makes."""
    problem: str | None = None
    """Why it could not be read."""

    @cached_property
    def mark_names(self) -> frozenset[str]:
        cases = (case for group in self.alike.values() for case in group[0].cases)
        return frozenset(mark.name for case in cases for mark in case.marks)

    @cached_property
    def alike(self) -> dict[Hashable, list[TestFunction]]:
        """The tests, grouped so that no `-m` can tell two of a group apart."""
        groups: dict[Hashable, list[TestFunction]] = {}
        for test in self.tests:
            cases = frozenset([case.kind for case in test.cases])
            groups.setdefault(_shared((cases, test.is_collected)), []).append(test)
        return groups


@lru_cache(maxsize=4096)
def _shared(key: Hashable) -> Hashable:
    """One object for all equal keys, since identical objects compare much faster."""
    return key
