"""What `-m`, `-k`, `--deselect` and node ids keep of the tests that pytest has found."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache, partial

from pipegen.data import CACHE_SIZE
from pipegen.inventory.commands.groups import TestGroup
from pipegen.inventory.files import TOP, is_within
from pipegen.inventory.model import UNKNOWN_TEXT, Case, Mark, TestFunction, is_known_id
from pipegen.pytest_cli.arguments import Arguments
from pipegen.pytest_cli.expression import (
    Answer,
    Expression,
    PytestExpressionError,
    PytestTerm,
    all_of,
    any_of,
    negated,
    parse,
)
from pipegen.shell.calls import Word


def expression_of(word: Word | None) -> Expression | None:
    """None if it is not known, or if pytest would refuse it."""
    with suppress(PytestExpressionError):
        return parse(word.text if word else "") if word is None or word.known else None
    return None


class Filters:
    def __init__(self, arguments: Arguments, root: str) -> None:
        """`root` is pytest's rootdir."""
        self.marks = expression_of(arguments.last("-m"))
        self.keywords = expression_of(arguments.last("-k"))
        self._deselected = arguments.values("--deselect")
        self._root = root
        self.reads_names = bool(self._deselected) or arguments.has("-k")
        """Whether two tests with the same marks can get different answers."""

    def split(self, group: TestGroup) -> list[TestGroup]:
        """Into parts whose names `-k` and `--deselect` cannot tell apart."""
        parts = [group]
        if self._root != TOP:
            parts = group.split(_IsWithin(self._root))
        words = sorted(self.keywords.names) if self.keywords else []
        keys: list[_HasWord | _HasStart] = [_HasWord(word.lower(), self._root) for word in words]
        keys += (_HasStart(word.prefix, self._root) for word in self._deselected)
        for key in keys:
            word = key.text.lower().partition("[")[0]
            parts = [
                p for part in parts for p in (part.split(key) if word in part.text else [part])
            ]
        return parts

    def keeps(self, test: TestFunction, case: Case) -> Answer:
        answer = _keeps_marks(self.marks, case.marks) if self.marks else None
        if answer is False or not self.reads_names:
            return answer
        return all_of([answer, self.keeps_name(test, case), negated(self.deselects(test, case))])

    def keeps_name(self, test: TestFunction, case: Case) -> Answer:
        if self.keywords is None:
            return None
        if is_within(test.file, self._root):
            folders, outside = test.file.removeprefix(f"{self._root}/").split("/"), []
        else:
            folders, outside = test.file.split("/")[-1:], test.file.split("/")
        marks = case.marks
        certain = [
            *folders,
            *with_id(test, case).split("::"),
            *(m.name for m in marks if m.is_certain),
        ]
        known = UNKNOWN_TEXT.join(certain).lower()
        possible = UNKNOWN_TEXT.join(
            [*outside, *(m.name for m in marks if not m.is_certain)]
        ).lower()
        is_open = not is_known_id(case.id) or "*" in possible

        def matches(term: PytestTerm) -> Answer:
            word = term.name.lower()
            return word in known or (None if is_open or word in possible else False)

        return self.keywords.evaluate(matches)

    def deselects(self, test: TestFunction, case: Case) -> Answer:
        return any_of(is_deselected(test, case, self._root, word) for word in self._deselected)


@dataclass(frozen=True)
class _IsWithin:
    root: str

    def __call__(self, test: TestFunction) -> Hashable:
        return is_within(test.file, self.root)


@dataclass(frozen=True)
class _HasWord:
    """Equal for tests to which a word of `-k` gives the same answers."""

    text: str
    root: str

    def __call__(self, test: TestFunction) -> Hashable:
        if self.text not in "\n".join(test.case_ids).lower():
            return False
        inside = test.id.removeprefix(f"{self.root}/").lower()
        is_one_name = is_within(test.file, self.root) and not {"/", ":"} & set(self.text)
        return (is_one_name and self.text in inside) or test


@dataclass(frozen=True)
class _HasStart:
    """Equal for tests to which a `--deselect` gives the same answers."""

    text: str
    root: str

    def __call__(self, test: TestFunction) -> Hashable:
        node_id = test.id.removeprefix(f"{self.root}/")
        return node_id.startswith(self.text) or (self.text.startswith(node_id) and test)


@lru_cache(maxsize=CACHE_SIZE)
def _keeps_marks(expression: Expression, marks: frozenset[Mark]) -> Answer:
    return expression.evaluate(partial(has_mark, marks))


@lru_cache(maxsize=CACHE_SIZE)
def possible(names: frozenset[str]) -> frozenset[Mark]:
    """Marks that a test may have."""
    return frozenset(Mark(name, is_certain=False) for name in names)


def has_mark(marks: Iterable[Mark], term: PytestTerm) -> Answer:
    def matches(mark: Mark) -> Answer:
        if term.arguments and mark.arguments is None:
            return None
        given = dict(mark.arguments or ())
        is_same = all(name in given and given[name] == value for name, value in term.arguments)
        return is_same and (mark.is_certain or None)

    return any_of(
        matches(mark)
        for mark in marks
        if mark.name == term.name or ("*" in mark.name and fnmatchcase(term.name, mark.name))
    )


def is_deselected(test: TestFunction, case: Case, root: str, word: Word) -> Answer:
    """`--deselect` takes the start of a node id, as plain text."""
    if not is_within(test.file, root):
        return None
    node_id = f"{test.file.removeprefix(f'{root}/')}::{with_id(test, case)}"
    known, is_open, _ = node_id.partition(UNKNOWN_TEXT)
    if known.startswith(word.prefix):
        return word.known or None
    return None if is_open and word.prefix.startswith(known) else False


def is_in_node(test: TestFunction, case: Case, node: str) -> Answer:
    """`node` is a class, a function or one case: `TestA`, `TestA::test_b`, `test_c[1]`."""
    name, bracket, wanted = node.partition("[")
    if not bracket:
        return not name or test.name == name or test.name.startswith(f"{name}::")
    if test.name != name or case.id is None:
        return False
    known, is_open, _ = case.id.partition(UNKNOWN_TEXT)
    return (wanted.startswith(known) and None) if is_open else wanted == f"{known}]"


def with_id(test: TestFunction, case: Case) -> str:
    return test.name if case.id is None else f"{test.name}[{case.id}]"
