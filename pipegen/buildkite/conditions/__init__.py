"""Buildkite's conditional language, the one in a step's `if`."""

from __future__ import annotations

from pipegen.buildkite.build import Build
from pipegen.buildkite.conditions.parser import parse
from pipegen.buildkite.conditions.terms import Evaluation
from pipegen.buildkite.conditions.tokens import ConditionError
from pipegen.buildkite.conditions.variables import Place

__all__ = ["ConditionError", "condition_fault", "holds", "job_condition_fault"]


def condition_fault(text: str, *, notification: bool = False) -> str | None:
    """Why Buildkite would refuse `text`, as it stands after upload's interpolation."""
    error = _fault(text, "notification" if notification else "step")
    return str(error) if error else None


def job_condition_fault(text: str) -> ConditionError | None:
    """The error that `holds` would raise for `text`, whatever the build."""
    return _fault(text, "job")


def holds(text: str, build: Build) -> bool:
    """Raises `ConditionError` for a faulty condition, whichever of its branches `build` takes."""
    return bool(parse(text, "job").value(Evaluation(build)))


def _fault(text: str, place: Place) -> ConditionError | None:
    try:
        parse(text, place)
    except ConditionError as error:
        return error
    return None
