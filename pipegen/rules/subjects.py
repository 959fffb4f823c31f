"""Steps as the rules see them, from a project's pipeline or from anyone's file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pipegen.buildkite.build_env import BuildEnv
from pipegen.buildkite.steps import Step, walk
from pipegen.data import KeyPath
from pipegen.plan.model import PlannedJob
from pipegen.render.pipeline import RenderedPipeline
from pipegen.repository.tree import Tree
from pipegen.rules.model import ProjectScope, StepContext, Upload
from pipegen.yaml.location import Location


def of_document(
    document: Mapping[str, Any], locate: Callable[[KeyPath], Location], tree: Tree | None
) -> Upload:
    build_env = BuildEnv(document.get("env"))
    subjects = [_subject(step, locate, build_env) for step in walk(document)]
    return Upload(document, locate, build_env, subjects, tree)


def of_pipeline(pipeline: RenderedPipeline, tree: Tree | None) -> Upload:
    document, locate = pipeline.document, pipeline.locate
    build_env = BuildEnv(document.get("env"))
    jobs = {job.step.path: job for job in pipeline.jobs}
    subjects = [
        _as_written(job.step, job.planned, locate, build_env)
        if (job := jobs.get(step.path)) and job.planned
        else _subject(step, locate, build_env)
        for step in walk(document)
    ]
    return Upload(document, locate, build_env, subjects, tree)


def of_platform(scope: ProjectScope, platform: str) -> Iterator[tuple[str, StepContext]]:
    """The steps of a build that runs every level, each with the name of its pipeline.

    Each level's pipeline has the setup steps and their groups, but the build has them only once.
    """
    levels = [(p, u) for p, u in scope.uploads.items() if p.plan and p.plan.platform == platform]
    for index, (pipeline, upload) in enumerate(levels):
        setup = [s.step for s in upload.subjects if index and s.planned and s.planned.is_setup]
        repeated = {step.path for own in setup for step in (own, own.group) if step}
        yield from ((pipeline.name, s) for s in upload.subjects if s.step.path not in repeated)


def _subject(step: Step, locate: Callable[[KeyPath], Location], build_env: BuildEnv) -> StepContext:
    commands = step.commands
    return StepContext(step, step.title, locate, build_env, commands)


def _as_written(
    step: Step, job: PlannedJob, locate: Callable[[KeyPath], Location], build_env: BuildEnv
) -> StepContext:
    """The rules judge the job's own commands, which a harness or a wrapper would hide."""
    return StepContext(
        step,
        job.name,
        locate,
        build_env,
        commands=job.spec.commands or (),
        before=job.spec.before or (),
        after=job.spec.after or (),
        interpolated=bool(job.spec.interpolate),
        sources=job.sources,
        planned=job,
    )
