"""The project as it was: its render hashes, and whether it has some of the pipelines already."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipegen.buildkite.graph import BARRIERS
from pipegen.buildkite.steps import Step, walk
from pipegen.findings import PipegenError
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

    def has_setup(self, platform: str, name: str) -> bool:
        file = self._project.catalog.platforms.get(platform)
        return file is not None and name in file.model.setup

    def holds(self, pipeline: SourcePipeline) -> bool:
        """Whether the target has these steps. Raises if they can be neither found nor added."""
        if not (present := self.steps[pipeline.target]):
            return False
        plan = self._project.plan(pipeline.target.platform, [pipeline.target.level])
        comparison = ImportComparison.of(pipeline, plan, self.reorder)
        document = document_of(self._project, plan, pipeline.is_suite)
        reasons = list(comparison.top_level(pipeline, document))
        runs = _runs_like(pipeline, present, comparison)
        if not reasons and any(not any(comparison.pipeline(pipeline, run)) for run in runs):
            return True
        existing = list(walk(present))
        marks = {mark for step in existing for mark in _marks(step)}
        kinds = [*(s.kind for s in pipeline.steps), *(s.kind for s in existing if not s.group)]
        if any(mark in marks for step in pipeline.jobs() for mark in _marks(step.step)[:1]):
            fault = "has some of these steps, and import never overwrites; edit the catalogue"
            reasons += comparison.pipeline(pipeline, present)
        elif any(kind in BARRIERS for kind in kinds):
            fault = "has steps, and a wait or block step would tie them to these; use another level"
        elif reasons:
            fault = "has steps, whose top-level fields are not the same; use another level"
        else:
            return False
        message = f"{pipeline.target} already {fault}"
        raise PipegenError(
            [pipeline.location.at("steps").finding("import-conflict", message), *reasons]
        )

    def _level_steps(self, pipeline: SourcePipeline) -> list[Any]:
        platform, level = pipeline.target
        if not (plan := self._project.plans_of(platform).get(level)):
            return []
        steps = document_of(self._project, plan, pipeline.is_suite)["steps"]
        return [step for entry, step in zip(plan.entries, steps, strict=True) if entry.level]


def hashes_of(project: LoadedProject) -> dict[str, str]:
    return {rendered.name: rendered.render_hash for rendered in project.pipelines()}


def document_of(project: LoadedProject, plan: Plan, is_suite: bool) -> Mapping[str, Any]:
    """A suite is compared before the template, which is there to rewrite it."""
    return assemble(plan, job_fields) if is_suite else project.renderer.render(plan).document


def _runs_like(
    pipeline: SourcePipeline, present: list[Any], comparison: ImportComparison
) -> Iterator[list[Any]]:
    """The parts of a level that may be this pipeline. The level may hold other files too."""
    if comparison.any_order:
        found = set(map(id, comparison.find(pipeline.steps, present)))
        yield [step for step in present if id(step) in found]
        return
    count = len(pipeline.steps)
    yield from (present[start : start + count] for start in range(len(present) - count + 1))


def _marks(step: Step) -> list[str]:
    """What a step is known by, the surest first."""
    commands = step.get("commands")
    return list(filter(None, (step.get("label"), step.key, commands and repr(commands))))
