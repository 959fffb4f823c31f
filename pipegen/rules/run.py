"""Run the rules and the contracts on every pipeline of a project."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cache, partial

from pipegen.buildkite.schema import Schema, official_schema
from pipegen.catalog.load import Located
from pipegen.catalog.policy import SCHEMA_WAIVER
from pipegen.catalog.settings import Settings
from pipegen.findings import Finding, in_order, suggest
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.repository.tree import Tree
from pipegen.rules.collector import Collector
from pipegen.rules.contracts.check import read_contracts
from pipegen.rules.facts.pipeline_files import keys_of, tracked_keys
from pipegen.rules.facts.tracked import tree_around
from pipegen.rules.model import Line, ProjectScope, StepContext
from pipegen.rules.registry import UNUSED_WAIVER, all_rules, rules_by_name
from pipegen.rules.subjects import of_pipeline
from pipegen.text.secrets import redacted
from pipegen.yaml.location import Location

# Only the first release's rules are reserved: a project's contract may be older than the others.
_RESERVED_NAMES = frozenset(
    {"artifact-glob", "bad-condition", "build-size", "conditional-dependency", "dead-path"}
    | {"duplicate-job", "duplicate-key", "inner-timeout", "masked-failure", "no-timeout", "schema"}
    | {"secret-in-pipeline", "shard-mismatch", "unused-waiver", "upload-variable"}
)


def check_project(
    project: LoadedProject,
    pipelines: Sequence[RenderedPipeline],
    tree: Tree | None,
    schema: Schema | None = None,
    today: date | None = None,
) -> list[Finding]:
    settings = project.catalog.settings
    chosen = settings.model.rules
    findings = [warning for pipeline in pipelines for warning in pipeline.warnings]
    built_in = [rule.name for rule in all_rules()]
    contracts = read_contracts(project, _RESERVED_NAMES, findings)
    rules = [rule for rule in (*all_rules(), *contracts) if chosen.get(rule.name) != "off"]

    keys = cache(partial(_all_keys, project, pipelines, tree))
    uploads = {
        pipeline: replace(of_pipeline(pipeline, tree), other_keys=keys, settings=settings.model)
        for pipeline in pipelines
    }
    scope = ProjectScope(project, uploads, tree, schema or official_schema(), today)
    severities = {name: value for name, value in chosen.items() if value != "off"}
    collector = Collector(severities, _waivers_for)
    for pipeline, upload in uploads.items():
        for rule in rules:
            if rule.check:
                rule.check(upload, collector.reporter(rule, pipeline.name))
    for rule in rules:
        if rule.check_project:
            rule.check_project(scope, collector.reporter(rule))

    waivers = _waivers(pipelines)
    # Without the repository some rules cannot run, so their waivers are not called unused.
    finished = {rule.name for rule in rules if tree or not rule.needs_tree}
    for place, (name, reason) in waivers.items():
        is_unused = reason and place not in collector.used_waivers
        if is_unused and {name, UNUSED_WAIVER.name} <= finished:
            message = f"{name} finds nothing here; remove the waiver"
            collector.reporter(UNUSED_WAIVER)(place, message, on_key=True)
    findings += collector.findings()
    findings += _policy_errors(settings, waivers, [*settings.model.contracts, *built_in])
    return redacted(in_order(findings), (pipeline.document for pipeline in pipelines))


def warnings_of(project: LoadedProject, name: str) -> list[Finding]:
    """Run one rule that needs no pipelines, for a command that runs no others."""
    rule, collector = rules_by_name()[name], Collector({name: "warning"}, _waivers_for)
    if rule.check_project and project.catalog.settings.model.rules.get(name) != "off":
        scope = ProjectScope(project, {}, tree_around(project.files.root, []), official_schema())
        rule.check_project(scope, collector.reporter(rule))
    return list(collector.findings())


def _all_keys(
    project: LoadedProject, pipelines: Sequence[RenderedPipeline], tree: Tree | None
) -> set[str]:
    """Every key that a step of a build may have."""
    keys = {key for pipeline in pipelines for key, _ in keys_of(pipeline.document)}
    named = project.catalog.settings.model.pipelines.values()
    keys.update(*(pipeline.external_keys for pipeline in named))
    keys.update(*(pipeline.plan.external_keys for pipeline in pipelines if pipeline.plan))
    return keys | project.catalog.external_keys | (tracked_keys(tree) if tree else set())


def _waivers_for(rule: str, _: Line, steps: Sequence[StepContext]) -> list[Location]:
    jobs = (step.planned for step in steps if step.planned)
    return [job.layers.locate("waive", rule) for job in jobs if job.spec.waives(rule)]


def _waivers(pipelines: Sequence[RenderedPipeline]) -> dict[Location, tuple[str, str]]:
    """The rule and the reason of each waiver, by where it is written."""
    jobs = (job.planned for pipeline in pipelines for job in pipeline.jobs if job.planned)
    return {
        job.layers.locate("waive", name): (name, reason.strip())
        for job in jobs
        for name, reason in (job.spec.waive or {}).items()
    }


def _policy_errors(
    settings: Located[Settings], waivers: Mapping[Location, tuple[str, str]], known: Collection[str]
) -> Iterator[Finding]:
    """Mistakes in `rules` and `waive` themselves."""
    chosen = {settings.location.at("rules", name): name for name in settings.model.rules}
    for place, name in (chosen | {place: name for place, (name, _) in waivers.items()}).items():
        if name not in known:
            message = f'there is no rule or contract "{name}"{suggest(name, known)}'
            yield place.finding("unknown-rule", message, on_key=True)
        elif place in waivers and not waivers[place][1]:
            yield place.finding("bad-waiver", f"say why {name} is waived", on_key=True)
        elif place in chosen and name == SCHEMA_WAIVER:
            message = "the schema holds for the project; waive it on the job that needs that"
            yield place.finding("bad-value", message, on_key=True)
