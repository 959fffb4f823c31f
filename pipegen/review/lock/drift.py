"""How pipelines differ from a lock."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipegen.findings import some_of
from pipegen.render.pipeline import Pipeline
from pipegen.review.lock.model import Lock, Record, Total, records_of, total_of
from pipegen.review.snapshot import TOP_LEVEL, PartName, outline, reordered

_MOST_NAMES = 100


@dataclass(frozen=True)
class Drift:
    pipeline: str
    line: int
    """The first line of the lock that is out of date, or else the pipeline's first."""
    differences: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.pipeline}: {'; '.join(self.differences)}"


def drift(lock: Lock, pipelines: Sequence[Pipeline], *, totals: bool) -> Iterator[Drift]:
    """With `totals`, each pipeline must have its count and render hash in the lock."""
    records: dict[str, list[Record]] = {}
    locked_totals: dict[str, list[Total]] = {}
    for record in lock.records:
        records.setdefault(record.pipeline, []).append(record)
    for total in lock.totals:
        locked_totals.setdefault(total.pipeline, []).append(total)
    for pipeline in pipelines:
        own, own_totals = records.pop(pipeline.name, []), locked_totals.pop(pipeline.name, [])
        differences, stale = _compare_parts(own, pipeline)
        if totals or own_totals:
            differences += _compare_totals(own_totals, total_of(pipeline), bool(differences))
        if not own and not own_totals:
            differences.insert(0, "a new pipeline")
        if differences:
            lines = [r.line for r in stale] or [t.line for t in own_totals] or [r.line for r in own]
            yield Drift(pipeline.name, min(lines, default=1), tuple(differences))
    for name in records | locked_totals:
        gone = records.get(name, [])
        removed = _listed("removed", [record.part for record in gone if record.part.role == "job"])
        line = (gone or locked_totals[name])[0].line
        yield Drift(name, line, ("the pipeline is gone", *removed))


def _compare_parts(locked: list[Record], pipeline: Pipeline) -> tuple[list[str], list[Record]]:
    """The differences in words, and the records that no longer hold."""
    parts = outline(pipeline)
    digests = {record.part: record.digest for record in records_of(pipeline.name, parts)}
    known = {record.part for record in locked}
    stale = [record for record in locked if digests.get(record.part) != record.digest]
    added = [name for name in digests if name not in known]
    removed = [record.part for record in stale if record.part not in digests]
    changed = [record.part for record in stale if record.part in digests]
    in_order = sorted(locked, key=lambda record: record.file.split("/"))
    steps = (record.part for record in in_order if record.part.role != "group")
    explained = {*changed, TOP_LEVEL}
    moved = [name for name in reordered(steps, parts) if name not in explained]
    kinds = {"added": added, "removed": removed, "changed": changed, "moved": moved}
    return [text for verb, names in kinds.items() for text in _listed(verb, names)], stale


def _compare_totals(locked: list[Total], actual: Total, is_explained: bool) -> list[str]:
    wrong = next((total for total in locked if total != actual), None)
    if wrong and wrong.job_count != actual.job_count:
        return [f"job count {wrong.job_count} -> {actual.job_count}"]
    if is_explained:
        return []
    if not locked:
        return ["no job count and render hash are locked"]
    return [f"render hash {wrong.render_hash} -> {actual.render_hash}"] if wrong else []


def _listed(verb: str, names: Sequence[PartName]) -> list[str]:
    unique = list(dict.fromkeys(names))
    return [f"{verb} {some_of(unique, _MOST_NAMES)}"] if unique else []
