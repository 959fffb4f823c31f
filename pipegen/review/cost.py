"""The GPU time that a pipeline takes from each queue: at worst, and as measured."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pipegen.buildkite.steps import copies, matrix_cells, with_cell
from pipegen.buildkite.tags import agent_tags
from pipegen.data import grouped
from pipegen.plan.shards import expected_minutes
from pipegen.render.pipeline import RenderedJob, RenderedPipeline

_DEFAULT_QUEUE = "(default)"


@dataclass(frozen=True)
class Cost:
    jobs: int
    gpu_minutes: int
    """The worst case: every job runs until its timeout, and none is retried."""
    unbounded: tuple[str, ...] = ()
    """Jobs that hold GPUs and have no known limit. `gpu_minutes` is then not a worst case."""
    expected_gpu_minutes: float | None = None
    """The sum over the measured jobs. None if no job has been measured."""
    unmeasured: tuple[str, ...] = ()
    """Jobs that hold GPUs and have not been measured."""

    @property
    def gpu_hours(self) -> float:
        return self.gpu_minutes / 60


@dataclass(frozen=True)
class QueueCost:
    platform: str
    level: str
    queue: str
    cost: Cost


def total(costs: Iterable[Cost]) -> Cost:
    parts = list(costs)
    measured = [p.expected_gpu_minutes for p in parts if p.expected_gpu_minutes is not None]
    return Cost(
        sum(part.jobs for part in parts),
        sum(part.gpu_minutes for part in parts),
        tuple(dict.fromkeys(name for part in parts for name in part.unbounded)),
        round(sum(measured), 2) if measured else None,
        tuple(dict.fromkeys(name for part in parts for name in part.unmeasured)),
    )


def pipeline_cost(pipeline: RenderedPipeline) -> Cost:
    return total(cost for _, cost in _job_costs(pipeline))


def queue_costs(platform: str, level: str, pipeline: RenderedPipeline) -> list[QueueCost]:
    by_queue = grouped(_job_costs(pipeline), lambda each: each[0])
    return [
        QueueCost(platform, level, queue, total(cost for _, cost in by_queue[queue]))
        for queue in sorted(by_queue)
    ]


def _job_costs(pipeline: RenderedPipeline) -> Iterator[tuple[str, Cost]]:
    """The cost of each job, with its queue."""
    for job in pipeline.jobs:
        if job.step.kind != "command" or not job.runs:
            continue
        name = (job.name,) if job.gpus else ()
        # With a variable for `parallelism`, the number of shards is unknown.
        is_known = job.timeout is not None and not isinstance(job.step.get("parallelism"), str)
        measured = expected_minutes(job.planned) if job.planned else None
        for queue, count in _queues(job, pipeline).items():
            gpus = count * job.gpus
            expected = gpus * sum(measured) / len(measured) if measured else None
            unbounded, unmeasured = () if is_known else name, () if measured else name
            yield queue, Cost(count, gpus * (job.timeout or 0), unbounded, expected, unmeasured)


def _queues(job: RenderedJob, pipeline: RenderedPipeline) -> Counter[str]:
    """How many jobs go to each queue: a matrix may spread them over several."""
    fields = job.step.fields
    queue = agent_tags(pipeline.document, fields).get("queue") or _DEFAULT_QUEUE
    if matrix := fields.get("matrix"):
        return Counter(with_cell(queue, cell) for cell in matrix_cells(matrix))
    return Counter({queue: copies(fields)})
