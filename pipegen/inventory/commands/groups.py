"""Groups of tests that a command treats alike.

A command judges one test of each group, and commands share their groups. So the work grows with
the kinds of tests that a project has, and not with jobs times tests.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property

from pipegen.data import grouped
from pipegen.inventory.model import TestFile, TestFunction
from pipegen.pytest_cli.expression import Answer

Nodes = tuple[tuple[str, Answer], ...]
"""The nodes of a file that a command asks for, each with its certainty. "" is the whole file."""


class TestGroup:
    """Tests with the same marks, which a command's paths reach in the same way."""

    def __init__(self, tests: list[TestFunction], nodes: Nodes) -> None:
        self.tests = tests
        self.nodes = nodes
        self._parts: dict[Hashable, list[TestGroup]] = {}

    @cached_property
    def text(self) -> str:
        """The node ids of all its cases, in lower case."""
        return "\n".join([case_id for test in self.tests for case_id in test.case_ids]).lower()

    @cached_property
    def cases(self) -> frozenset[tuple[str, int]]:
        """Each as its test's id and its number."""
        return frozenset((test.id, n) for test in self.tests for n in range(len(test.cases)))

    def split(self, key: Callable[[TestFunction], Hashable]) -> list[TestGroup]:
        """Equal `key` functions get the same parts."""
        if len(self.tests) == 1:
            return [self]
        if key not in self._parts:
            parts = list(grouped(self.tests, key).values())
            self._parts[key] = [TestGroup(p, self.nodes) for p in parts] if parts[1:] else [self]
        return self._parts[key]


def groups_in(files: Iterable[tuple[TestFile, Nodes]]) -> list[TestGroup]:
    alike: dict[Nodes, dict[Hashable, list[TestFunction]]] = {}
    named = []
    for file, nodes in files:
        if any(node for node, _ in nodes):
            named += [TestGroup([test], nodes) for test in file.tests]
        elif nodes:
            by_kind = alike.setdefault(nodes, {})
            for kind, tests in file.alike.items():
                by_kind.setdefault(kind, []).extend(tests)
    whole = (TestGroup(tests, nodes) for nodes, own in alike.items() for tests in own.values())
    return [*whole, *named]
