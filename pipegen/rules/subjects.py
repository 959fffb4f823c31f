"""Steps as the rules see them, from a project's pipeline or from anyone's file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pipegen.buildkite.build_env import BuildEnv
from pipegen.buildkite.steps import Step, plugins, walk
from pipegen.data import KeyPath, listed
from pipegen.plan.model import Job
from pipegen.render.harness.request import Request
from pipegen.render.pipeline import Pipeline
from pipegen.rules.model import ProjectScope, Subject, Upload
from pipegen.shell.programs import Options
from pipegen.tree import Tree
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text


def of_document(
    document: Mapping[str, Any], locate: Callable[[KeyPath], Location], tree: Tree | None
) -> Upload:
    build_env = BuildEnv(document.get("env"))
    subjects = [_subject(step, locate, build_env) for step in walk(document)]
    return Upload(document, locate, build_env, subjects, tree)


def of_pipeline(pipeline: Pipeline, tree: Tree | None) -> Upload:
    upload = of_document(pipeline.document, pipeline.locate, tree)
    jobs = {job.step.path: job.planned for job in pipeline.jobs}
    subjects = [
        _as_written(subject, job) if (job := jobs.get(subject.step.path)) else subject
        for subject in upload.subjects
    ]
    return replace(upload, subjects=subjects)


def of_platform(scope: ProjectScope, platform: str) -> Iterator[tuple[str, Subject]]:
    """The steps of a build that runs every level, each with the name of its pipeline.

    Each level's pipeline has the setup steps and their groups, but the build has them only once.
    """
    levels = [(p, u) for p, u in scope.uploads.items() if p.plan and p.plan.platform == platform]
    for index, (pipeline, upload) in enumerate(levels):
        setup = [s.step for s in upload.subjects if index and s.planned and s.planned.is_setup]
        repeated = {step.path for own in setup for step in (own, own.group) if step}
        yield from ((pipeline.name, s) for s in upload.subjects if s.step.path not in repeated)


def _subject(step: Step, locate: Callable[[KeyPath], Location], build_env: BuildEnv) -> Subject:
    commands = [as_text(line) for line in listed(step.get("commands"))]
    options = next(_shell_options(step, build_env), Options(errexit=True))
    return Subject(
        step, step.title, lambda path: locate(step.path + path), build_env, commands, options
    )


def _shell_options(step: Step, build_env: BuildEnv) -> Iterator[Options]:
    """The options of a shell that the step uses in place of the agent's `bash -e -c`."""
    for name, config in plugins(step.fields):
        if "docker" in name and isinstance(config, dict) and isinstance(config.get("shell"), list):
            yield Options().after([as_text(word) for word in config["shell"]])
    for env in (step.fields.get("env"), build_env.values):
        if isinstance(env, dict) and (shell := env.get("BUILDKITE_SHELL")):
            yield Options().after(as_text(shell).split())


def _as_written(subject: Subject, job: Job) -> Subject:
    """The rules judge the job's own commands, which a harness or a wrapper would hide."""
    return replace(
        subject,
        name=job.name,
        commands=job.spec.commands or (),
        options=_options_of(job, subject.options),
        before=job.spec.before or (),
        after=job.spec.after or (),
        interpolated=bool(job.spec.interpolate),
        sources=job.sources,
        planned=job,
    )


def _options_of(job: Job, options: Options) -> Options:
    request, wrapper = Request(job), job.spec.wrapper
    if wrapper and request.has_wrapper:
        return Options(errexit=wrapper.errexit or request.catches_each_failure)
    return options
