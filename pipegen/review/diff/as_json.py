"""A diff as JSON. See docs/reference/behaviour/review.md."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pipegen.lock.differences import ABSENT
from pipegen.review.diff.fields import FieldChange
from pipegen.review.diff.model import (
    Diff,
    EditCase,
    FileEffect,
    RuleEdit,
    Size,
    StepChange,
    StepPlace,
)
from pipegen.review.folders import common_folders

_MOST_EXAMPLES = 20


def as_json(diff: Diff) -> dict[str, Any]:
    pipelines = [
        {
            "name": pipeline.name,
            "before": pipeline.before and _size_json(pipeline.before),
            "after": pipeline.after and _size_json(pipeline.after),
        }
        for pipeline in diff.pipelines
    ]
    return {
        "base": diff.base,
        "head": diff.head,
        "pipelines": pipelines,
        "changes": list(map(_change_json, diff.changes)),
        "rules": list(map(_rule_json, diff.rules.edits)),
        "effects": list(map(_effect_json, diff.rules.effects)),
        "tests": [vars(c) | {"tests": [test._asdict() for test in c.tests]} for c in diff.tests],
    }


def _size_json(size: Size) -> dict[str, Any]:
    figures = {name: amount and amount.known for name, amount in size._asdict().items()}
    worst, expected = size.gpu_minutes, size.expected_gpu_minutes
    return figures | {
        "unbounded": worst.unknown if worst else (),
        "unmeasured": expected.unknown if expected else (),
    }


def _change_json(change: StepChange) -> dict[str, Any]:
    result: dict[str, Any] = {"kind": change.kind, "steps": _places_json(change.places)}
    if change.kind == "renamed":
        result["old_name"] = change.old_name
    if change.kind == "moved":
        result["follows"] = change.follows and change.follows.name
    return result | {"fields": [_case_json(case) for edit in change.edits for case in edit]}


def _case_json(case: EditCase) -> dict[str, Any]:
    return {**_field_json(case.field_change), "steps": _places_json(case.places)}


def _places_json(places: Iterable[StepPlace]) -> list[dict[str, str]]:
    return [{"pipeline": pipeline, "type": role, "name": name} for pipeline, (role, name) in places]


def _rule_json(edit: RuleEdit) -> dict[str, Any]:
    return {
        **_field_json(edit.field_change),
        "pipelines": edit.pipelines,
        "jobs": edit.jobs,
        "lost_builds": edit.lost_builds,
        "gained_builds": edit.gained_builds,
    }


def _effect_json(effect: FileEffect) -> dict[str, Any]:
    return {
        "kind": "gained" if effect.is_gain else "lost",
        "jobs": effect.jobs,
        "pipelines": effect.pipelines,
        "files": len(effect.files),
        "folders": common_folders(effect.files),
        "examples": effect.files[:_MOST_EXAMPLES],
    }


def _field_json(change: FieldChange) -> dict[str, Any]:
    values = {"field": change.field, "before": change.before, "after": change.after}
    return {name: value for name, value in values.items() if value is not ABSENT}
