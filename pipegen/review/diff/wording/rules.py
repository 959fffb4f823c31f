"""Edits to the selection rules and their effects, as headings and lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pipegen.data import grouped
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
    alike = grouped(rules.effects, lambda effect: (effect.is_gain, _folders(effect)))
    if lines := [_sentence(effects) for effects in alike.values()]:
        if rest := lines[_MOST_EFFECTS:]:
            losses = sum(line.startswith("-") for line in rest)
            lines[_MOST_EFFECTS:] = [f"  and {len(rest):,} more ({losses:,} lost); JSON has all"]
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


def _sentence(effects: Sequence[FileEffect]) -> str:
    """For effects on the same folders. Each job's own tests make the numbers differ a little."""
    jobs = list(dict.fromkeys(job for effect in effects for job in effect.jobs))
    pipelines = list(dict.fromkeys(name for effect in effects for name in effect.pipelines))
    counts = {len(effect.files) for effect in effects}
    sign, adverb = ("+", "now") if effects[0].is_gain else ("-", "no longer")
    subject = f"{some_of(jobs, _MOST_NAMES)} {adverb} {'runs' if len(jobs) == 1 else 'run'}"
    files = f"{'up to ' if len(counts) > 1 else ''}{counted(max(counts), 'file')}"
    where = f"under {some_of(_folders(effects[0]), _MOST_NAMES)}"
    return f"{sign} {subject} for {files} {where}  (in {some_of(pipelines, _MOST_NAMES)})"


def _folders(effect: FileEffect) -> tuple[str, ...]:
    return tuple(f"{folder or '.'}/" for folder in common_folders(effect.files))
