"""Compare the new project with the imported pipelines, and with the project as it was."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipegen.findings import Finding, raise_errors
from pipegen.importer.decide.draft import Match
from pipegen.importer.model import SourcePipeline, Sources, SourceStep
from pipegen.importer.prove.before import ExistingProject, document_of, hashes_of
from pipegen.importer.prove.compare import ImportComparison
from pipegen.plan.model import Plan, PlannedJob, walk
from pipegen.project import LoadedProject

_UNRENDERED = ("sources", "setup", "movable_to", "shard", "working_dir", "optional", "runner")


def prove(
    before: ExistingProject, after: LoadedProject, sources: Sources, jobs: Sequence[Match]
) -> None:
    """Raises an error that lists every difference."""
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
    before: ExistingProject,
    after: LoadedProject,
    pipeline: SourcePipeline,
    steps: Mapping[str, SourceStep],
    setup: Mapping[str, SourceStep],
) -> Iterator[Finding]:
    """`steps` and `setup` are keyed by their names in the catalogue."""
    plan = after.plan(pipeline.target.platform, [pipeline.target.level])
    document = document_of(after, plan, pipeline.is_partial)
    imported: list[Any] = []
    earlier: list[Any] = []
    new_setup = []
    for entry, step in zip(plan.entries, document["steps"], strict=True):
        if entry.level:
            is_new = any(isinstance(job, PlannedJob) and job.name in steps for job in walk([entry]))
            (imported if is_new else earlier).append(step)
        elif entry.name in setup:
            new_setup.append(step)
    comparison, place = (
        ImportComparison.of(pipeline, plan, before.reorder),
        pipeline.location.at("steps"),
    )
    yield from comparison.top_level(pipeline, document)
    yield from comparison.pipeline(pipeline, imported)
    yield from ImportComparison().steps(list(setup.values()), new_setup, place)
    yield from _unrendered_differences(plan, steps, pipeline.is_partial)
    if earlier != before.steps[pipeline.target]:
        yield place.finding("import-differs", f"importing would change {pipeline.target}")


def _unrendered_differences(
    plan: Plan, steps: Mapping[str, SourceStep], is_partial: bool
) -> Iterator[Finding]:
    """Compare the fields that decide when and where a job runs, but that are not rendered."""
    all_setup = [job.name for job in plan.jobs() if job.is_setup]
    for job in (job for job in plan.jobs() if not job.is_setup and job.name in steps):
        step, actual = steps[job.name], job.spec.given()
        if actual.get("setup") is None:
            actual["setup"] = all_setup
        for name in _UNRENDERED:
            may_inherit = name not in step.values and (is_partial or name in ("setup", "runner"))
            if not may_inherit and _unordered(step.values.get(name)) != _unordered(
                actual.get(name)
            ):
                message = f'"{step.step.title}": {name} would not be the same in the catalogue'
                yield step.location.finding("import-differs", message)


def _unordered(value: Any) -> Any:
    return set(value) if isinstance(value, list | tuple) else value
