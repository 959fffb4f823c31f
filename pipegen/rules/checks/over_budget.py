"""A level whose measured jobs are enough to take it past its `budget_minutes`."""

from __future__ import annotations

from pipegen.findings import some_of
from pipegen.render.duration import budget_of, critical_path, measured_minutes
from pipegen.render.pipeline import RenderedJob
from pipegen.rules.model import ProjectScope, Reporter, Rule


def check_project(scope: ProjectScope, report: Reporter) -> None:
    catalog = scope.project.catalog
    for pipeline in scope.uploads if catalog.timings else ():
        plan = pipeline.plan
        if not plan or not (budget := budget_of(catalog, plan.platform, plan.levels[0])):
            continue
        minutes, chain = critical_path(pipeline, _minutes)
        if minutes > budget.minutes:
            names = some_of([job.name for job in chain if _minutes(job)], 5)
            message = (
                f"{pipeline.name} is expected to take {minutes:.1f} minutes, over its budget of "
                f"{budget.minutes}; its longest chain is {names}"
            )
            report(budget.location, message)


def _minutes(job: RenderedJob) -> float | None:
    """As for `qualify`, the budget does not cover the setup steps."""
    return 0 if job.planned and job.planned.is_setup else measured_minutes(job)


RULE = Rule(
    "over-budget",
    "warning",
    "A level that is expected to pass its `budget_minutes`",
    check_project=check_project,
)
