"""Edits to the selection rules and their effects, as headings and lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pipegen.findings import counted, some_of
from pipegen.review.diff.model import FileEffect, RuleChanges, RuleEdit, Section
from pipegen.review.diff.wording.steps import field_lines
from pipegen.review.folders import common_folders

_MOST_NAMES = 4
_MOST_EFFECTS = 20


def rule_sections(rules: RuleChanges) -> Iterator[Section]:
    for edit in rules.edits:
        lines = [*field_lines(edit.field_change), *_build_lines(edit)]
        yield Section("changed", _title(edit), lines)
    if effects := rules.effects:
        lines = [f"{'-+'[each.is_gain]} {_sentence(each)}" for each in effects[:_MOST_EFFECTS]]
        if rest := effects[_MOST_EFFECTS:]:
            losses = sum(not effect.is_gain for effect in rest)
            lines.append(f"  and {len(rest):,} more, of which {losses:,} run less; JSON has all")
        yield Section("", "Effect of these rules on --changed", lines)


def _title(edit: RuleEdit) -> str:
    if not edit.pipelines:
        return "a path set"
    what = f"the sources of {some_of(edit.jobs, _MOST_NAMES)}" if edit.jobs else "a selection rule"
    return f"{what} in {', '.join(edit.pipelines)}"


def _build_lines(edit: RuleEdit) -> Iterator[str]:
    kind, _, part = edit.field_change.field.partition(".")
    subject = f"the part {part}" if part else "the level"
    does = "{} runs every job" if kind == "run_all_when" else "is {} picked"
    yield from (f"- {subject} {does.format('no longer')} for {each}" for each in edit.lost_builds)
    yield from (f"+ {subject} {does.format('now')} for {each}" for each in edit.gained_builds)


def _sentence(effect: FileEffect) -> str:
    adverb = "now" if effect.is_gain else "no longer"
    verb = "runs" if len(effect.jobs) == 1 else "run"
    jobs, pipelines = some_of(effect.jobs, _MOST_NAMES), some_of(effect.pipelines, _MOST_NAMES)
    return f"{jobs} {adverb} {verb} for {_files(effect.files)}  (in {pipelines})"


def _files(paths: Sequence[str]) -> str:
    folders = [f"{folder or '.'}/" for folder in common_folders(paths)]
    return f"{counted(len(paths), 'file')} under {some_of(folders, _MOST_NAMES)}"
