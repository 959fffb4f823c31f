"""How long a step takes, and the longest chain of steps in a pipeline."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pipegen.buildkite.graph import Graph
from pipegen.buildkite.steps import flag, walk
from pipegen.catalog.load import Catalog
from pipegen.data import KeyPath
from pipegen.plan.expand import scopes_of
from pipegen.plan.shards import expected_minutes
from pipegen.render.pipeline import RenderedJob, RenderedPipeline
from pipegen.yaml.location import Location

CLOSE_TO_TIMEOUT = 0.8
"""A job that takes this share of its usable minutes may time out on a slow day."""


class Budget(NamedTuple):
    minutes: int
    location: Location


def budget_of(catalog: Catalog, platform: str, level: str) -> Budget | None:
    for scope in reversed(scopes_of(catalog, platform, level)):
        if minutes := getattr(scope.model, "budget_minutes", None):
            return Budget(minutes, scope.location.at("budget_minutes"))
    return None


def usable_minutes(job: RenderedJob) -> int | None:
    """The timeout, less `cleanup_minutes`."""
    cleanup = job.planned.spec.cleanup_minutes if job.planned else None
    return job.timeout and job.timeout - (cleanup or 0)


def worst_minutes(job: RenderedJob) -> int | None:
    """The step's timeout. None if nothing limits its time."""
    return job.timeout if _takes_time(job) else 0


def measured_minutes(job: RenderedJob) -> float | None:
    """The expected time of the step's slowest shard. None if it has not been measured."""
    if not _takes_time(job):
        return 0
    return max((job.planned and expected_minutes(job.planned)) or (), default=None)


def critical_path(
    pipeline: RenderedPipeline, minutes: Callable[[RenderedJob], float | None]
) -> tuple[float, list[RenderedJob]]:
    """The longest chain and its minutes, if no job waits for an agent or for a person.

    A step with unknown minutes counts as 0. Of two equally long chains, the one with more such
    steps wins, and then the one that comes first.
    """
    steps = list(walk(pipeline.document))
    places = {step.path: place for place, step in enumerate(steps)}
    jobs = {job.step.path: job for job in pipeline.jobs}
    graph = Graph.of_steps(steps)
    finish: dict[KeyPath | None, tuple[float, int]] = {None: (0, 0)}
    previous: dict[KeyPath, KeyPath | None] = {}
    for path in graph.order():
        last = None
        for need in sorted(graph.ends_after[path], key=places.__getitem__):
            # A barrier takes no time, but it belongs to the chain of the step that it waits for.
            is_tied = finish[need] == finish[last]
            if finish[need] > finish[last] or (is_tied and last in (None, *graph.ends_after[need])):
                last = need
        own = minutes(jobs[path]) if path in jobs else 0
        previous[path] = last
        finish[path] = (finish[last][0] + (own or 0), finish[last][1] + (own is None))
    end = at = max(places, key=finish.__getitem__, default=None)
    chain = []
    while at is not None:
        chain += [jobs[at]] if at in jobs else []
        at = previous[at]
    return finish[end][0], chain[::-1]


def _takes_time(job: RenderedJob) -> bool:
    step = job.step
    waits_for_build = step.kind == "trigger" and flag(step.fields.get("async")) is not True
    return (step.kind == "command" or waits_for_build) and job.runs
