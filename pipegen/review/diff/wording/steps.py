"""Changes to steps, as headings and lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pipegen.buildkite.emit import inline_json
from pipegen.findings import counted, some_of
from pipegen.lock.differences import ABSENT
from pipegen.lock.snapshot import TOP_LEVEL, PartName, Role
from pipegen.review.diff.fields import FieldChange
from pipegen.review.diff.gather import names_in, pipelines_in
from pipegen.review.diff.model import Edit, EditCase, Section, StepChange, StepPlace

_MOST_CASES = 4
_MOST_NAMES = 12
_MOST_NAMES_PER_CASE = 3
_NAMES_PER_LINE = 6
_WIDEST_PAIR = 70
_NOUNS: dict[Role, str] = {"job": "job", "setup": "setup step", "group": "group"}


def step_section(change: StepChange) -> Section:
    return Section(change.kind, _title(change), list(_body(change)))


def field_lines(change: FieldChange, where: str = "") -> Iterator[str]:
    if pair := _on_one_line(change):
        yield f"{pair}{where}"
    else:
        yield f"  {change.field}:{where}"
        yield from (f"{line[0]}  {line[1:]}" for line in change.lines)


def _title(change: StepChange) -> str:
    """What follows the change's kind."""
    names = names_in(change.places)
    subject = str(names[0]) if len(names) == 1 else _count_by_role(names)
    if change.old_name is not None:
        subject = f"{PartName(names[0].role, change.old_name)} -> {names[0].name}"
    if change.kind == "moved":
        subject += f" to follow {change.follows}" if change.follows else " to the top"
    return f"{subject} in {', '.join(pipelines_in(change.places))}"


def _body(change: StepChange) -> Iterator[str]:
    names = names_in(change.places)
    if len(names) > 1 and change.kind == "changed":
        yield f"  ({some_of(names, _MOST_NAMES)})"
    elif len(names) > 1:
        sign = "+" if change.kind == "added" else "-"
        for at in range(0, len(names), _NAMES_PER_LINE):
            yield f"{sign} {', '.join(map(str, names[at : at + _NAMES_PER_LINE]))}"
    scope = _Scope(change.places)
    for edit in change.edits:
        yield from _edit_lines(edit, scope, is_new=change.kind == "added")


class _Scope:
    """Says which of a change's places a case is about, in few words."""

    def __init__(self, places: Sequence[StepPlace]) -> None:
        self._total = len(places)
        self._by_name = Counter(place.part for place in places)
        self._by_pipeline = Counter(place.pipeline for place in places)

    def of(self, case: EditCase) -> str:
        count, names, pipelines = len(case.places), names_in(case.places), pipelines_in(case.places)
        if count == self._total:
            return ""
        if count == sum(self._by_pipeline[pipeline] for pipeline in pipelines):
            return f"  (in {', '.join(pipelines)})"
        some = some_of(names, _MOST_NAMES_PER_CASE)
        if count == sum(self._by_name[name] for name in names):
            return f"  ({some})"
        return f"  ({some} in {some_of(pipelines, _MOST_NAMES_PER_CASE)})"


def _edit_lines(edit: Edit, scope: _Scope, is_new: bool) -> Iterator[str]:
    shown = edit
    if shown[0].field_change.is_multiline:  # show each job once, not once for each pipeline
        shown = tuple({case.places[0].part: case for case in reversed(shown)}.values())[::-1]
    if len(shown) > _MOST_CASES:
        shown = shown[:1]
    for case in shown:
        yield from field_lines(case.field_change, scope.of(case))
    if others := sum(len(case.places) for case in edit if case not in shown):
        how = "other values" if is_new else "the same edit"
        yield f"    and {how} in {counted(others, 'more step')}"


def _on_one_line(change: FieldChange) -> str | None:
    if change.is_multiline:
        return None
    if change.before is ABSENT:
        return f"+ {change.field}: {_scalar(change.after)}"
    if change.after is ABSENT:
        return f"- {change.field}: {_scalar(change.before)}"
    before, after = _scalar(change.before), _scalar(change.after)
    if before == after:  # `1` and "1"
        before, after = inline_json(change.before), inline_json(change.after)
    fits = len(before) + len(after) <= _WIDEST_PAIR
    return f"  {change.field}: {before} -> {after}" if fits else None


def _scalar(value: Any) -> str:
    return (
        value if isinstance(value, str) and value and value == value.strip() else inline_json(value)
    )


def _count_by_role(names: Sequence[PartName]) -> str:
    roles = Counter(name.role for name in names)
    counts = [counted(roles[role], noun) for role, noun in _NOUNS.items() if roles[role]]
    return ", ".join([*counts, str(TOP_LEVEL)] if TOP_LEVEL in names else counts)
