"""That the new files give the imported pipelines back, and change nothing else."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipegen.findings import Finding, raise_errors
from pipegen.importer.decide.draft import Match
from pipegen.importer.model import SourcePipeline, Sources, SourceStep
from pipegen.importer.prove.before import Before, document_of, hashes_of
from pipegen.importer.prove.compare import Comparison
from pipegen.plan.model import Job, Plan, walk
from pipegen.project import Project


def prove(before: Before, after: Project, sources: Sources, jobs: Sequence[Match]) -> None:
    """Raises with every difference."""
    moved = {name for name, _ in hashes_of(after).items() ^ before.hashes.items()}
    moved -= {str(pipeline.target) for pipeline in sources.pipelines}
    place = sources.pipelines[0].location.at("steps")
    findings = [place.finding("import-differs", f"importing would change {name}") for name in moved]
    for pipeline in sources.pipelines:
        target = pipeline.target
        steps = {job.name: job.steps[target] for job in jobs if target in job.steps}
        findings += _differences(
            before, after, pipeline, steps, sources.setup.get(target.platform, {})
        )
    raise_errors(findings)


def _differences(
    before: Before,
    after: Project,
    pipeline: SourcePipeline,
    steps: Mapping[str, SourceStep],
    setup: Mapping[str, SourceStep],
) -> Iterator[Finding]:
    """`steps` and `setup` are by the names that they got."""
    plan = after.plan(pipeline.target.platform, [pipeline.target.level])
    document = document_of(after, plan, pipeline.is_suite)
    imported: list[Any] = []
    earlier: list[Any] = []
    new_setup = []
    for entry, step in zip(plan.entries, document["steps"], strict=True):
        if entry.level:
            is_new = any(isinstance(job, Job) and job.name in steps for job in walk([entry]))
            (imported if is_new else earlier).append(step)
        elif entry.name in setup:
            new_setup.append(step)
    comparison, place = Comparison.of(pipeline, plan, before.reorder), pipeline.location.at("steps")
    yield from comparison.top_level(pipeline, document)
    yield from comparison.pipeline(pipeline, imported)
    yield from Comparison().steps(list(setup.values()), new_setup, place)
    yield from _setup_differences(plan, steps)
    if earlier != before.steps[pipeline.target]:
        yield place.finding("import-differs", f"importing would change {pipeline.target}")


def _setup_differences(plan: Plan, steps: Mapping[str, SourceStep]) -> Iterator[Finding]:
    everything = [job.name for job in plan.jobs() if job.is_setup]
    for job in (job for job in plan.jobs() if not job.is_setup and job.name in steps):
        step, actual = steps[job.name], everything if job.spec.setup is None else job.spec.setup
        if set(step.values.get("setup", actual)) != set(actual):
            message = f'"{step.step.title}" would wait for other setup steps'
            yield step.location.finding("import-differs", message)
