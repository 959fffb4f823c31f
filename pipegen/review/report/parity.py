"""The job, platform and level matrix, and how much of a reference platform the others cover."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pipegen.buildkite.steps import skip_of
from pipegen.project import Project
from pipegen.render.pipeline import Pipeline, RenderedJob
from pipegen.review.report.diagram import shown_label
from pipegen.secrets import Secrets

Status = Literal["runs", "soft-fail", "declared", "unexplained", "absent"]
Place = tuple[str, str]
"""A platform and a level."""

_USUAL_REFERENCE = "cuda"


@dataclass(frozen=True)
class Cell:
    status: Status
    count: int = 0
    """Jobs, after `parallelism` and `matrix`."""
    reason: str = ""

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


@dataclass(frozen=True)
class Coverage:
    """Of the reference's jobs, each counted once per level, whatever its shards."""

    covered: int
    declared: int
    unexplained: int

    @property
    def total(self) -> int:
        return self.covered + self.declared + self.unexplained

    @property
    def percent(self) -> float | None:
        """Rounded down, so that 100 means all."""
        return self.covered * 1000 // self.total / 10 if self.total else None


@dataclass(frozen=True)
class Parity:
    platform: str
    overall: Coverage
    by_level: Mapping[str, Coverage]
    declared: tuple[Gap, ...]
    unexplained: tuple[Gap, ...]


def default_reference(project: Project) -> str | None:
    """CUDA, which the others are usually catching up with, or else the busiest platform."""
    placements = project.expansion.placements.values()
    sizes = {
        platform: sum(len(job.runs.get(platform, ())) for job in placements)
        for platform in project.catalog.platforms
    }
    if sizes.get(_USUAL_REFERENCE):
        return _USUAL_REFERENCE
    return max(sizes, key=sizes.__getitem__, default=None)


def matrix(
    project: Project,
    pipelines: Mapping[Place, Pipeline],
    places: Sequence[Place],
    reference: str,
    secrets: Secrets,
) -> Iterator[Row]:
    """A row for each command job that is rendered at any of `places`."""
    rendered: dict[str, dict[Place, RenderedJob]] = {}
    for place, pipeline in pipelines.items():
        for job in pipeline.jobs:
            if job.count:
                rendered.setdefault(job.name, {})[place] = job
    for name in project.expansion.placements:
        if jobs := rendered.get(name):
            step = next(jobs[place] for place in places if place in jobs).step
            cells = {place: _cell(project, name, jobs, place, reference) for place in places}
            cells = {at: replace(c, reason=secrets.hide(c.reason)) for at, c in cells.items()}
            yield Row(name, shown_label(step), shown_label(step.group) if step.group else "", cells)


def parity(rows: Sequence[Row], platform: str, reference: str, levels: Sequence[str]) -> Parity:
    wanted = {
        level: [row.cells[platform, level] for row in rows if row.cells[reference, level].runs]
        for level in levels
    }

    def gaps(status: Status) -> Iterator[Gap]:
        for row in rows:
            by_reason: dict[str, list[str]] = {}
            for level in levels:
                cell = row.cells[platform, level]
                if cell.status == status and row.cells[reference, level].runs:
                    by_reason.setdefault(cell.reason, []).append(level)
            yield from (Gap(row.name, tuple(at), reason) for reason, at in by_reason.items())

    return Parity(
        platform,
        _coverage([cell for cells in wanted.values() for cell in cells]),
        {level: _coverage(cells) for level, cells in wanted.items()},
        tuple(gaps("declared")),
        tuple(gaps("unexplained")),
    )


def _coverage(cells: Sequence[Cell]) -> Coverage:
    statuses = [cell.status for cell in cells]
    covered = sum(cell.runs for cell in cells)
    return Coverage(covered, statuses.count("declared"), statuses.count("unexplained"))


def _cell(
    project: Project, name: str, jobs: Mapping[Place, RenderedJob], place: Place, reference: str
) -> Cell:
    platform, level = place
    job = jobs.get(place)
    if job and not skip_of(job.step):
        is_soft = job.step.fields.get("soft_fail") not in (None, False, "false")
        return Cell("soft-fail" if is_soft else "runs", job.count)
    if job and isinstance(why := skip_of(job.step), str):
        return Cell("declared", reason=f"skipped: {why}")
    counterpart = jobs.get((reference, level))
    if counterpart is None or skip_of(counterpart.step):
        return Cell("absent", reason="skipped" if job else "")
    if job:
        return Cell("unexplained", reason="skipped without a reason")
    placement = project.expansion.placements[name]
    if reason := placement.unsupported.get(platform) or _why_level_is_unsupported(project, place):
        return Cell("declared", reason=reason)
    elsewhere = ", ".join(placement.runs.get(platform, ()))
    return Cell("unexplained", reason=elsewhere and f"runs only at {elsewhere}")


def _why_level_is_unsupported(project: Project, place: Place) -> str | None:
    platform, level = place
    levels = project.catalog.platforms[platform].model.levels
    return next((own.unsupported for name, own in levels.items() if name.lower() == level), None)
