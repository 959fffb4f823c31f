"""Adds a step's `skip`, `if` and other conditions, which Buildkite applies, to a decision."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipegen.buildkite.interpolation import has_variables
from pipegen.buildkite.steps import Step, skip_of
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.plan.model import Plan, PlannedJob, PlanStep, members
from pipegen.selection.model import Decision

_CONDITIONS = sorted(JobFields.fields_with(Trait.CONDITION))


class Result(NamedTuple):
    """A decision, with the step's `skip` applied and its other conditions named."""

    job: PlannedJob
    runs: bool
    code: str
    reason: str


def with_conditions(plan: Plan, decisions: Iterable[Decision]) -> Iterator[Result]:
    entries = {(job.level, job.name): entry for entry in plan.entries for job in members(entry)}
    for decision in decisions:
        job = decision.job
        result = Result(job, decision.runs, decision.code, decision.reason)
        steps = (job, entries[job.level, job.name]) if decision.runs else ()
        if skip := next(filter(None, map(_skip, steps)), None):
            reason = "it has `skip`" if skip is True else f"skipped: {skip}"
            result = Result(job, False, "skipped", reason)
        elif names := [f"`{name}`" for name in _CONDITIONS if any(s.field(name) for s in steps)]:
            reason = f"{decision.reason}; Buildkite then applies {' and '.join(names)}"
            result = result._replace(reason=reason)
        yield result


def _skip(step: PlanStep) -> str | bool:
    """A `skip` with a variable does not count, since it may expand to nothing."""
    skip = skip_of(Step((), step.kind, {"skip": step.field("skip")}))
    return False if isinstance(skip, str) and has_variables(skip) else skip
