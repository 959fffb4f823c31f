"""How pipelines differ from a lock."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pipegen.catalog.files import LOCK_FILE
from pipegen.findings import PipegenError, some_of
from pipegen.lock.model import NO_FIELDS, Lock, Record, Total, records_of, total_of
from pipegen.lock.snapshot import TOP_LEVEL, PartName, reordered, snapshot_of
from pipegen.lock.text import read_lock
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.text.source import read_bytes

_MOST_NAMES = 100


@dataclass(frozen=True)
class Drift:
    pipeline: str
    line: int
    """The first line of the lock that is out of date, or else the pipeline's first line."""
    differences: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.pipeline}: {'; '.join(self.differences)}"


def drift(
    project: LoadedProject, lock: Lock, pipelines: Sequence[RenderedPipeline], *, totals: bool
) -> Iterator[Drift]:
    """With `totals`, each pipeline must have its count and render hash in the lock."""
    records: dict[str, list[Record]] = {}
    locked_totals: dict[str, list[Total]] = {}
    for record in lock.records:
        records.setdefault(record.pipeline, []).append(record)
    for total in lock.totals:
        locked_totals.setdefault(total.pipeline, []).append(total)
    for pipeline in pipelines:
        own, own_totals = records.pop(pipeline.name, []), locked_totals.pop(pipeline.name, [])
        differences, stale = _compare_parts(project, own, pipeline, lock.version)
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


def relocked(root: Path, old_content: bytes) -> frozenset[tuple[str, PartName]]:
    """Each pipeline and part that has one hash in the project's lock and another in an old lock."""
    try:
        content = read_bytes(root / LOCK_FILE)
        if content == old_content:
            return frozenset()
        old, new = (read_lock(LOCK_FILE, each).records for each in (old_content, content))
    except PipegenError:
        return frozenset()  # `check` reports a missing or damaged lock
    digests = {(record.pipeline, record.part): record.digest for record in old}
    return frozenset(
        (record.pipeline, record.part)
        for record in new
        if digests.get((record.pipeline, record.part), record.digest) != record.digest
    )


def _compare_parts(
    project: LoadedProject, locked: list[Record], pipeline: RenderedPipeline, version: int
) -> tuple[list[str], list[Record]]:
    """The differences in words, and the records that no longer hold."""
    parts = snapshot_of(pipeline)
    actual = {record.part: record for record in records_of(project, pipeline, parts)}
    if version == 1:  # it has no selection rules
        actual = {name: replace(record, rules=()) for name, record in actual.items()}
    known = {record.part for record in locked}
    # The lock has no `fields` line for a pipeline without top-level fields and rules.
    blank = Record(pipeline.name, TOP_LEVEL, NO_FIELDS, line=locked[0].line if locked else 1)
    if actual.setdefault(TOP_LEVEL, blank).digest == NO_FIELDS and TOP_LEVEL not in known:
        known.add(TOP_LEVEL)
        locked = [*locked, blank] if locked else []
    added = [name for name in actual if name not in known]
    removed = [record for record in locked if record.part not in actual]
    kept = [(record, actual[record.part]) for record in locked if record.part in actual]
    changed = [old for old, new in kept if old.digest != new.digest]
    edited = [(old, new) for old, new in kept if old.rules != new.rules]
    in_order = sorted(locked, key=lambda record: record.file.split("/"))
    steps = (record.part for record in in_order if record.part.role != "group")
    explained = {record.part for record in changed}
    differences = [
        *_listed("added", added),
        *_listed("removed", [record.part for record in removed]),
        *_listed("changed", [record.part for record in changed]),
        *_listed("moved", [name for name in reordered(steps, parts) if name not in explained]),
        *_rule_edits(edited),
    ]
    return differences, [*removed, *changed, *(old for old, _ in edited)]


def _rule_edits(pairs: Sequence[tuple[Record, Record]]) -> Iterator[str]:
    steps = [old.part for old, _ in pairs if old.part != TOP_LEVEL]
    yield from _listed("changed the sources of", steps)
    for old, new in pairs:
        if old.part == TOP_LEVEL:
            names = {name for name, _ in set(old.rules) ^ set(new.rules)}
            yield from (f"changed `{name}`" for name in sorted(names))


def _compare_totals(locked: list[Total], actual: Total, has_other_differences: bool) -> list[str]:
    wrong = next((total for total in locked if total != actual), None)
    if wrong and wrong.job_count != actual.job_count:
        return [f"job count {wrong.job_count} -> {actual.job_count}"]
    if has_other_differences:
        return []
    if not locked:
        return ["no job count and render hash are locked"]
    return [f"render hash {wrong.render_hash} -> {actual.render_hash}"] if wrong else []


def _listed(verb: str, names: Sequence[PartName]) -> list[str]:
    unique = list(dict.fromkeys(names))
    return [f"{verb} {some_of(unique, _MOST_NAMES)}"] if unique else []
