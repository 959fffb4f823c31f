"""A diff as headings and lines, which the text and Markdown formats share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pipegen.buildkite.emit import inline_json
from pipegen.data import grouped
from pipegen.findings import counted, some_of
from pipegen.lock.differences import ABSENT
from pipegen.lock.snapshot import TOP_LEVEL, PartName, Role
from pipegen.review.diff.fields import FieldChange
from pipegen.review.diff.grouping import names_in, pipelines_in
from pipegen.review.diff.model import (
    ChangedTest,
    Diff,
    Edit,
    EditCase,
    FileEffect,
    RuleEdit,
    StepChange,
    StepPlace,
    TestChange,
)
from pipegen.review.folders import common_folders

_MOST_NAMES = 3
"""Of pipelines, jobs or folders in one sentence."""
_MOST_JOBS_OF_A_CHANGE = 12
_NAMES_PER_LINE = 6
_MOST_CASES = 4
_MOST_EFFECTS = 20
_MOST_TEST_LINES = 10
_WIDEST_PAIR = 70
_NOUNS: dict[Role, str] = {"job": "job", "setup": "setup step", "group": "group"}
_VERBS = {
    "lost": ("no longer runs", "no longer run", "may no longer run"),
    "gained": ("now runs", "now run", "may now run"),
}
"""For one pipeline, for several, and where it is not certain."""
_CAUSES = {"deleted": " (deleted)", "unread": " (their files cannot be read)"}


class Section(NamedTuple):
    """A heading and its lines, for the text and Markdown formats."""

    verb: str
    """The first word of the heading, if it is to stand out."""
    title: str
    lines: Sequence[str] = ()
    """Each starts with "-", "+" or a space, as in a unified diff."""


def headline(diff: Diff) -> str:
    counts = {"pipeline": len(diff.pipelines), "selection rule": len(diff.rules.edits)}
    changed = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    lost = {test.id for change in diff.tests if change.is_loss for test in change.tests}
    is_sure = all(change.certain for change in diff.tests if change.is_loss)
    news = [f"{counted(len(lost), 'test')} lost{'' if is_sure else ' or in doubt'}"] if lost else []
    news += [f"{changed} changed"] if changed else []
    return f"{', '.join(news) or 'No pipeline changes'} between {diff.base} and {diff.head}"


def loss_sections(diff: Diff) -> list[Section]:
    """The lost tests, which are shown first."""
    return list(_test_sections([change for change in diff.tests if change.is_loss], diff))


def other_sections(diff: Diff) -> list[Section]:
    return [
        *_rule_sections(diff),
        *(Section(c.kind, _step_title(c, diff), list(_step_lines(c, diff))) for c in diff.changes),
        *_test_sections([change for change in diff.tests if not change.is_loss], diff),
    ]


def _pipelines(names: Sequence[str], diff: Diff) -> str:
    """A few are listed. Among more, `amd/*` is a whole platform and `*/merge` a whole level."""
    if len(names) <= _MOST_NAMES:
        return ", ".join(names)
    if len(names) == len(diff.compared):
        return f"all {len(names)} pipelines"
    with_levels = [name for name in diff.compared if "/" in name]
    wholes = grouped(with_levels, lambda name: f"{name.partition('/')[0]}/*")
    wholes |= grouped(with_levels, lambda name: f"*/{name.partition('/')[2]}")
    shown, rest = [], list(names)
    for pattern, members in sorted(wholes.items(), key=lambda whole: -len(whole[1])):
        if set(members).issubset(names) and len(set(members).intersection(rest)) > 1:
            shown.append(pattern)
            rest = [name for name in rest if name not in members]
    shown += rest
    if len(shown) <= _MOST_NAMES:
        return ", ".join(shown)
    return f"{len(names)} pipelines ({', '.join(shown[:_MOST_NAMES])}, ...)"


def _test_sections(changes: Iterable[TestChange], diff: Diff) -> Iterator[Section]:
    listed: set[ChangedTest] = set()
    for change in changes:
        # The tests that now run nowhere come first, and need not be named again for each pipeline.
        others = [test for test in change.tests if test not in listed]
        lines = _test_lines(others, "+" if change.kind == "gained" else "-")
        yield Section("", _test_title(change, diff), list(lines))
        listed.update(change.tests if change.kind == "unrun" else ())


def _test_title(change: TestChange, diff: Diff) -> str:
    count = len(change.tests)
    folders = [folder or "." for folder in common_folders(test.file for test in change.tests)]
    where = f"in {some_of(folders, _MOST_NAMES)}"
    runs = "runs" if count == 1 else "run"
    if change.kind == "unrun":
        return f"{counted(count, 'test')} {where} now {runs} nowhere"
    if change.kind == "new-unrun":
        return f"{counted(count, 'new test')} {where} {runs} nowhere"
    one, several, perhaps = _VERBS["gained" if change.kind == "gained" else "lost"]
    verb = perhaps if not change.certain else one if len(change.pipelines) == 1 else several
    what = ("some cases of " if change.kind == "lost-cases" else "") + counted(count, "test")
    cause = _CAUSES.get(change.kind, "")
    return f"{_pipelines(change.pipelines, diff)} {verb} {what} {where}{cause}"


def _test_lines(tests: Sequence[ChangedTest], sign: str) -> Iterator[str]:
    """A few tests are named. Many are counted by file."""
    if len(tests) <= _MOST_TEST_LINES:
        entries = [(test.id, test.reason) for test in tests]
    else:
        counts = Counter((test.file, test.reason) for test in tests).most_common()
        entries = [(f"{file}: {counted(count, 'test')}", why) for (file, why), count in counts]
    for name, reason in entries[:_MOST_TEST_LINES]:
        yield f"{sign} {name}  ({reason})" if reason else f"{sign} {name}"
    if len(entries) > _MOST_TEST_LINES:
        yield f"  and {counted(len(entries) - _MOST_TEST_LINES, 'more file')}"


def _rule_sections(diff: Diff) -> Iterator[Section]:
    for edit in diff.rules.edits:
        lines = [*_field_lines(edit.field_change), *_build_lines(edit)]
        yield Section("changed", _rule_title(edit, diff), lines)
    alike = grouped(diff.rules.effects, lambda effect: (effect.is_gain, _folders(effect)))
    if lines := [_effect_line(effects, diff) for effects in alike.values()]:
        if rest := lines[_MOST_EFFECTS:]:
            losses = sum(line.startswith("-") for line in rest)
            lines[_MOST_EFFECTS:] = [f"  and {len(rest):,} more ({losses:,} lost); JSON has all"]
        yield Section("", "Effect of these rules on --changed", lines)


def _rule_title(edit: RuleEdit, diff: Diff) -> str:
    if not edit.pipelines:
        return "a path set"
    what = f"the sources of {some_of(edit.jobs, _MOST_NAMES)}" if edit.jobs else "a selection rule"
    return f"{what} in {_pipelines(edit.pipelines, diff)}"


def _build_lines(edit: RuleEdit) -> Iterator[str]:
    kind, _, part = edit.field_change.field.partition(".")
    subject = f"the part {part}" if part else "the level"
    does = "{} runs every job" if kind == "run_all_when" else "is {} picked"
    yield from (f"- {subject} {does.format('no longer')} for {each}" for each in edit.lost_builds)
    yield from (f"+ {subject} {does.format('now')} for {each}" for each in edit.gained_builds)


def _effect_line(effects: Sequence[FileEffect], diff: Diff) -> str:
    """The effects have the same folders. Their counts can differ by each job's own test files."""
    jobs = list(dict.fromkeys(job for effect in effects for job in effect.jobs))
    pipelines = list(dict.fromkeys(name for effect in effects for name in effect.pipelines))
    counts = {len(effect.files) for effect in effects}
    sign, adverb = ("+", "now") if effects[0].is_gain else ("-", "no longer")
    subject = f"{some_of(jobs, _MOST_NAMES)} {adverb} {'runs' if len(jobs) == 1 else 'run'}"
    files = f"{'up to ' if len(counts) > 1 else ''}{counted(max(counts), 'file')}"
    where = f"under {some_of(_folders(effects[0]), _MOST_NAMES)}"
    return f"{sign} {subject} for {files} {where}  (in {_pipelines(pipelines, diff)})"


def _folders(effect: FileEffect) -> tuple[str, ...]:
    return tuple(f"{folder or '.'}/" for folder in common_folders(effect.files))


def _step_title(change: StepChange, diff: Diff) -> str:
    """The rest of the heading, after a verb such as "changed"."""
    names = names_in(change.places)
    subject = str(names[0]) if len(names) == 1 else _count_by_role(names)
    if change.old_name is not None:
        subject = f"{PartName(names[0].role, change.old_name)} -> {names[0].name}"
    if change.kind == "moved":
        subject += f" to follow {change.follows}" if change.follows else " to the top"
    return f"{subject} in {_pipelines(pipelines_in(change.places), diff)}"


def _step_lines(change: StepChange, diff: Diff) -> Iterator[str]:
    names = names_in(change.places)
    if len(names) > 1 and change.kind == "changed":
        yield f"  ({some_of(names, _MOST_JOBS_OF_A_CHANGE)})"
    elif len(names) > 1:
        sign = "+" if change.kind == "added" else "-"
        for at in range(0, len(names), _NAMES_PER_LINE):
            yield f"{sign} {', '.join(map(str, names[at : at + _NAMES_PER_LINE]))}"
    scope = _Scope(change.places, diff)
    for edit in change.edits:
        yield from _edit_lines(edit, scope, is_new=change.kind == "added")


class _Scope:
    """Names the jobs or pipelines that a case applies to, unless that is all of the change's."""

    def __init__(self, places: Sequence[StepPlace], diff: Diff) -> None:
        self._diff = diff
        self._total = len(places)
        self._by_name = Counter(place.part for place in places)
        self._by_pipeline = Counter(place.pipeline for place in places)

    def of(self, case: EditCase) -> str:
        count, names, pipelines = len(case.places), names_in(case.places), pipelines_in(case.places)
        if count == self._total:
            return ""
        if count == sum(self._by_pipeline[pipeline] for pipeline in pipelines):
            return f"  (in {_pipelines(pipelines, self._diff)})"
        some = some_of(names, _MOST_NAMES)
        if count == sum(self._by_name[name] for name in names):
            return f"  ({some})"
        return f"  ({some} in {_pipelines(pipelines, self._diff)})"


def _edit_lines(edit: Edit, scope: _Scope, is_new: bool) -> Iterator[str]:
    shown = edit
    if shown[0].field_change.is_multiline:  # show each job once, not once for each pipeline
        shown = tuple({case.places[0].part: case for case in reversed(shown)}.values())[::-1]
    if len(shown) > _MOST_CASES:
        shown = shown[:1]
    for case in shown:
        yield from _field_lines(case.field_change, scope.of(case))
    if others := sum(len(case.places) for case in edit if case not in shown):
        how = "other values" if is_new else "the same edit"
        yield f"    and {how} in {counted(others, 'more step')}"


def _field_lines(change: FieldChange, where: str = "") -> Iterator[str]:
    if pair := _on_one_line(change):
        yield f"{pair}{where}"
    else:
        yield f"  {change.field}:{where}"
        yield from (f"{line[0]}  {line[1:]}" for line in change.lines)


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
