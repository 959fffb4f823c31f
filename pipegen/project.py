"""A project that has been loaded, expanded and checked, and is ready to render."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pipegen.buildkite.schema import Schema, official_schema
from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.load import Catalog, load_catalog
from pipegen.findings import Finding, PipegenError, raise_errors, refusal, suggest
from pipegen.plan.combine import combine
from pipegen.plan.expand import Expansion, expand
from pipegen.plan.layers import Layer
from pipegen.plan.model import Plan
from pipegen.render.pipeline import RenderedPipeline
from pipegen.render.renderer import Renderer
from pipegen.render.templates import Templates

if TYPE_CHECKING:
    from pipegen.plan.memo import JobMemo


@dataclass(frozen=True, eq=False)
class LoadedProject:
    files: ProjectFiles
    catalog: Catalog
    expansion: Expansion
    renderer: Renderer
    warnings: tuple[Finding, ...]

    @classmethod
    def load(
        cls, files: ProjectFiles, schema: Schema | None = None, memo: JobMemo | None = None
    ) -> LoadedProject:
        """Check every job, not only those rendered later, so that a typo fails at once.

        `memo` is for `diff`, which loads two versions and renders every pipeline of them. The
        checks of Buildkite's fields are then left to those renders.
        """
        findings: list[Finding] = []
        catalog = load_catalog(files, findings)
        expansion = expand(catalog, findings, memo=memo)
        renderer = Renderer(catalog, Templates(files), schema or official_schema())
        findings += renderer.check_names()
        for plan in expansion.all_plans():
            findings += renderer.check_jobs(plan)
            findings += () if memo else renderer.check_plan(plan)
        return cls(files, catalog, expansion, renderer, raise_errors(findings))

    def plans(self) -> list[Plan]:
        """One plan for each platform and level that has jobs."""
        return self.expansion.all_plans()

    def plans_of(self, platform: str) -> Mapping[str, Plan]:
        """By level. Empty if there is no such platform."""
        return self.expansion.plans.get(platform, {})

    def retargeted(
        self, platform: str, hardware: str, levels: Collection[str] = ()
    ) -> LoadedProject:
        """With the GPU jobs of some levels, by default all, moved to other hardware.

        Once a job of the platform has `movable_to`, only the jobs that list the hardware move.
        """
        if hardware.lower() not in (known := self.catalog.hardware(platform)):
            message = f'{platform} has no hardware "{hardware}"{suggest(hardware, known)}'
            raise refusal("unknown-hardware", message)
        jobs = [job for plan in self.plans_of(platform).values() for job in plan.jobs()]
        if any(job.spec.movable_to is not None for job in jobs):
            jobs = [j for j in jobs if hardware.lower() in map(str.lower, j.spec.movable_to or ())]
            if not jobs:
                message = f'no job on {platform} lists "{hardware}" in movable_to'
                raise refusal("unknown-hardware", message)
        pins = {
            (platform, job.level, job.name): [
                Layer.of(
                    "--hardware",
                    job.layers.fallback_location,
                    {"hardware": hardware, "gpus": job.gpus},
                )
            ]
            for job in jobs
            if job.spec.hardware and job.gpus and job.level and job.level in (levels or [job.level])
        }
        findings: list[Finding] = []
        expansion = expand(self.catalog, findings, pins)
        raise_errors(findings)
        return replace(self, expansion=expansion)

    def platform(self, name: str) -> str:
        """The platform that a user means by `name`."""
        if name.lower() in self.catalog.platforms:
            return name.lower()
        known = [*self.catalog.platforms, *self.catalog.settings.model.pipelines]
        raise refusal("unknown-platform", f'unknown platform "{name}"{suggest(name, known)}')

    def levels(self, names: Sequence[str]) -> list[str]:
        """The levels that a user means by `names`, in the order of the settings."""
        known = self.catalog.levels
        raise_errors(
            Finding.unplaced("unknown-level", f'unknown level "{name}"{suggest(name, known)}')
            for name in names
            if name.lower() not in known
        )
        return [level for level in known if level in map(str.lower, names)]

    def named_pipeline(self, name: str) -> str | None:
        """The pipeline without levels that a user means by `name`, if there is one."""
        declared = self.catalog.settings.model.pipelines
        return next((known for known in declared if known.lower() == name.lower()), None)

    def plan(self, platform: str, levels: Sequence[str]) -> Plan:
        """Asking for a level that has no jobs is an error, not an empty green build."""
        platform, levels = self.platform(platform), self.levels(levels)
        plans = self.plans_of(platform)
        has = f"it has {', '.join(plans)}" if plans else "no job runs on it"
        if not levels:
            raise refusal("unknown-level", f"name a level of {platform}; {has}")
        if empty := [level for level in levels if level not in plans]:
            why = "; ".join(self.catalog.why_no_jobs(platform, level) for level in empty)
            raise refusal("empty-level", f"{why}; {has}")
        return combine([plans[level] for level in levels])

    def render(self, platform: str, levels: Sequence[str]) -> RenderedPipeline:
        return self.renderer.render(self.plan(platform, levels))

    def pipelines(self, *, compact: bool = False) -> list[RenderedPipeline]:
        """Each level of each platform, then the pipelines without levels.

        With `compact`, steps share their equal values. The caller must then change none of them.
        """
        pipelines = []
        values: dict[bytes, Any] = {}
        findings: list[Finding] = []
        for render in self.renders().values():
            try:
                pipelines.append(render())
            except PipegenError as error:
                findings += error.findings
            else:
                if compact:
                    pipelines[-1].share_values(values)
        raise_errors(findings)
        return pipelines

    def renders(self) -> dict[str, Callable[[], RenderedPipeline]]:
        """A function for each pipeline, by its name, for callers that hold one at a time."""
        renders: dict[str, Callable[[], RenderedPipeline]] = {
            f"{plan.platform}/{plan.level}": partial(self.renderer.render, plan)
            for plan in self.plans()
        }
        named = self.catalog.settings.model.pipelines
        return renders | {name: partial(self.renderer.render_named, name) for name in named}
