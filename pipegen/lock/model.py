"""What a lock holds, and how a project's pipelines become one."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pipegen.lock.differences import canonical
from pipegen.lock.selection_rules import Written, written_paths, written_rules
from pipegen.lock.snapshot import TOP_LEVEL, Part, PartName, Snapshot, snapshot_of
from pipegen.plan.on_request import BLOCK_PREFIX
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline

VERSION = 2
HASH_DIGITS = 12


@dataclass(frozen=True)
class Total:
    pipeline: str
    job_count: int
    render_hash: str
    line: int = field(default=1, compare=False)


@dataclass(frozen=True)
class Record:
    """One job, setup step or group of one pipeline, or its top-level fields."""

    pipeline: str
    part: PartName
    digest: str
    file: str = ""
    """The job's file below `platforms/`, only in a lock without totals. It restores the order of
    jobs, which a merge of two branches may have mixed."""
    rules: tuple[tuple[str, str], ...] = ()
    """The name and hash of each selection rule: a step's `sources`, or a pipeline's `when`."""
    line: int = field(default=1, compare=False)


@dataclass(frozen=True)
class Lock:
    """After a merge, a lock may hold several records of the same step."""

    totals: tuple[Total, ...] = ()
    records: tuple[Record, ...] = ()
    version: int = VERSION


def keeps_totals(project: LoadedProject) -> bool:
    settings = project.catalog.settings.model.lock
    return settings is None or settings.totals


def lock_of(project: LoadedProject, pipelines: Sequence[RenderedPipeline]) -> Lock:
    records = [
        record for each in pipelines for record in records_of(project, each, snapshot_of(each))
    ]
    if keeps_totals(project):
        return Lock(tuple(map(total_of, pipelines)), tuple(records))
    prefix = f"{(project.files.root / 'platforms').as_posix()}/"
    jobs = project.expansion.placements
    place = {name: index for index, name in enumerate(jobs)}

    def job_of(record: Record) -> str:
        """The block step of an optional job goes with that job."""
        name = record.part.name
        return name if name in jobs else name.removeprefix(BLOCK_PREFIX)

    placed, others = [], []
    planned = {pipeline.name for pipeline in pipelines if pipeline.plan}
    for record in records:
        if record.pipeline in planned and record.part.role == "job":
            file = jobs[job_of(record)].member.location.source.name
            placed.append(replace(record, file=file.removeprefix(prefix)))
        else:
            others.append(record)
    placed.sort(key=lambda record: place[job_of(record)])
    # Sort groups by name. Their real order changes with their members, which causes conflicts.
    others.sort(key=lambda record: record.part if record.part.role == "group" else ("", ""))
    return Lock((), (*others, *placed))


def total_of(pipeline: RenderedPipeline) -> Total:
    return Total(pipeline.name, pipeline.job_count, pipeline.render_hash)


def records_of(
    project: LoadedProject, pipeline: RenderedPipeline, parts: Snapshot
) -> Iterator[Record]:
    for name, part in parts.items():
        rules: dict[str, Written] = {}
        if name == TOP_LEVEL and pipeline.plan:
            rules = written_rules(project, pipeline.plan.platform, pipeline.plan.levels[0])
        elif (job := part.job and part.job.planned) and job.sources:
            rules = {"sources": written_paths(job.sources)}
        if part.fields or rules or name != TOP_LEVEL:
            hashes = tuple((rule, _digest(canonical(value))) for rule, value in rules.items())
            yield Record(pipeline.name, name, _digest(part.canonical), rules=hashes)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:HASH_DIGITS]


NO_FIELDS = _digest(Part(TOP_LEVEL, {}).canonical)
"""The hash of a pipeline without top-level fields."""
