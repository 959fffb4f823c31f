"""Tests that a pipeline still runs, but with fewer parameters or behind a new skip."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipegen.findings import counted, some_of
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.model import UNKNOWN_TEXT, Case, TestFunction
from pipegen.inventory.runs import Inventory
from pipegen.review.diff.model import TestKind

_MOST_NAMED = 3
_CONDITIONAL_SKIPS = ("skip", "skipif", "")


class PartialLoss(NamedTuple):
    kind: TestKind
    is_certain: bool
    pipeline: str
    reason: str


class PartialLosses:
    def __init__(self, before: Inventory, after: Inventory) -> None:
        self._before, self._after = _Details(before), _Details(after)

    def of(
        self, old: TestFunction, new: TestFunction, pipelines: Iterable[str]
    ) -> Iterator[PartialLoss]:
        """`pipelines` run both versions of the test."""
        has_new_skip = old.cases != new.cases and _has_new_skip(old, new)
        for pipeline in pipelines:
            if len(old.cases) > 1 and (lost := self._lost_cases(old, new, pipeline)):
                is_certain = all(c.is_certain and _is_known(c.id) for c in new.cases)
                yield PartialLoss("lost-cases", is_certain, pipeline, _named(lost))
            elif has_new_skip:
                yield PartialLoss("lost", False, pipeline, "has a new condition that may skip it")
            elif self._after.may_skip(new, pipeline) and not self._before.may_skip(old, pipeline):
                yield PartialLoss("lost", False, pipeline, "a hook may now skip it")

    def _lost_cases(self, old: TestFunction, new: TestFunction, pipeline: str) -> list[str | None]:
        was = _ids(case for case in self._before.running(old, pipeline) if case.is_certain)
        now = _ids(self._after.running(new, pipeline))
        lost = was - now
        removed = lost - _ids(new.cases)
        added = now - _ids(old.cases)
        # A parameter that got another value has another id, and is no loss.
        return list((lost - removed if removed.total() <= added.total() else lost).elements())


class _Details:
    """What `Inventory.runs` leaves out: each pipeline's cases of a test, and its hooks."""

    def __init__(self, inventory: Inventory) -> None:
        pipelines: dict[TestSelection, set[str]] = {}
        for job in inventory.jobs:
            for command in job.found.commands:
                pipelines.setdefault(command.selection, set()).add(job.pipeline)
        self._selections: dict[str, list[TestSelection]] = {}
        """By the id of each test that they select."""
        for selection in pipelines:
            for test in selection.tests:
                self._selections.setdefault(test.id, []).append(selection)
        self._pipelines = pipelines
        self._skipping = set(filter(_has_skipping_hook, pipelines))

    def running(self, test: TestFunction, pipeline: str) -> Iterable[Case]:
        """The cases that run or may run. Two cases can be equal, if their ids are not known."""
        by_number = {
            number: case
            for selection in self._selecting(test, pipeline)
            for number, (case, answer) in enumerate(selection.cases_of(test))
            if answer is not False and not case.is_skipped
        }
        return by_number.values()

    def may_skip(self, test: TestFunction, pipeline: str) -> bool:
        return bool(self._skipping) and self._skipping.issuperset(self._selecting(test, pipeline))

    def _selecting(self, test: TestFunction, pipeline: str) -> Iterator[TestSelection]:
        return (each for each in self._selections[test.id] if pipeline in self._pipelines[each])


def _ids(cases: Iterable[Case]) -> Counter[str | None]:
    """Cases whose ids are not known can only be counted."""
    return Counter(case.id if _is_known(case.id) else UNKNOWN_TEXT for case in cases)


def _is_known(case_id: str | None) -> bool:
    return UNKNOWN_TEXT not in (case_id or "")


def _named(case_ids: list[str | None]) -> str:
    if all(map(_is_known, case_ids)):
        return some_of([f"[{each}]" for each in case_ids], _MOST_NAMED)
    return counted(len(case_ids), "case")


def _has_skipping_hook(selection: TestSelection) -> bool:
    return any({"skip", "skipif"} & plugin.added_marks for plugin in selection.search.plugins)


def _has_new_skip(old: TestFunction, new: TestFunction) -> bool:
    """A case that is new is no loss, whatever its marks."""
    before: dict[str | None, int] = {}
    for case in old.cases:
        before[case.id] = max(_strictness(case), before.get(case.id, 0))
    shared = (case for case in new.cases if case.id in before and not case.is_skipped)
    return any(_strictness(case) > before[case.id] for case in shared)


def _strictness(case: Case) -> int:
    """0 if nothing may skip the case. Otherwise it grows with the cards that the case asks for."""
    skips = (mark for mark in case.marks if mark.name in _CONDITIONAL_SKIPS)
    # Parameters that cannot be read get an uncertain `skip`, since there may be none.
    skips = (mark for mark in skips if case.is_certain or mark.is_certain)
    return max((1 + mark.cards for mark in skips), default=0)
