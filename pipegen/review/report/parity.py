"""The job, platform and level matrix, and how much of a reference platform the others cover."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

from pipegen.buildkite.steps import fails_softly, skip_of
from pipegen.data import grouped
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedJob, RenderedPipeline
from pipegen.review.report.by_tests import Place, TestMap, TestParity, percent
from pipegen.review.report.diagram import shown_label
from pipegen.text.secrets import Secrets

Status = Literal["runs", "soft-fail", "declared", "unexplained", "absent"]

_USUAL_REFERENCE = "cuda"


@dataclass(frozen=True)
class Cell:
    status: Status
    count: int = 0
    """How many jobs the step becomes with `parallelism` and `matrix`."""
    reason: str = ""
    runs_as: tuple[str, ...] = ()
    """For an unexplained gap: other jobs of the pipeline that together run all the job's tests."""

    @property
    def runs(self) -> bool:
        return self.status in ("runs", "soft-fail")


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    group: str
    cells: Mapping[Place, Cell]


@dataclass(frozen=True)
class Gap:
    job: str
    levels: tuple[str, ...]
    reason: str
    """For an unexplained gap, what pipegen can tell about it, if anything."""
    runs_as: tuple[str, ...] = ()


@dataclass(frozen=True)
class Coverage:
    """Counts of the reference's jobs. A job counts once at each level, even if it has shards."""

    covered: int
    declared: int
    unexplained: int
    same_tests: int
    """How many of the unexplained jobs have all their tests run by other jobs."""

    @property
    def total(self) -> int:
        return self.covered + self.declared + self.unexplained

    @property
    def percent(self) -> float | None:
        return percent(self.covered, self.total)


@dataclass(frozen=True)
class Parity:
    platform: str
    overall: Coverage
    by_level: Mapping[str, Coverage]
    declared: tuple[Gap, ...]
    unexplained: tuple[Gap, ...]
    missing_levels: Mapping[str, str | None]
    """The levels at which only the reference has a pipeline, each with the declared reason."""
    tests: TestParity | None


def default_reference(project: LoadedProject) -> str | None:
    """CUDA, which usually gets a test first. Without it, the platform with the most jobs."""
    placements = project.expansion.placements.values()
    sizes = {
        platform: sum(len(job.runs.get(platform, ())) for job in placements)
        for platform in project.catalog.platforms
    }
    if sizes.get(_USUAL_REFERENCE):
        return _USUAL_REFERENCE
    return max(sizes, key=sizes.__getitem__, default=None)


@dataclass(frozen=True)
class ParityComparison:
    """The pipelines that a report shows, compared with those of the reference platform."""

    project: LoadedProject
    pipelines: Mapping[Place, RenderedPipeline]
    places: Sequence[Place]
    """Every platform at every level, with or without a pipeline."""
    reference: str
    tests: TestMap
    secrets: Secrets

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        """One for each command job that any of the pipelines has."""
        rendered: dict[str, dict[Place, RenderedJob]] = {}
        for place, pipeline in self.pipelines.items():
            for job in pipeline.jobs:
                if job.count:
                    rendered.setdefault(job.name, {})[place] = job
        names = (name for name in self.project.expansion.placements if name in rendered)
        return tuple(self._row(name, rendered[name]) for name in names)

    def parity(self, platform: str, levels: Sequence[str]) -> Parity:
        wanted = {
            level: {
                row.name: row.cells[platform, level]
                for row in self.rows
                if row.cells[self.reference, level].runs
            }
            for level in levels
        }

        def gaps(status: Status) -> Iterator[Gap]:
            for name in (row.name for row in self.rows):
                cells = [(level, own[name]) for level, own in wanted.items() if name in own]
                for cell, alike in grouped(cells, lambda each: each[1]).items():
                    if cell.status == status:
                        yield Gap(name, tuple(at for at, _ in alike), cell.reason, cell.runs_as)

        missing = [at for at in levels if wanted[at] and (platform, at) not in self.pipelines]
        return Parity(
            platform,
            _coverage([cell for cells in wanted.values() for cell in cells.values()]),
            {level: _coverage(cells.values()) for level, cells in wanted.items()},
            tuple(gaps("declared")),
            tuple(gaps("unexplained")),
            {level: self._why_unsupported(platform, level) for level in missing},
            self.tests.parity(platform, self.reference, levels) if self.tests else None,
        )

    def _row(self, name: str, jobs: Mapping[Place, RenderedJob]) -> Row:
        step = next(jobs[place] for place in self.places if place in jobs).step
        cells = {place: self._cell(name, jobs, place) for place in self.places}
        return Row(name, shown_label(step), shown_label(step.group) if step.group else "", cells)

    def _cell(self, name: str, jobs: Mapping[Place, RenderedJob], place: Place) -> Cell:
        platform, level = place
        job = jobs.get(place)
        if job and not skip_of(job.step):
            return Cell("soft-fail" if fails_softly(job.step) else "runs", job.count)
        if job and isinstance(why := skip_of(job.step), str):
            return Cell("declared", reason=f"skipped: {why}")
        counterpart = jobs.get((self.reference, level))
        if counterpart is None or skip_of(counterpart.step):
            return Cell("absent", reason="skipped" if job else "")
        if job:
            return Cell("unexplained", reason="skipped without a reason")
        placement = self.project.expansion.placements[name]
        reason = self.secrets.hide(placement.unsupported.get(platform))
        if reason := reason or self._why_unsupported(platform, level):
            return Cell("declared", reason=reason)
        others = self.project.expansion.replacements(name, platform)
        if names := [other.name for other in others if level in other.runs[platform]]:
            return Cell("declared", reason=f"runs as {', '.join(names)}")
        elsewhere = ", ".join(placement.runs.get(platform, ()))
        return self._unexplained(name, place, elsewhere and f"runs only at {elsewhere}")

    def _unexplained(self, name: str, place: Place, reason: str) -> Cell:
        if self.tests:
            share, jobs = self.tests.counterparts(name, self.reference, place)
            if jobs and share.covered == share.total:
                return Cell("unexplained", reason=reason, runs_as=tuple(jobs))
            if jobs:
                overlap = f"other jobs run {share.covered:,} of its {share.total:,} tests"
                reason = f"{reason}; {overlap}" if reason else overlap
        return Cell("unexplained", reason=reason)

    def _why_unsupported(self, platform: str, level: str) -> str | None:
        reason = self.project.catalog.unsupported(platform, level)
        return cast("str | None", self.secrets.hide(reason))


def _coverage(cells: Collection[Cell]) -> Coverage:
    statuses = Counter(cell.status for cell in cells)
    covered, same_tests = sum(cell.runs for cell in cells), sum(bool(c.runs_as) for c in cells)
    return Coverage(covered, statuses["declared"], statuses["unexplained"], same_tests)
