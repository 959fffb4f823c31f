"""Read all the files of an import, with or without the cut-over."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.schema import Schema
from pipegen.catalog.load import Catalog
from pipegen.data import grouped, merged
from pipegen.dialects import TABLE_FILES
from pipegen.dialects.model import ToDo
from pipegen.findings import Finding, raise_errors, refusal, some_of
from pipegen.importer.model import ImportTarget, SourcePipeline, Sources, SourceStep
from pipegen.importer.read.classify import LEVELS
from pipegen.importer.read.cut_over import CutOver
from pipegen.importer.read.files import BOOTSTRAP, PIPELINE, File
from pipegen.importer.read.leftovers import leftovers
from pipegen.importer.read.machines import named_machine
from pipegen.importer.read.pipeline import PipelineReader, check_source


def read_sources(
    files: Sequence[File], catalog: Catalog, schema: Schema, findings: list[Finding]
) -> Sources:
    reader = _reader(files, schema, findings)
    targets = pipeline_targets(files)
    pipelines = [reader.read([f for f in files if t in f.targets], t) for t in targets]
    sizes: Counter[str] = Counter()
    for pipeline in pipelines:
        check_source(pipeline, schema, catalog.settings.model.job_limits, findings)
        sizes[pipeline.target.platform] += len(pipeline.jobs())
    # The largest platform goes first, so that its steps give the jobs their names and fields.
    levels = list(dict.fromkeys([*catalog.levels, *levels_in_order(targets)]))
    pipelines.sort(
        key=lambda p: (-sizes[p.target.platform], p.target.platform, levels.index(p.target.level))
    )
    dialects = [(dialect, own.target) for own in pipelines for dialect in own.dialects]
    settings: dict[str, Any] = {}
    for dialect, target in dialects:
        settings = merged(settings, dialect.settings(*target))
    to_do = [item for dialect, target in dialects for item in dialect.to_do(target.platform)]
    to_do += leftovers(pipelines, files)
    presets = [named_machine(machine) for machine in dialects[0][0].machines()]
    return _with_shared_keys(Sources(pipelines, presets, settings, to_do=to_do))


def cut_over(sources: Sources, files: Sequence[File], catalog: Catalog, schema: Schema) -> Sources:
    """The sources as they are without their bootstrap pipelines."""
    if not (bootstraps := [file for file in files if file.role == BOOTSTRAP]):
        message = "no file uploads these pipelines; name one with --as FILE=PLATFORM/bootstrap"
        raise refusal("import-cut-over", message)
    findings: list[Finding] = []
    pipelines = {pipeline.target: pipeline for pipeline in sources.pipelines}
    settings, setup = dict(sources.settings), {}
    changes, to_do = [], []
    for file, target in ((own, target) for own in bootstraps for target in own.targets):
        bootstrap = _reader(files, schema, findings).read([file], target)
        raise_errors(findings)
        work = CutOver(bootstrap, file, files)
        for pipeline in sources.by_platform.get(target.platform, []):
            pipelines[pipeline.target] = work.apply(pipeline)
            if work.runs_all(pipeline):
                level = {pipeline.target.level: {"run_all_when": "true"}}
                settings = merged(settings, {target.platform: {"levels": level}})
        setup[target.platform] = work.setup
        changes += work.changes
        to_do += work.to_do
    result = Sources(list(pipelines.values()), sources.presets, settings, setup, changes)
    for pipeline in result.setup_pipelines():
        check_source(pipeline, schema, catalog.settings.model.job_limits, findings)
    raise_errors(findings)
    to_do += leftovers([*result.pipelines, *result.setup_pipelines()], files)
    return replace(result, to_do=[*to_do, *sources.to_do])


def pipeline_targets(files: Sequence[File]) -> list[ImportTarget]:
    return list(dict.fromkeys(t for file in files if file.role == PIPELINE for t in file.targets))


def levels_in_order(targets: Sequence[ImportTarget]) -> list[str]:
    """From the most frequent to the rarest, as far as their names tell."""
    levels = dict.fromkeys(target.level for target in targets)
    return [*(name for name in LEVELS if name in levels), *(n for n in levels if n not in LEVELS)]


def _reader(files: Sequence[File], schema: Schema, findings: list[Finding]) -> PipelineReader:
    tables = {file.role: file.source for file in files if file.role in TABLE_FILES}
    return PipelineReader(tables, schema, findings)


def _with_shared_keys(sources: Sources) -> Sources:
    """`check` refuses a key that two levels have, because one build may run both."""
    settings, to_do = dict(sources.settings), list(sources.to_do)
    for platform, pipelines in sources.by_platform.items():
        shared = dict(_shared_keys(pipelines))
        if any(len({step.location for step in steps}) > 1 for steps in shared.values()):
            text = (
                f"several levels have the key {some_of(list(shared), 4)}; rename it, or if no build"
                ' runs two of them, put `rules: {duplicate-key: "off"}` in the settings'
            )
            to_do.append(ToDo(platform, text))
        elif shared:
            waiver = {"duplicate-key": "the levels have the same jobs, so no build runs both"}
            settings = merged(settings, {platform: {"defaults": {"waive": waiver}}})
    return replace(sources, settings=settings, to_do=to_do)


def _shared_keys(pipelines: Sequence[SourcePipeline]) -> Iterator[tuple[str, list[SourceStep]]]:
    keyed = (step for pipeline in pipelines for step in pipeline.walk() if step.step.key)
    by_key: Mapping[str, list[SourceStep]] = grouped(keyed, lambda s: preview(s.step.key or ""))
    return ((key, steps) for key, steps in by_key.items() if len(steps) > 1)
