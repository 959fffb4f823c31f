"""Which file of the repository holds each test of a JUnit report."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pipegen import limits
from pipegen.builds.junit import JunitReport, ReportedTest, dotted_name
from pipegen.repository.tree import Tree

_PREFIX_SAMPLE = 200  # how many addresses decide what a report's prefix is
_TEST_FILE = re.compile(r"test_.*|.*_test")
_CLASS = re.compile(r"_*[A-Z]")
_SUBTEST = re.compile(r"(?:subTest|subtests\.test)\Z")
_SKIP = re.compile(r"skip", re.IGNORECASE)


class PlacedTest(NamedTuple):
    test: ReportedTest
    file: str
    """Named as in the timings: `tests.lora.test_a`."""
    classes: tuple[str, ...]


class ReportedFiles:
    """A test's address does not show where the name of its file starts and ends.

    pytest names a file from its rootdir. That may be a folder of the repository, or lie above the
    checkout, and `--junit-prefix` puts more words in front.
    """

    def __init__(self, tree: Tree | None) -> None:
        self.paths: dict[str, list[str]] = {}
        """The repository's files, by each name that a report may give them."""
        self._tree = tree
        self._subtest_lines: dict[str, set[int]] = {}
        for path in tree.modes if tree else ():
            parts = dotted_name(path).split(".")
            for start in range(len(parts)):
                self.paths.setdefault(".".join(parts[start:]), []).append(path)

    def place(self, report: JunitReport) -> Iterator[PlacedTest]:
        tests, has_subtests = report.tests(), report.has_subtests
        addresses = {test.address: test.address.split(".", limits.NESTING) for test in tests}
        start = self._prefix_length(list(addresses.values())[:_PREFIX_SAMPLE])
        lengths = {key: self._known_length(parts[start:]) for key, parts in addresses.items()}
        for test in tests:
            parts = addresses[test.address][start:]
            length = lengths[test.address] or _guessed_length(test, parts)
            file = ".".join(parts[:length]) or test.file
            # A skipped subtest makes its whole test look skipped.
            if has_subtests and test.result == "skipped" and self._is_subtest(file, test.skip_line):
                test = replace(test, result="passed", skip_reason="")
            yield PlacedTest(test, file, tuple(parts[length:]))

    def _prefix_length(self, addresses: list[list[str]]) -> int:
        """How many leading words to drop. The known files should reach as far as possible."""
        reach = {0: 0}
        for start in range(min(map(len, addresses), default=0)):
            lengths = (self._known_length(parts[start:]) for parts in addresses)
            reach[start] = sum(start + length for length in lengths if length)
            if len({parts[start] for parts in addresses}) > 1:
                break
        return max(reach, key=reach.__getitem__)

    def _known_length(self, parts: list[str]) -> int:
        """How many of the words name a file of the repository, or 0."""
        for length in range(len(parts), 0, -1):
            if ".".join(parts[:length]) in self.paths:
                return length
            if _TEST_FILE.fullmatch(parts[length - 1]):
                break
        return 0

    def _is_subtest(self, file: str, line: int) -> bool:
        if self._tree and file not in self._subtest_lines:
            sources = self._tree.read(self.paths.get(file, ())).values()
            self._subtest_lines[file] = {n for source in sources for n in _subtest_lines(source)}
        return line in self._subtest_lines.get(file, ())


def _guessed_length(test: ReportedTest, parts: list[str]) -> int:
    """For a file that the repository does not have. Classes start with a capital."""
    if test.file and f"{'.'.join(parts)}.".startswith(f"{test.file}."):
        return test.file.count(".") + 1
    length = len(parts)
    while length > 1 and _CLASS.match(last := parts[length - 1]) and not last.endswith("_test"):
        length -= 1
    return length


def _subtest_lines(source: bytes) -> Iterator[int]:
    """The lines that pytest gives for the skip of a subtest. `shell/tests.sh` finds the same.

    For unittest it gives the line where the test starts, so the test's first skip decides.
    """
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return
    inside = {
        line
        for node in nodes
        if isinstance(node, ast.With) and any(_calls(i.context_expr, _SUBTEST) for i in node.items)
        for line in range(node.lineno, (node.end_lineno or 0) + 1)
    }
    yield from inside
    for node in nodes:
        if inside and isinstance(node, ast.FunctionDef):
            skips = (n for n in ast.walk(node) if isinstance(n, ast.Attribute | ast.Name))
            if min((n.lineno for n in skips if _SKIP.search(ast.unparse(n))), default=0) in inside:
                yield (node.decorator_list[0] if node.decorator_list else node).lineno


def _calls(node: ast.expr, name: re.Pattern[str]) -> bool:
    return isinstance(node, ast.Call) and bool(name.search(ast.unparse(node.func)))
