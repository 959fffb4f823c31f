"""Why no job runs a test. The reason comes from the command that is closest to selecting it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pipegen.inventory.commands.filters import has_mark
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.files import parent, upwards
from pipegen.inventory.model import Case, Mark, TestFunction
from pipegen.pytest_cli.expression import All, AnyOf, Expression, Not, PytestTerm

Obstacles = tuple[str, ...]


class Reasons:
    def __init__(self, selections: Sequence[TestSelection]) -> None:
        self._selections = selections
        self._near: dict[str, list[tuple[TestSelection, bool]]] = {}
        self._by_marks: dict[tuple[TestSelection, frozenset[Mark]], Obstacles] = {}

    def of(self, test: TestFunction) -> str:
        if test.is_collected is False:
            return "is in a file that skips itself when it is imported"
        if test.file not in self._near:
            near = (each for each in self._selections if each.search.covers(test.file))
            self._near[test.file] = [(s, bool(s.search.reaches(test.file))) for s in near]
        cases = {case.marks: case for case in test.cases}.values()
        found = Counter(
            self._obstacles(selection, is_reached, test, case)
            for selection, is_reached in self._near[test.file]
            for case in cases
        )
        if not found:
            return "is outside the paths of every command"
        fewest = min(found, key=lambda obstacles: (len(obstacles), -found[obstacles]))
        return " and ".join(fewest).replace(" and has no ", " and no ")

    def _obstacles(
        self, selection: TestSelection, is_reached: bool, test: TestFunction, case: Case
    ) -> Obstacles:
        filters = selection.filters
        if (selection, case.marks) not in self._by_marks:
            self._by_marks[selection, case.marks] = (
                _wrong_marks(filters.marks, case.marks, True) if filters.marks else ()
            )
        found = self._by_marks[selection, case.marks]
        if not is_reached:
            if any(map(selection.config.skips_folder, list(upwards(parent(test.file)))[:-1])):
                return (*found, "is in a folder that pytest skips (`norecursedirs`)")
            return (*found, "is in a file that is ignored")
        if filters.reads_names and filters.deselects(test, case):
            return (*found, "is left out by `--deselect`")
        if filters.reads_names and filters.keeps_name(test, case) is False:
            return (*found, "is left out by `-k`")
        return found or ("is not among the tests that are named in its file",)


def _wrong_marks(expression: Expression, marks: frozenset[Mark], wanted: bool) -> Obstacles:
    """The fewest changes to the marks that give the expression the wanted value."""
    if isinstance(expression, PytestTerm):
        if has_mark(marks, expression) is not (not wanted):
            return ()
        return (f"has {'no' if wanted else 'the'} `{expression}` mark",)
    if isinstance(expression, Not):
        return _wrong_marks(expression.operand, marks, not wanted)
    assert isinstance(expression, (All, AnyOf))
    each = [_wrong_marks(operand, marks, wanted) for operand in expression.operands]
    if isinstance(expression, All) == wanted:
        return tuple(dict.fromkeys(obstacle for own in each for obstacle in own))
    return min(each, key=len)
