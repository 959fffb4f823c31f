"""The content of a report, which every format shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from pipegen.findings import refusal
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.runs import Inventory
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.review.cost import Cost, QueueCost, queue_costs, total
from pipegen.review.report.by_tests import Folder, Place, TestMap
from pipegen.review.report.diagram import Diagram, diagram_of
from pipegen.review.report.parity import Parity, ParityComparison, Row, default_reference
from pipegen.review.report.unwatched import Unwatched, find_unwatched
from pipegen.text.secrets import Secrets


@dataclass(frozen=True)
class Quarantined:
    job: str
    pipelines: tuple[str, ...]
    until: str
    reason: str


@dataclass(frozen=True)
class Report:
    reference: str
    platforms: tuple[str, ...]
    """The reference comes first."""
    levels: tuple[str, ...]
    places: tuple[Place, ...]
    """The platforms and levels that have a pipeline."""
    matrix: tuple[Row, ...]
    parity: tuple[Parity, ...]
    folders: tuple[Folder, ...]
    """Empty if no job runs a test that pipegen can see."""
    quarantined: tuple[Quarantined, ...]
    unwatched: Unwatched
    costs: tuple[QueueCost, ...]
    diagrams: tuple[Diagram, ...]

    @property
    def is_measured(self) -> bool:
        return any(diagram.expected_path for diagram in self.diagrams)

    def total(self, level: str, platform: str | None = None) -> Cost:
        return total(
            entry.cost
            for entry in self.costs
            if entry.level == level and platform in (None, entry.platform)
        )


def build_report(
    project: LoadedProject,
    suite: Suite,
    platforms: Sequence[str] = (),
    levels: Sequence[str] = (),
    reference: str | None = None,
) -> Report:
    """Names are as a user gives them. No platforms, or no levels, means all."""
    is_whole = not platforms and not levels
    reference = default_reference(project) if reference is None else project.platform(reference)
    if reference is None:
        raise refusal("unknown-platform", "the project has no platform to report on")
    others = map(project.platform, platforms or project.catalog.platforms)
    platforms = tuple(dict.fromkeys([reference, *others]))
    levels = tuple(project.levels(levels) if levels else project.catalog.levels)
    places = [(platform, level) for platform in platforms for level in levels]

    everything = project.pipelines()
    tests = TestMap(Inventory(suite, everything), places)
    if secrets := Secrets(pipeline.document for pipeline in everything):
        everything = [replace(p, document=secrets.hide(p.document)) for p in everything]
    by_place = {(p.plan.platform, p.plan.levels[0]): p for p in everything if p.plan}
    pipelines = {place: by_place[place] for place in places if place in by_place}
    without_levels = [pipeline for pipeline in everything if is_whole and not pipeline.plan]
    comparison = ParityComparison(project, pipelines, places, reference, tests, secrets)
    return Report(
        reference,
        platforms,
        levels,
        tuple(pipelines),
        comparison.rows,
        tuple(comparison.parity(platform, levels) for platform in platforms[1:]),
        tuple(tests.folders(platforms, levels)) if tests else (),
        tuple(_quarantined(pipelines.values(), secrets)),
        find_unwatched(project, suite),
        tuple(cost for place, found in pipelines.items() for cost in queue_costs(*place, found)),
        tuple(map(diagram_of, [*pipelines.values(), *without_levels])),
    )


def _quarantined(pipelines: Iterable[RenderedPipeline], secrets: Secrets) -> Iterator[Quarantined]:
    """Sorted by the day on which the quarantine ends."""
    found: dict[tuple[str, str, str], list[str]] = {}
    for pipeline in pipelines:
        for job in pipeline.jobs:
            if job.planned and (own := job.planned.spec.quarantine):
                found.setdefault((own.until, job.name, own.reason), []).append(pipeline.name)
    for (until, name, reason), names in sorted(found.items()):
        yield Quarantined(name, tuple(names), until, secrets.hide(reason))
