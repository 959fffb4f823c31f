"""Import pipeline files: read them all, decide, write in memory, and prove the result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pipegen.buildkite.schema import Schema
from pipegen.catalog.files import ProjectFiles
from pipegen.findings import Finding, PipegenError, raise_errors, refusal
from pipegen.importer.decide.catalogue import decide
from pipegen.importer.model import Sources
from pipegen.importer.prove.before import ExistingProject
from pipegen.importer.prove.proof import prove
from pipegen.importer.read.folder import File
from pipegen.importer.read.sources import cut_over, levels_in_order, read_sources
from pipegen.importer.result import ImportResult
from pipegen.importer.write.catalogue import with_additions
from pipegen.importer.write.prepare import check_target, load_or_start, with_targets
from pipegen.project import LoadedProject


def import_files(
    project_files: ProjectFiles,
    files: Sequence[File],
    schema: Schema,
    *,
    reorder: bool = False,
    cutting_over: bool = False,
) -> ImportResult:
    targets = [file.target for file in files if file.role == "pipeline"]
    if not targets:
        raise refusal("empty-pipeline", "no file is a pipeline with a platform and a level")
    for target in targets:
        check_target(target)
    project = load_or_start(project_files, levels_in_order(targets), schema)
    findings: list[Finding] = []
    sources = read_sources(files, project.catalog, schema, findings)
    warnings = raise_errors([*findings, *_changed_path_sets(project, sources)])
    if cutting_over:
        cut = cut_over(sources, files, project.catalog, schema)
        result = _cut_over(project, sources, cut, schema, reorder)
    else:
        result = _add(project, sources, schema, reorder)
    return replace(result, files=files, warnings=warnings)


def _add(project: LoadedProject, sources: Sources, schema: Schema, reorder: bool) -> ImportResult:
    before = ExistingProject(project, sources.pipelines, reorder)
    new = [pipeline for pipeline in sources.pipelines if not before.holds(pipeline)]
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

    def attempt(join: bool) -> ImportResult:
        decision = decide(prepared, sources, reorder=reorder, join=join)
        after = LoadedProject.load(with_additions(prepared.files, decision.additions), schema)
        prove(before, after, sources, decision.jobs)
        return ImportResult(after, sources, reorder, decision)

    if project.catalog.jobs and not any(before.steps[pipeline.target] for pipeline in new):
        # An anchor or a file's defaults may be in the way. New files have neither.
        with suppress(PipegenError):
            return attempt(join=True)
    return attempt(join=False)


def _cut_over(
    project: LoadedProject, plain: Sources, cut: Sources, schema: Schema, reorder: bool
) -> ImportResult:
    """A catalogue that is just what import wrote is replaced, since no edit of it can get lost."""
    contents = project.files.contents
    templates = {name: contents[name] for name in project.files.names("templates")}
    empty = load_or_start(
        replace(project.files, contents=templates), project.catalog.levels, schema
    )
    with suppress(PipegenError):
        if (
            project.catalog.jobs
            and _add(empty, plain, schema, reorder).project.files == project.files
        ):
            result = _add(empty, cut, schema, reorder)
            if result.project.files.contents.keys() >= contents.keys():
                return result
    try:
        return _add(project, cut, schema, reorder)
    except PipegenError as error:
        if all(finding.rule != "import-conflict" for finding in error.findings):
            raise
    raise refusal(
        "import-cut-over",
        "--cut-over writes the catalogue anew, but this one was edited, or imported with other"
        " options; move platforms/ away, import with --cut-over, and make your edits again",
    )


def _changed_path_sets(project: LoadedProject, sources: Sources) -> Iterator[Finding]:
    settings = project.catalog.settings
    for name, paths in sources.path_sets.items():
        if list(settings.model.paths.get(name, paths)) != list(paths):
            message = f'the registry has other paths for "{name}"; this set is kept as it is'
            yield settings.location.at("paths", name).finding("import-dialect", message, "warning")
