"""Which of a build's job records belong to which job of the pipeline."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pipegen.buildkite.interpolation import InterpolationError, interpolate
from pipegen.buildkite.steps import copies, matrix_cells, with_cell
from pipegen.builds.rest import BuildRecord, JobRecord
from pipegen.data import listed
from pipegen.render.pipeline import RenderedJob
from pipegen.yaml.scalars import as_text

Cell = Mapping[str, str]


@dataclass(frozen=True)
class JobRun:
    """A job, or one shard or matrix cell of it, with its records in the build."""

    job: RenderedJob
    part: str
    """Such as `2/4` or a cell's values; empty for a job that is not split."""
    attempts: tuple[JobRecord, ...]
    """In order. Empty if the build does not have the job."""
    mismatch: str = ""
    """How the build's step differs from the rendered one. If it does, its result does not count."""
    cell: Cell = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.job.name} [{self.part}]" if self.part else self.job.name

    @property
    def last(self) -> JobRecord | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def retries(self) -> int:
        """Also counts earlier attempts whose records are not in the build."""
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

    def runs(self, job: RenderedJob) -> list[JobRun]:
        records = self.records(job)
        if matrix := job.step.fields.get("matrix"):
            return self._cells(job, matrix_cells(matrix), records)
        return _shards(job, records)

    def _cells(
        self, job: RenderedJob, written: list[dict[str, str]], records: list[JobRecord]
    ) -> list[JobRun]:
        cells = [{name: self._as_uploaded(text) for name, text in c.items()} for c in written]
        label = self._as_uploaded(as_text(job.step.get("label")))
        attempts = _assign(
            records,
            len(cells),
            lambda record: [
                at for at, cell in enumerate(cells) if _is_of_cell(record, cell, label)
            ],
        )
        has_others = sum(map(len, attempts)) < len(records)
        mismatch = "the build's matrix has a cell that the pipeline's has not" if has_others else ""
        return [
            JobRun(job, ", ".join(cell.values()), own, mismatch, cell)
            for cell, own in zip(cells, attempts, strict=True)
        ]

    def _as_uploaded(self, text: str) -> str:
        try:
            return interpolate(text, self._build.variable)
        except InterpolationError:
            return text


def _shards(job: RenderedJob, records: Sequence[JobRecord]) -> list[JobRun]:
    indexes = {record.parallel_group_index for record in records}
    sizes = {record.parallel_group_total for record in records if record.parallel_group_total}
    # Buildkite does not say if the index starts at 0. One that equals the total counts from 1.
    first = 1 if 0 not in indexes and not sizes.isdisjoint(indexes) else 0
    largest = max([1, *sizes, *(index + 1 - first for index in indexes if index)])
    is_set_at_upload = "$" in as_text(job.step.fields.get("parallelism"))
    total = largest if is_set_at_upload else copies(job.step.fields)
    other = largest if largest > total else min(sizes, default=total)
    mismatch = f"the build splits it in {other}, the pipeline in {total}" if other != total else ""

    def fitting(record: JobRecord) -> range:
        if (index := record.parallel_group_index) is None:
            return range(total)
        return range(total)[index - first :][:1]

    return [
        JobRun(job, f"{number}/{total}" if total > 1 else "", own, mismatch)
        for number, own in enumerate(_assign(records, total, fitting), 1)
    ]


def _assign(
    records: Sequence[JobRecord], count: int, fitting: Callable[[JobRecord], Sequence[int]]
) -> list[tuple[JobRecord, ...]]:
    """Sort records into `count` shards or cells. If several fit, a record takes an empty one."""
    attempts: list[tuple[JobRecord, ...]] = [()] * count
    places: dict[str | None, int] = {}
    in_order = sorted(records, key=lambda r: (not r.is_superseded, r.retries_count or 0))
    # The latest comes first, so that an earlier attempt can join the shard of its retry.
    for record in reversed(in_order):
        if not (possible := fitting(record)):
            continue
        place = places.get(record.retried_in_job_id or record.id or "")
        if place is None or place not in possible:
            place = next((at for at in reversed(possible) if not attempts[at]), possible[0])
        places[record.id] = place
        attempts[place] = (record, *attempts[place])
    return attempts


def _is_of_cell(record: JobRecord, cell: Cell, label: str) -> bool:
    """A record's `matrix` is not documented. If its form is unknown, the label decides."""
    given = record.matrix
    if isinstance(given, dict) and given.keys() == cell.keys():
        return all(as_text(given[name]) == value for name, value in cell.items())
    values = list(given.values()) if isinstance(given, dict) else listed(given)
    if len(values) == len(cell) and not any(isinstance(value, dict | list) for value in values):
        return sorted(map(as_text, values)) == sorted(cell.values())
    own_label = with_cell(label, cell)
    return own_label == label or record.name in (own_label, label, None)
