"""The reading phase as a whole."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pipegen.buildkite.schema import Schema
from pipegen.catalog.load import Catalog
from pipegen.dialects.tables import FALLBACK_SET, read_path_sets, read_presets
from pipegen.findings import Finding, raise_errors, refusal
from pipegen.importer.model import ImportTarget, Sources
from pipegen.importer.read.cut_over import CutOver
from pipegen.importer.read.folder import LEVELS, File
from pipegen.importer.read.pipeline import check_source, read_pipeline
from pipegen.importer.read.translate import Dialect, named_machine
from pipegen.text.source import Source


def read_sources(
    files: Sequence[File], catalog: Catalog, schema: Schema, findings: list[Finding]
) -> Sources:
    dialect = _dialect(files, findings)
    by_target: dict[ImportTarget, list[Source]] = {}
    for file in files:
        if file.role == "pipeline":
            by_target.setdefault(file.target, []).append(file.source)
    pipelines = [read_pipeline(own, target, dialect, schema) for target, own in by_target.items()]
    sizes: Counter[str] = Counter()
    for pipeline in pipelines:
        check_source(pipeline, schema, catalog.settings.model.job_limits, findings)
        sizes[pipeline.target.platform] += len(pipeline.jobs())
    # The largest platform goes first, so that its steps give the jobs their names and fields.
    levels = list(dict.fromkeys([*catalog.levels, *levels_in_order(list(by_target))]))
    pipelines.sort(
        key=lambda p: (-sizes[p.target.platform], p.target.platform, levels.index(p.target.level))
    )
    has_sources = any("sources" in step.values for own in pipelines for step in own.jobs())
    run_all = dialect.path_sets.get(FALLBACK_SET, ()) if has_sources else ()
    dialect.use(run_all)
    return Sources(pipelines, dialect.presets, dialect.used_sets, run_all)


def cut_over(sources: Sources, files: Sequence[File], catalog: Catalog, schema: Schema) -> Sources:
    """The sources as they are once their bootstrap pipelines are gone."""
    if not (bootstraps := [file for file in files if file.role == "bootstrap"]):
        message = "no file uploads these pipelines; name one with --as FILE=PLATFORM/bootstrap"
        raise refusal("import-cut-over", message)
    findings: list[Finding] = []
    work, pipelines = CutOver(files), {own.target: own for own in sources.pipelines}
    for file in bootstraps:
        bootstrap = read_pipeline([file.source], file.target, _dialect(files, findings), schema)
        raise_errors(findings)
        own = sources.by_platform.get(file.target.platform, [])
        pipelines |= {pipeline.target: pipeline for pipeline in work.apply(bootstrap, own)}
    result = replace(sources, pipelines=list(pipelines.values()), setup=work.setup)
    result = replace(result, changes=work.changes, to_do=work.to_do)
    for setup in result.setup_pipelines():
        check_source(setup, schema, catalog.settings.model.job_limits, findings)
    raise_errors(findings)
    return result


def levels_in_order(targets: Sequence[ImportTarget]) -> list[str]:
    """From the most frequent to the rarest, as far as their names tell."""
    levels = dict.fromkeys(target.level for target in targets)
    return [*(name for name in LEVELS if name in levels), *(n for n in levels if n not in LEVELS)]


def _dialect(files: Sequence[File], findings: list[Finding]) -> Dialect:
    tables = {file.role: file.source for file in files}
    presets = read_presets(tables["presets"]) if "presets" in tables else {}
    path_sets = read_path_sets(tables["path sets"]) if "path sets" in tables else {}
    return Dialect(
        findings, {name: named_machine(name, p) for name, p in presets.items()}, path_sets
    )
