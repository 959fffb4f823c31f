"""The longest chain of steps in a pipeline: at worst, and as measured."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from pipegen.buildkite.steps import walk
from pipegen.render.duration import critical_path, measured_minutes, worst_minutes
from pipegen.render.pipeline import RenderedJob, RenderedPipeline


@dataclass(frozen=True)
class CriticalPath:
    """With a free agent for every job, and no time spent at block or input steps."""

    steps: tuple[int, ...]
    """Each step's index among all the pipeline's steps and groups."""
    minutes: int
    unknown: tuple[str, ...]
    """Steps anywhere in the pipeline whose time is not known, and which could take longer."""


def worst_path(pipeline: RenderedPipeline) -> CriticalPath:
    return _path(pipeline, worst_minutes)


def expected_path(pipeline: RenderedPipeline) -> CriticalPath | None:
    """None if no job has been measured."""
    return _path(pipeline, measured_minutes) if any(map(measured_minutes, pipeline.jobs)) else None


def _path(
    pipeline: RenderedPipeline, minutes: Callable[[RenderedJob], float | None]
) -> CriticalPath:
    length, chain = critical_path(pipeline, minutes)
    places = {step.path: place for place, step in enumerate(walk(pipeline.document))}
    unknown = tuple(job.name for job in pipeline.jobs if minutes(job) is None)
    return CriticalPath(tuple(places[job.step.path] for job in chain), round(length), unknown)
