"""The rules and contracts, on every pipeline of a project."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pipegen.buildkite.schema import official_schema
from pipegen.catalog.load import Catalog
from pipegen.catalog.policy import SCHEMA_WAIVER
from pipegen.findings import Finding, Severity, in_order
from pipegen.project import Project
from pipegen.render.pipeline import Pipeline
from pipegen.rules import shared_build
from pipegen.rules.checks import all_rules
from pipegen.rules.checks.dead_path import dead_patterns
from pipegen.rules.contracts import read_contracts
from pipegen.rules.model import Alarm, Upload
from pipegen.rules.subjects import of_pipeline
from pipegen.rules.tree import Tree
from pipegen.rules.verdicts import Verdicts
from pipegen.secrets import redacted

_PROJECT_RULES: dict[str, Severity] = {
    "duplicate-key": "error",
    "build-size": "warning",
    SCHEMA_WAIVER: "error",
}


def check_project(
    project: Project, pipelines: Sequence[Pipeline], tracked_files: Sequence[str] | None
) -> list[Finding]:
    """`tracked_files` are paths from the top of the repository; None outside one."""
    # A repository in which nothing has been added yet says nothing about paths.
    tree = Tree(tracked_files) if tracked_files else None
    uploads = {pipeline: of_pipeline(pipeline, tree) for pipeline in pipelines}
    findings = [warning for pipeline in pipelines for warning in pipeline.warnings]

    settings = project.catalog.settings
    built_in = _PROJECT_RULES | {rule.name: rule.severity for rule in all_rules()}
    contracts = read_contracts(project, built_in, findings)
    own: dict[str, Severity] = dict.fromkeys(settings.model.contracts, "error")
    verdicts = Verdicts(settings, own | built_in)
    for pipeline, upload in uploads.items():
        for rule in (*all_rules(), *contracts):
            verdicts.add(rule.name, rule.check(upload), pipeline.name)
        verdicts.add(SCHEMA_WAIVER, _let_past_the_schema(upload))
    _check_shared_builds(project.catalog, uploads, verdicts)
    verdicts.add("dead-path", _dead_settings(project, tree) if tree else ())

    jobs = [job.planned for pipeline in pipelines for job in pipeline.jobs if job.planned]
    findings += verdicts.findings()
    findings += verdicts.waiver_findings(jobs, [] if tree else ["dead-path"])
    return redacted(in_order(findings), (pipeline.document for pipeline in pipelines))


def _check_shared_builds(
    catalog: Catalog, uploads: Mapping[Pipeline, Upload], verdicts: Verdicts
) -> None:
    limit = catalog.settings.model.job_limits.per_build
    for name, platform in catalog.platforms.items():
        levels = {
            p.name: upload for p, upload in uploads.items() if p.plan and p.plan.platform == name
        }
        verdicts.add("duplicate-key", shared_build.shared_keys(levels))
        verdicts.add("build-size", shared_build.build_size(levels, limit, platform.location))


def _let_past_the_schema(upload: Upload) -> Iterator[Alarm]:
    """Rendering has honoured these waivers. This tells whether they are still needed."""
    for subject in upload.subjects:
        if subject.planned and subject.planned.spec.waives(SCHEMA_WAIVER):
            for problem in official_schema().step_problems(subject.step):
                yield Alarm(subject.at(), problem.message, (subject,))


def _dead_settings(project: Project, tree: Tree) -> Iterator[Alarm]:
    """`changes.ignore` is left out: an entry there that matches nothing loses no run."""
    settings = project.catalog.settings
    if changes := settings.model.changes:
        location = settings.location.at("changes", "run_all")
        yield from dead_patterns(
            project.expansion.path_sets.expand(changes.run_all, location), tree
        )
