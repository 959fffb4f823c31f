"""The most GPU time that a pipeline can take from each queue."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pipegen.buildkite.steps import copies, matrix_cells, skip_of, with_cell
from pipegen.data import listed
from pipegen.render.pipeline import Pipeline, RenderedJob
from pipegen.yaml.scalars import as_text

_DEFAULT_QUEUE = "(default)"


@dataclass(frozen=True)
class Cost:
    """The worst case: every job runs until its timeout, and none is retried."""

    jobs: int
    gpu_minutes: int
    unbounded: tuple[str, ...] = ()
    """Jobs that hold GPUs and have no known limit. `gpu_minutes` is then not a worst case."""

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
    return Cost(
        sum(part.jobs for part in parts),
        sum(part.gpu_minutes for part in parts),
        tuple(dict.fromkeys(name for part in parts for name in part.unbounded)),
    )


def queue_costs(platform: str, level: str, pipeline: Pipeline) -> list[QueueCost]:
    by_queue: dict[str, list[Cost]] = {}
    for job in pipeline.jobs:
        if job.step.kind != "command" or skip_of(job.step):
            continue
        # With a variable for `parallelism`, the number of shards is unknown.
        is_unknown = job.timeout is None or isinstance(job.step.fields.get("parallelism"), str)
        unbounded = (job.name,) if job.gpus and is_unknown else ()
        for queue, count in _queues(job, pipeline).items():
            cost = Cost(count, count * job.gpus * (job.timeout or 0), unbounded)
            by_queue.setdefault(queue, []).append(cost)
    return [QueueCost(platform, level, queue, total(by_queue[queue])) for queue in sorted(by_queue)]


def _queues(job: RenderedJob, pipeline: Pipeline) -> Counter[str]:
    """How many jobs go to each queue: a matrix may spread them over several."""
    fields = job.step.fields
    tags = dict([*_tags(pipeline.document.get("agents")), *_tags(fields.get("agents"))])
    queue = tags.get("queue") or _DEFAULT_QUEUE
    if matrix := fields.get("matrix"):
        return Counter(with_cell(queue, cell) for cell in matrix_cells(matrix))
    return Counter({queue: copies(fields)})


def _tags(agents: Any) -> Iterator[tuple[str, str]]:
    if isinstance(agents, dict):
        return ((name, as_text(value)) for name, value in agents.items())
    return (as_text(tag).partition("=")[::2] for tag in listed(agents))
