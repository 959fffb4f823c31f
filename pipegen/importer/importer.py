"""Import one pipeline, and prove the result before anything is written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pipegen.buildkite.graph import BARRIERS
from pipegen.buildkite.schema import Schema
from pipegen.buildkite.steps import walk as walk_document
from pipegen.catalog.files import ProjectFiles
from pipegen.dialects.tables import read_path_sets, read_presets
from pipegen.findings import Finding, PipegenError, raise_errors
from pipegen.importer.addition import Addition
from pipegen.importer.compare import field_differences, step_differences
from pipegen.importer.model import SourcePipeline, Target
from pipegen.importer.prepare import check_target, load_or_start, with_target
from pipegen.importer.reader import check_source, read_pipeline
from pipegen.importer.translate import named_machine
from pipegen.plan.document import assemble, job_fields
from pipegen.plan.model import Job, walk
from pipegen.project import Project
from pipegen.source import Source


@dataclass(frozen=True)
class Import:
    warnings: Sequence[Finding]
    texts: Mapping[str, str] = field(default_factory=dict)
    """The files to write, by their paths below the root. Empty if the project has it all."""
    steps: int = 0
    shared: int = 0
    """How many of the steps became overrides of existing jobs."""
    other_steps: int = 0
    """Setup steps and earlier jobs that the target's pipeline holds as well."""
    external_keys: Sequence[str] = ()


def import_pipeline(
    files: ProjectFiles,
    source: Source,
    target: Target,
    schema: Schema,
    presets: Source | None = None,
    path_sets: Source | None = None,
) -> Import:
    check_target(target)
    findings: list[Finding] = []
    table = read_presets(presets) if presets else {}
    machines = {name: named_machine(name, fields) for name, fields in table.items()}
    registry = read_path_sets(path_sets) if path_sets else {}
    pipeline = read_pipeline(source, machines, registry, schema, findings)
    before = load_or_start(files, target, schema)
    check_source(pipeline, schema, before.catalog.settings.model.job_limits, findings)
    findings += _changed_path_sets(before, pipeline)
    hashes = {rendered.name: rendered.render_hash for rendered in before.pipelines()}
    present = _steps_at(before, target, pipeline.is_suite)
    if present and _is_imported(before, pipeline, target, present):
        return Import(findings)
    prepared = with_target(before, target, schema)

    def attempt(share: bool) -> Import:
        addition = Addition(prepared, pipeline, target, share)
        after = Project.load(addition.editor.edited(), schema)
        others = _prove(after, pipeline, target, set(addition.names.values()), hashes, present)
        changed = after.files.contents.items() - files.contents.items()
        texts = {name: content.decode() for name, content in sorted(changed)}
        counts = len(addition.names), len(addition.shared), others
        return Import(findings, texts, *counts, addition.external_keys)

    if before.catalog.jobs and not present:
        # An anchor or a file's defaults may be in the way. A file of its own has neither.
        with suppress(PipegenError):
            return attempt(share=True)
    return attempt(share=False)


def _document(project: Project, target: Target, is_suite: bool) -> Mapping[str, Any]:
    """A suite is compared before the template, which is there to rewrite it."""
    plan = project.plan(target.platform, [target.level])
    return assemble(plan, job_fields) if is_suite else project.renderer.render(plan).document


def _steps_at(project: Project, target: Target, is_suite: bool) -> list[Any]:
    """The steps of the target that are not setup steps."""
    if not (plan := project.expansion.plans.get(target.platform, {}).get(target.level)):
        return []
    steps = zip(plan.entries, _document(project, target, is_suite)["steps"], strict=True)
    return [step for entry, step in steps if entry.level]


def _is_imported(
    project: Project, pipeline: SourcePipeline, target: Target, present: list[Any]
) -> bool:
    """Whether the target holds these steps. Raises if they can be neither found nor added."""
    count, place = len(pipeline.steps), pipeline.location.at("steps")
    fields = list(field_differences(pipeline, _document(project, target, pipeline.is_suite)))

    def differences(steps: Sequence[Any]) -> Iterator[Finding]:
        return step_differences(pipeline.steps, steps, place, pipeline.is_suite)

    runs = (present[start : start + count] for start in range(len(present) - count + 1))
    if not fields and any(not any(differences(run)) for run in runs):
        return True
    existing = list(walk_document(present))
    marks = {mark for s in existing for mark in (s.get("label"), s.key, repr(s.get("commands")))}
    steps = [step.step for step in pipeline.jobs()]
    own = {
        s.get("label") or s.key or (s.get("commands") and repr(s.get("commands"))) for s in steps
    }
    top_level = [*(s.kind for s in pipeline.steps), *(s.kind for s in existing if not s.group)]
    reasons: Sequence[Finding] = ()
    if marks & own - {None}:
        fault = "has some of these steps, and import never overwrites; edit the catalogue"
        reasons = [*differences(present), *fields]
    elif any(kind in BARRIERS for kind in top_level):
        fault = "has steps, and a wait or block step would tie them to these; use another level"
    elif fields:
        fault = "has steps, whose top-level fields are not the same; use another level"
        reasons = fields
    else:
        return False
    raise PipegenError([place.finding("import-conflict", f"{target} already {fault}"), *reasons])


def _prove(
    project: Project,
    pipeline: SourcePipeline,
    target: Target,
    names: set[str],
    hashes: Mapping[str, str],
    present: list[Any],
) -> int:
    """Raise unless the steps came through and nothing else moved. Gives the count of the others."""
    place = pipeline.location.at("steps")
    now = {rendered.name: rendered.render_hash for rendered in project.pipelines()}
    moved = {name for name, _ in now.items() ^ hashes.items()} - {str(target)}
    plan = project.plan(target.platform, [target.level])
    document = _document(project, target, pipeline.is_suite)
    imported: list[Any] = []
    others: list[Any] = []
    for entry, step in zip(plan.entries, document["steps"], strict=True):
        jobs = (job for job in walk([entry]) if isinstance(job, Job))
        if entry.level:
            (imported if any(job.name in names for job in jobs) else others).append(step)
    moved |= {str(target)} if others != present else set()
    raise_errors(
        [
            *field_differences(pipeline, document),
            *step_differences(pipeline.steps, imported, place, pipeline.is_suite),
            *(place.finding("import-differs", f"importing would change {name}") for name in moved),
        ]
    )
    return sum(job.is_setup or job.name not in names for job in plan.jobs())


def _changed_path_sets(project: Project, pipeline: SourcePipeline) -> Iterator[Finding]:
    settings = project.catalog.settings
    for name, paths in pipeline.path_sets.items():
        if list(settings.model.paths.get(name, paths)) != list(paths):
            message = f'the registry has other paths for "{name}"; this set is kept as it is'
            yield settings.location.at("paths", name).finding("import-dialect", message, "warning")
