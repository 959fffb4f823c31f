"""Import pipeline files: read them all, decide, write in memory, and prove the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipegen.buildkite.schema import Schema
from pipegen.catalog.files import ProjectFiles
from pipegen.findings import Finding, raise_errors, refusal
from pipegen.importer.decide.catalogue import decide
from pipegen.importer.model import Sources
from pipegen.importer.prove.before import ExistingProject
from pipegen.importer.prove.proof import prove
from pipegen.importer.read.files import File
from pipegen.importer.read.sources import cut_over, levels_in_order, pipeline_targets, read_sources
from pipegen.importer.result import ImportResult
from pipegen.importer.write.catalogue import (
    check_target,
    load_or_start,
    with_additions,
    with_targets,
)
from pipegen.project import LoadedProject


def import_files(
    project_files: ProjectFiles,
    files: Sequence[File],
    schema: Schema,
    *,
    reorder: bool = False,
    cutting_over: bool = False,
) -> ImportResult:
    if not (targets := pipeline_targets(files)):
        raise refusal(
            "empty-pipeline",
            "no file is a pipeline with a platform and a level; pass --platform and --level for"
            " all files, or --as PATH=PLATFORM/LEVEL for some",
        )
    for target in targets:
        check_target(target)
    project = load_or_start(project_files, levels_in_order(targets), schema)
    findings: list[Finding] = []
    sources = read_sources(files, project.catalog, schema, findings)
    warnings = raise_errors([*findings, *_changed_path_sets(project, sources)])
    reorder |= not any(dialect.is_ordered for own in sources.pipelines for dialect in own.dialects)
    if cutting_over:
        cut = cut_over(sources, files, project.catalog, schema)
        result = _cut_over(project, sources, cut, schema, reorder)
    else:
        result = _add(project, sources, schema, reorder)
    return replace(result, files=files, warnings=warnings)


def _add(project: LoadedProject, sources: Sources, schema: Schema, reorder: bool) -> ImportResult:
    before = ExistingProject(project, sources.pipelines, reorder)
    raise_errors(before.conflicts)
    new = [pipeline for pipeline in sources.pipelines if pipeline.target not in before.held]
    setup = {
        platform: {
            name: step for name, step in steps.items() if not before.has_setup(platform, name)
        }
        for platform, steps in sources.setup.items()
        if any(pipeline.target.platform == platform for pipeline in new)
    }
    sources = replace(sources, pipelines=new, setup=setup)
    if not new:
        return ImportResult(project, sources, reorder)
    prepared = with_targets(project, [pipeline.target for pipeline in new], schema)
    # In a level that has steps, joining the project's jobs would mix the new steps among them.
    join = not any(before.steps[pipeline.target] for pipeline in new)
    draft = decide(prepared, sources, reorder=reorder, join=join)
    after = LoadedProject.load(with_additions(prepared.files, draft.additions), schema)
    prove(before, after, sources, draft.jobs)
    return ImportResult(after, sources, reorder, draft)


def _cut_over(
    project: LoadedProject, plain: Sources, cut: Sources, schema: Schema, reorder: bool
) -> ImportResult:
    """Replace the catalogue if it is exactly what a plain import writes, so no edit gets lost."""
    contents = project.files.contents
    templates = {name: contents[name] for name in project.files.names("templates")}
    has_plain_import = len(ExistingProject(project, plain.pipelines, reorder).held) == len(
        plain.pipelines
    )
    if has_plain_import:
        only_templates = replace(project.files, contents=templates)
        empty = load_or_start(only_templates, project.catalog.levels, schema)
        if _add(empty, plain, schema, reorder).project.files == project.files:
            result = _add(empty, cut, schema, reorder)
            if result.project.files.contents.keys() >= contents.keys():
                return result
    if ExistingProject(project, cut.pipelines, reorder).conflicts:
        raise refusal(
            "import-cut-over",
            "--cut-over writes the catalogue anew, but this one was edited, or imported with other"
            " options; move platforms/ away, import with --cut-over, and make your edits again",
        )
    return _add(project, cut, schema, reorder)


def _changed_path_sets(project: LoadedProject, sources: Sources) -> Iterator[Finding]:
    settings = project.catalog.settings
    for name, paths in sources.settings.get("", {}).get("paths", {}).items():
        if list(settings.model.paths.get(name, paths)) != list(paths):
            message = f'the imported files have other paths for "{name}"; this set is kept as it is'
            yield settings.location.at("paths", name).finding("import-dialect", message, "warning")
