"""How large a pipeline is, and how long it takes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from pipegen.render.pipeline import RenderedPipeline
from pipegen.review.cost import pipeline_cost
from pipegen.review.critical_paths import expected_path, worst_path


class Amount(NamedTuple):
    known: int
    unknown: tuple[str, ...] = ()
    """The jobs that `known` leaves out, since they have no limit or have not been measured."""


class Size(NamedTuple):
    jobs: Amount
    gpu_minutes: Amount | None
    """The worst case. None where no catalogue says how many GPUs the jobs have."""
    expected_gpu_minutes: Amount | None
    """None if no job has been measured."""
    critical_path_minutes: Amount
    expected_critical_path_minutes: Amount | None


def size_of(pipeline: RenderedPipeline) -> Size:
    cost, worst, expected = pipeline_cost(pipeline), worst_path(pipeline), expected_path(pipeline)
    gpu_minutes = cost.expected_gpu_minutes
    return Size(
        Amount(pipeline.job_count),
        _amount(cost.gpu_minutes, cost.unbounded) if pipeline.plan else None,
        None if gpu_minutes is None else _amount(gpu_minutes, cost.unmeasured),
        _amount(worst.minutes, worst.unknown),
        _amount(expected.minutes, expected.unknown) if expected else None,
    )


def _amount(known: float, unknown: Iterable[str]) -> Amount:
    return Amount(round(known), tuple(sorted(unknown)))
