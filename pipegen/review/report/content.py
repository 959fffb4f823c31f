"""The content of a report, which every format shows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pipegen.findings import refusal
from pipegen.project import Project
from pipegen.review.report.cost import Cost, QueueCost, queue_costs, total
from pipegen.review.report.diagram import Diagram, diagram_of
from pipegen.review.report.parity import Parity, Row, default_reference, matrix, parity
from pipegen.secrets import Secrets


@dataclass(frozen=True)
class Report:
    reference: str
    platforms: tuple[str, ...]
    """The reference comes first."""
    levels: tuple[str, ...]
    matrix: tuple[Row, ...]
    parity: tuple[Parity, ...]
    costs: tuple[QueueCost, ...]
    diagrams: tuple[Diagram, ...]

    def total(self, level: str, platform: str | None = None) -> Cost:
        return total(
            entry.cost
            for entry in self.costs
            if entry.level == level and platform in (None, entry.platform)
        )


def build_report(
    project: Project,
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
    if secrets := Secrets(pipeline.document for pipeline in everything):
        everything = [replace(p, document=secrets.hide(p.document)) for p in everything]
    by_place = {(p.plan.platform, p.plan.levels[0]): p for p in everything if p.plan}
    pipelines = {place: by_place[place] for place in places if place in by_place}
    without_levels = [pipeline for pipeline in everything if is_whole and not pipeline.plan]
    rows = tuple(matrix(project, pipelines, places, reference, secrets))
    return Report(
        reference,
        platforms,
        levels,
        rows,
        tuple(parity(rows, platform, reference, levels) for platform in platforms[1:]),
        tuple(cost for place, found in pipelines.items() for cost in queue_costs(*place, found)),
        tuple(map(diagram_of, [*pipelines.values(), *without_levels])),
    )
