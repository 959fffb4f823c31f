"""What `-m`, `-k`, `--deselect` and node ids keep of the tests that pytest has found."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial

from pipegen.inventory.files import is_within
from pipegen.inventory.model import UNKNOWN_TEXT, Case, Mark, TestFunction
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
    def __init__(self, arguments: Arguments, root: str, added_marks: Iterable[str]) -> None:
        """`root` is pytest's rootdir. Hooks may add `added_marks` to any test."""
        self.marks = expression_of(arguments.last("-m"))
        self.keywords = expression_of(arguments.last("-k"))
        self._deselected = arguments.values("--deselect")
        self._root = root
        self._added = frozenset(Mark(name, is_certain=False) for name in added_marks)
        self._by_marks: dict[frozenset[Mark], Answer] = {}
        self.reads_names = bool(self._deselected) or arguments.has("-k")
        """Whether two tests with the same marks can get different answers."""

    def keeps(self, test: TestFunction, case: Case) -> Answer:
        answer = self.keeps_marks(case)
        if answer is False or not self.reads_names:
            return answer
        return all_of([answer, self.keeps_name(test, case), negated(self.deselects(test, case))])

    def keeps_marks(self, case: Case) -> Answer:
        if case.marks not in self._by_marks:
            marks = case.marks | self._added
            answer = self.marks.evaluate(partial(has_mark, marks)) if self.marks else None
            self._by_marks[case.marks] = answer
        return self._by_marks[case.marks]

    def keeps_name(self, test: TestFunction, case: Case) -> Answer:
        if self.keywords is None:
            return None
        if is_within(test.file, self._root):
            folders, outside = test.file.removeprefix(f"{self._root}/").split("/"), []
        else:
            folders, outside = test.file.split("/")[-1:], test.file.split("/")
        marks = case.marks | self._added
        certain = [
            *folders,
            *_with_id(test, case).split("::"),
            *(m.name for m in marks if m.is_certain),
        ]
        known = UNKNOWN_TEXT.join(certain).lower()
        possible = UNKNOWN_TEXT.join(
            [*outside, *(m.name for m in marks if not m.is_certain)]
        ).lower()
        is_open = UNKNOWN_TEXT in (case.id or "") or "*" in possible

        def matches(term: PytestTerm) -> Answer:
            word = term.name.lower()
            return word in known or (None if is_open or word in possible else False)

        return self.keywords.evaluate(matches)

    def deselects(self, test: TestFunction, case: Case) -> Answer:
        return any_of(is_deselected(test, case, self._root, word) for word in self._deselected)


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
    node_id = f"{test.file.removeprefix(f'{root}/')}::{_with_id(test, case)}"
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


def _with_id(test: TestFunction, case: Case) -> str:
    return test.name if case.id is None else f"{test.name}[{case.id}]"
