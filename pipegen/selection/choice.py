"""What selection decides. Every decision keeps its reason."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipegen.plan.model import Plan, PlannedJob
from pipegen.render.pipeline import RenderedPipeline

Runs = Literal["in-level", "named", "run-all", "unknown-changes", "needed", "no-dependants"]
Changed = Literal[
    "definition-changed", "setup-changed", "sources-changed", "tests-changed", "no-sources"
]
Unchanged = Literal["ignored-changes", "sources-unchanged", "on-request"]
LeftOut = Literal["other-part", "not-named", "not-needed", "no-setup", "duplicate"]
Code = Runs | Changed | Unchanged | LeftOut


class Reason(NamedTuple):
    code: Code
    """For programs. Unlike the text, it stays the same from one version to the next."""
    text: str


IGNORABLE = Reason("ignored-changes", "every changed file is under changes.ignore")
UNNEEDED = Reason("not-needed", "no job that runs needs it")


@dataclass(frozen=True)
class Decision:
    job: PlannedJob
    runs: bool
    code: Code
    reason: str


@dataclass(frozen=True)
class Selection:
    plan: Plan
    """What is left to render."""
    notes: tuple[str, ...]
    decisions: tuple[Decision, ...]


@dataclass(frozen=True)
class Choice:
    """A selection, rendered."""

    pipeline: RenderedPipeline
    """With `steps: []` if there is nothing to do."""
    levels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """One line each: why these levels, what was compared, why everything or nothing runs."""
    decisions: tuple[Decision, ...] = ()
    """One for each step of the levels, setup steps included, in order."""
    narrowed_to: tuple[str, ...] = ()
    """The names in the build's variable, if somebody has asked for only some jobs."""
