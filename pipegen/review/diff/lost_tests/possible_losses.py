"""Tests that a pipeline still selects, but of which it may now run less."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from pipegen.findings import counted, some_of
from pipegen.inventory.collection.gpus import gpus_needed
from pipegen.inventory.model import UNKNOWN_TEXT, Case, TestFunction, is_known_id
from pipegen.review.diff.lost_tests.job_commands import JobCommand, SideTests
from pipegen.review.diff.lost_tests.skip_search import SkipCondition, SkipKind
from pipegen.review.diff.model import TestKind

_MOST_NAMED = 3
_SKIP_MARKS = ("skip", "skipif", "")
_CAUSES: dict[SkipKind, str] = {
    "twice": "a second definition of {} replaces the first",
    "call": "a skip is new or changed in {}",
    "mark": "a skip is new or changed in {}",
    "hook": "{} is new or changed, and may skip it",
    "cases": "{} may now give fewer cases",
}


class TestLoss(NamedTuple):
    kind: TestKind
    is_certain: bool
    reason: str


class PipelineRun:
    """How one pipeline of one side runs one test."""

    def __init__(self, side: SideTests, test: TestFunction, pipeline: str) -> None:
        self.side, self.test, self.pipeline = side, test, pipeline
        self.commands = side.commands_of(test, pipeline)

    @cached_property
    def cases(self) -> list[tuple[Case, bool]]:
        """Those that run or may run, each with whether a command is certain to select it."""
        answers: dict[int, bool] = {}
        for each in self.commands:
            for number, (case, answer) in enumerate(each.command.selection.cases_of(self.test)):
                if answer is not False and not case.is_skipped:
                    answers[number] = bool(answer) or answers.get(number, False)
        return [(self.test.cases[number], answer) for number, answer in answers.items()]

    @property
    def gpus(self) -> int:
        return max((each.gpus for each in self.commands), default=0)

    @property
    def gpus_needed(self) -> dict[str | None, int]:
        platform = self.pipeline.partition("/")[0]
        return {case.id: gpus_needed(case, platform) for case, _ in self.cases}


class PossibleLosses:
    def __init__(self, before: SideTests, after: SideTests, edited: Container[str]) -> None:
        """`edited` are the test files whose own code, or code that they name, has changed."""
        self._before, self._after, self._edited = before, after, edited
        self._conditions = cache(after.conditions.of)
        self._data = {
            path: after.definitions.names_of_data(path) for path in sorted(after.changed_files)
        }
        self._code_changes = cache(self._changed_conditions)

    def of(
        self,
        old: TestFunction,
        new: TestFunction,
        pipeline: str,
        was_certain: bool,
        is_certain: bool,
    ) -> TestLoss | None:
        """The pipeline selects both versions of the test, for certain or not."""
        was, now = PipelineRun(self._before, old, pipeline), PipelineRun(self._after, new, pipeline)
        if old is new and was_certain == is_certain and _keys(was) == _keys(now):
            return None
        if lost := _lost_cases(was, now):
            is_known = all(case.is_certain and is_known_id(case.id) for case in new.cases)
            return TestLoss("lost-cases", is_known and was_certain, _named(lost))
        if reason := next(self._reasons(was, now, is_certain), None):
            return TestLoss("lost", False, reason)
        if was_certain and not is_certain:
            return TestLoss("lost", False, _why_uncertain(now))
        sure_before = {case.id for case, is_sure in was.cases if is_sure and is_known_id(case.id)}
        if unsure := [
            case.id for case, is_sure in now.cases if case.id in sure_before and not is_sure
        ]:
            return TestLoss("lost-cases", False, f"{_named(unsure)}: {_why_uncertain(now)}")
        return None

    def _reasons(self, was: PipelineRun, now: PipelineRun, is_certain: bool) -> Iterator[str]:
        kinds = _kinds_that_matter(was, now)
        if _gains_a_skip_mark(was, now):
            yield "has a new condition that may skip it"
        yield from (why for kind, why in self._code_changes(was.test, now.test) if kind in kinds)
        yield from _too_few_gpus(was, now)
        if {each.settings for each in was.commands} - {each.settings for each in now.commands}:
            for condition in self._conditions(now.test):
                if condition.kind in kinds:
                    yield from _changed_settings(condition, was.commands, now.commands)
        if not is_certain:
            same = {each.unread for each in now.commands}
            yield from (
                each.why_it_differs
                for each in was.commands
                if each.unread not in same and each.unread
            )
            yield from _unread_choice(was, now)

    def _changed_conditions(
        self, old: TestFunction, new: TestFunction
    ) -> list[tuple[SkipKind, str]]:
        """A condition that only moves, as with its fixture to another file, is not new."""
        if old is new:
            return []
        before, after = self._before.conditions, self._after.conditions
        if new.file in self._edited or before.defaults(old) != after.defaults(new):
            conditions = self._conditions(new)
            earlier = before.of(old) if conditions else []
        else:
            conditions, earlier = (
                after.of(new, only_plugins=True),
                before.of(old, only_plugins=True),
            )
        known = {(each.kind, each.code): each.marks for each in earlier}
        changes = []
        for kind, code, holder, marks, only_for in conditions:
            if (kind, code) not in known and only_for:
                changes.append((kind, f"{holder} may skip it for its mark `{min(only_for)}`"))
            elif (kind, code) not in known:
                changes.append((kind, _CAUSES[kind].format(holder)))
            elif changed := sorted(marks - known[kind, code]) or sorted(known[kind, code] - marks):
                changes.append((kind, f"its mark `{changed[0]}` changed, which {holder} looks for"))
            elif read := next(self._data_named_in("\n".join(code)), None):
                changes.append((kind, f"{read} changed, which is read in {holder}"))
        return changes

    def _data_named_in(self, code: str) -> Iterator[str]:
        return (path for path, names in self._data.items() if any(name in code for name in names))


def _keys(run: PipelineRun) -> set[object]:
    return {each.key for each in run.commands}


def _kinds_that_matter(was: PipelineRun, now: PipelineRun) -> set[SkipKind]:
    """The inventory evaluates marks, cases and hooks. Their code matters only where it cannot."""
    earlier = {case.id for case, _ in was.cases}
    shared = [case for case, _ in now.cases if case.id in earlier or not is_known_id(case.id)]
    is_open: dict[SkipKind, bool] = {
        "call": True,
        "twice": True,
        "mark": any(map(_may_be_skipped, shared)),
        "cases": not all(case.is_certain for case, _ in now.cases),
        "hook": not all(is_sure for _, is_sure in now.cases),
    }
    return {kind for kind, matters in is_open.items() if matters}


def _may_be_skipped(case: Case) -> bool:
    """By a mark whose condition is not known. A count of GPUs is known."""
    # Parameters that cannot be read get an uncertain `skip`, since there may be none.
    marks = (
        mark for mark in case.marks if case.is_certain or mark.is_certain or mark.name != "skip"
    )
    return any(mark.name in _SKIP_MARKS and not (mark.gpus and mark.is_certain) for mark in marks)


def _gains_a_skip_mark(was: PipelineRun, now: PipelineRun) -> bool:
    """A case that is new is no loss, whatever its marks."""
    free = {case.id for case, _ in was.cases} - {c.id for c, _ in was.cases if _may_be_skipped(c)}
    return any(case.id in free and _may_be_skipped(case) for case, _ in now.cases)


def _unread_choice(was: PipelineRun, now: PipelineRun) -> Iterator[str]:
    """A command that cannot be read may pick tests by their file, or by marks."""
    doubts = [each.command.doubt.cause for each in now.commands if each.command.doubt]
    if doubts and was.test.file != now.test.file:
        yield f"it moved, and {doubts[0]}"
    may_filter = any(
        not (c.command.call and c.command.selection.knows_options) for c in now.commands
    )
    if doubts and may_filter and (marks := _mark_names(was.test) ^ _mark_names(now.test)):
        yield f"its mark `{min(marks)}` changed, and {doubts[0]}"


def _mark_names(test: TestFunction) -> set[str]:
    names = {mark.name for case in test.cases for mark in case.marks if mark.is_certain}
    return names - {*_SKIP_MARKS, "parametrize", "xfail", "usefixtures", "filterwarnings"}


def _too_few_gpus(was: PipelineRun, now: PipelineRun) -> Iterator[str]:
    """A job that states no GPUs may have any number."""
    before = was.gpus_needed
    for case_id, needed in now.gpus_needed.items():
        if case_id in before and needed > now.gpus:
            had_enough = before[case_id] <= was.gpus or (not was.gpus and before[case_id] < needed)
            if had_enough:
                yield f"needs {counted(needed, 'GPU')}, and its job asks for {now.gpus}"


def _changed_settings(
    condition: SkipCondition, before: Sequence[JobCommand], after: Sequence[JobCommand]
) -> Iterator[str]:
    """Nothing is lost if, for each old command, a new one gives the condition the same values."""

    def read(command: JobCommand) -> Mapping[str, str]:
        return {name: value for name, value in command.settings if condition.reads(name)}

    now = list(map(read, after))
    for old in map(read, before):
        if old not in now:
            names = [name for name in {**old, **now[0]} if old.get(name) != now[0].get(name)]
            yield f"{some_of(names, _MOST_NAMED)} changed, which is read in {condition.holder}"


def _why_uncertain(run: PipelineRun) -> str:
    if run.test.is_collected is None:
        return "pytest may no longer collect it"
    if doubt := next((doubt for each in run.commands for doubt in each.job.found.doubts), None):
        return doubt
    if not any(each.command.is_certain for each in run.commands):
        return "its command now runs only under a condition"
    if missing := [t.path for each in run.commands for t in each.command.selection.missing]:
        return f"its command fails, since it names something that is not in {missing[0]}"
    if any(each.command.selection.hooks for each in run.commands):
        return "a hook may now skip it"
    return "its command may now leave it out"


def _lost_cases(was: PipelineRun, now: PipelineRun) -> list[str | None]:
    if len(was.test.cases) == 1:
        return []
    running = _ids(case for case, _ in now.cases)
    lost = _ids(case for case, _ in was.cases if case.is_certain) - running
    removed = lost - _ids(now.test.cases)
    added = running - _ids(was.test.cases)
    # A parameter that got another value has another id, and is no loss.
    return list((lost - removed if removed.total() <= added.total() else lost).elements())


def _ids(cases: Iterable[Case]) -> Counter[str | None]:
    """Cases whose ids are not known can only be counted."""
    return Counter(case.id if is_known_id(case.id) else UNKNOWN_TEXT for case in cases)


def _named(case_ids: list[str | None]) -> str:
    if all(map(is_known_id, case_ids)):
        return some_of([f"[{each}]" for each in case_ids], _MOST_NAMED)
    return counted(len(case_ids), "case")
