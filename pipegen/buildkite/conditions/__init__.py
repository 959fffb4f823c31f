"""Buildkite's conditional language, the one in a step's `if`."""

from __future__ import annotations

from pipegen.buildkite.build import Build
from pipegen.buildkite.conditions.parser import parse
from pipegen.buildkite.conditions.terms import Evaluation
from pipegen.buildkite.conditions.tokens import ConditionError

__all__ = ["ConditionError", "condition_fault", "holds"]


def condition_fault(text: str, *, notification: bool = False) -> str | None:
    """Why Buildkite would refuse `text`, as it stands after upload's interpolation."""
    try:
        parse(text, "notification" if notification else "step")
    except ConditionError as error:
        return str(error)
    return None


def holds(text: str, build: Build) -> bool:
    """Raises `ConditionError` for a faulty condition, whichever of its branches `build` takes."""
    return bool(parse(text, "job").value(Evaluation(build)))
