"""Which of a build's job records belong to which job of the pipeline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pipegen.buildkite.interpolation import InterpolationError, interpolate
from pipegen.buildkite.rest import BuildRecord, JobRecord
from pipegen.buildkite.scalars import as_text
from pipegen.buildkite.steps import copies, matrix_cells, with_cell
from pipegen.data import listed
from pipegen.render.pipeline import RenderedJob

Cell = Mapping[str, str]


@dataclass(frozen=True)
class Run:
    """A job, or one shard or matrix cell of it, and what the build has to show for it."""

    job: RenderedJob
    part: str
    """Such as `2/4` or a cell's values; empty for a job that is not split."""
    attempts: tuple[JobRecord, ...]
    """In order. None means that the build does not have the job."""
    mismatch: str = ""
    """How the build's step differs from the pipeline's, so that its result proves nothing."""

    @property
    def name(self) -> str:
        return f"{self.job.name} [{self.part}]" if self.part else self.job.name

    @property
    def last(self) -> JobRecord | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def retries(self) -> int:
        """A build that was saved without its earlier attempts still has traces of them."""
        if not (last := self.last):
            return 0
        earlier = max(len(self.attempts) - 1, last.retries_count or 0, bool(last.retry_source))
        return earlier + last.is_superseded


class Matcher:
    """Matches by step key alone: labels are neither unique nor stable."""

    def __init__(self, build: BuildRecord) -> None:
        self._build = build
        self._by_key: dict[str | None, list[JobRecord]] = {}
        for record in build.jobs:
            self._by_key.setdefault(record.step_key, []).append(record)

    def key(self, job: RenderedJob) -> str:
        return self._as_uploaded(job.step.key or "")

    def records(self, job: RenderedJob) -> list[JobRecord]:
        return self._by_key.get(self.key(job), [])

    def runs(self, job: RenderedJob) -> list[Run]:
        records = self.records(job)
        if matrix := job.step.fields.get("matrix"):
            return self._cells(job, matrix_cells(matrix), records)
        return _shards(job, records)

    def _cells(
        self, job: RenderedJob, written: list[dict[str, str]], records: list[JobRecord]
    ) -> list[Run]:
        cells = [{name: self._as_uploaded(text) for name, text in c.items()} for c in written]
        label = self._as_uploaded(as_text(job.step.get("label")))
        attempts: list[list[JobRecord]] = [[] for _ in cells]
        places: dict[str | None, int] = {}
        mismatch = ""
        # Latest first, so that an earlier attempt can follow the one that replaced it.
        for record in reversed(_in_order(records)):
            fitting = [place for place, cell in enumerate(cells) if _fits(record, cell, label)]
            if not fitting:
                mismatch = "the build's matrix has a cell that the pipeline's has not"
                continue
            free = next((place for place in reversed(fitting) if not attempts[place]), fitting[0])
            place = places.get(record.retried_in_job_id or "", free)
            places[record.id] = place
            attempts[place].insert(0, record)
        return [
            Run(job, ", ".join(cell.values()), tuple(own), mismatch)
            for cell, own in zip(cells, attempts, strict=True)
        ]

    def _as_uploaded(self, text: str) -> str:
        try:
            return interpolate(text, self._build.variable)
        except InterpolationError:
            return text


def _shards(job: RenderedJob, records: Sequence[JobRecord]) -> list[Run]:
    by_index: dict[int, list[JobRecord]] = {}
    for record in _in_order(records):
        by_index.setdefault(record.parallel_group_index or 0, []).append(record)
    sizes = {record.parallel_group_total for record in records if record.parallel_group_total}
    largest = max([*sizes, max(by_index, default=0) + 1])
    is_set_at_upload = "$" in as_text(job.step.fields.get("parallelism"))
    total = largest if is_set_at_upload else copies(job.step.fields)
    other = largest if largest > total else min(sizes, default=total)
    mismatch = f"the build splits it in {other}, the pipeline in {total}" if other != total else ""
    return [
        Run(job, f"{index + 1}/{total}" * (total > 1), tuple(by_index.get(index, ())), mismatch)
        for index in range(total)
    ]


def _in_order(records: Sequence[JobRecord]) -> list[JobRecord]:
    return sorted(records, key=lambda record: (not record.is_superseded, record.retries_count or 0))


def _fits(record: JobRecord, cell: Cell, label: str) -> bool:
    """The shape of a job's `matrix` is not documented; where it says nothing, the label may."""
    given = record.matrix
    if isinstance(given, dict) and given.keys() == cell.keys():
        return all(as_text(given[name]) == value for name, value in cell.items())
    values = list(given.values()) if isinstance(given, dict) else listed(given)
    if len(values) == len(cell) and not any(isinstance(value, dict | list) for value in values):
        return sorted(map(as_text, values)) == sorted(cell.values())
    own_label = with_cell(label, cell)
    return own_label == label or record.name in (own_label, label, None)
