"""The project as it was: its render hashes, and whether it has some of the pipelines already."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipegen.buildkite.graph import BARRIERS
from pipegen.buildkite.steps import Step, walk
from pipegen.findings import Finding
from pipegen.importer.model import SourcePipeline
from pipegen.importer.prove.compare import ImportComparison
from pipegen.plan.document import assemble, job_fields
from pipegen.plan.model import Plan
from pipegen.project import LoadedProject


class ExistingProject:
    def __init__(
        self, project: LoadedProject, pipelines: Sequence[SourcePipeline], reorder: bool
    ) -> None:
        self._project = project
        self.reorder = reorder
        self.hashes = hashes_of(project)
        self.steps = {pipeline.target: self._level_steps(pipeline) for pipeline in pipelines}
        """The rendered steps that each target has, without the setup steps."""
        self.held = {pipeline.target for pipeline in pipelines if self._holds(pipeline)}
        """The targets that have the pipeline's steps already."""
        others = (pipeline for pipeline in pipelines if pipeline.target not in self.held)
        self.conflicts = [finding for pipeline in others for finding in self._conflict(pipeline)]
        """Why some of the other pipelines cannot be added."""

    def has_setup(self, platform: str, name: str) -> bool:
        file = self._project.catalog.platforms.get(platform)
        return file is not None and name in file.model.setup

    def _holds(self, pipeline: SourcePipeline) -> bool:
        if not (present := self.steps[pipeline.target]):
            return False
        comparison, top_level_differences = self._compare(pipeline)
        runs = () if top_level_differences else _possible_copies(pipeline, present, comparison)
        return any(not any(comparison.pipeline(pipeline, run)) for run in runs)

    def _conflict(self, pipeline: SourcePipeline) -> list[Finding]:
        if not (present := self.steps[pipeline.target]):
            return []
        comparison, reasons = self._compare(pipeline)
        existing = list(walk(present))
        names = {name for step in existing for name in _identifiers(step)}
        kinds = [*(s.kind for s in pipeline.steps), *(s.kind for s in existing if not s.group)]
        if any(name in names for step in pipeline.jobs() for name in _identifiers(step.step)[:1]):
            fault = "has some of these steps, and import never overwrites; edit the catalogue"
            reasons += comparison.pipeline(pipeline, present)
        elif any(kind in BARRIERS for kind in kinds):
            fault = "has steps, and a wait or block step would tie them to these; use another level"
        elif reasons:
            fault = "has steps, whose top-level fields are not the same; use another level"
        else:
            return []
        message = f"{pipeline.target} already {fault}"
        return [pipeline.location.at("steps").finding("import-conflict", message), *reasons]

    def _compare(self, pipeline: SourcePipeline) -> tuple[ImportComparison, list[Finding]]:
        """How to compare the level's steps, and the differences in its top-level fields."""
        plan = self._project.plan(pipeline.target.platform, [pipeline.target.level])
        comparison = ImportComparison.of(pipeline, plan, self.reorder)
        document = document_of(self._project, plan, pipeline.is_partial)
        return comparison, list(comparison.top_level(pipeline, document))

    def _level_steps(self, pipeline: SourcePipeline) -> list[Any]:
        platform, level = pipeline.target
        if not (plan := self._project.plans_of(platform).get(level)):
            return []
        steps = document_of(self._project, plan, pipeline.is_partial)["steps"]
        return [step for entry, step in zip(plan.entries, steps, strict=True) if entry.level]


def hashes_of(project: LoadedProject) -> dict[str, str]:
    return {rendered.name: rendered.render_hash for rendered in project.pipelines()}


def document_of(project: LoadedProject, plan: Plan, is_partial: bool) -> Mapping[str, Any]:
    """A partial pipeline is compared before the template runs, since that may rewrite it."""
    return assemble(plan, job_fields) if is_partial else project.renderer.render(plan).document


def _possible_copies(
    pipeline: SourcePipeline, present: list[Any], comparison: ImportComparison
) -> Iterator[list[Any]]:
    """The parts of a level that may be this pipeline. The level may hold other files too."""
    if comparison.any_order:
        found = set(map(id, comparison.find(pipeline.steps, present)))
        yield [step for step in present if id(step) in found]
        return
    count = len(pipeline.steps)
    yield from (present[start : start + count] for start in range(len(present) - count + 1))


def _identifiers(step: Step) -> list[str]:
    """The label, key and commands, from the most to the least telling."""
    commands = step.get("commands")
    return list(filter(None, (step.get("label"), step.key, commands and repr(commands))))
