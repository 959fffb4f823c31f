"""The render and verify phases."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from pipegen.buildkite.schema import Schema
from pipegen.buildkite.steps import walk
from pipegen.buildkite.validate import validate
from pipegen.catalog.expressions import Scope
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.load import Catalog
from pipegen.catalog.model import Trait
from pipegen.catalog.policy import SCHEMA_WAIVER
from pipegen.data import merged
from pipegen.findings import Finding, PipegenError, Problem, raise_errors, some_of, suggest
from pipegen.plan.combine import (
    fields_for,
    level_env_findings,
    with_distinct_group_labels,
    with_level_env,
)
from pipegen.plan.document import assemble, entry_at, job_fields, locate
from pipegen.plan.model import Plan, PlannedJob
from pipegen.plan.on_request import with_optional_jobs_blocked
from pipegen.plan.ordering import skips_a_barrier, with_implied_edges
from pipegen.render.context import Variables, step_context
from pipegen.render.fidelity import describe_loss, lost_fields
from pipegen.render.pipeline import RenderedPipeline
from pipegen.render.pod_commands import with_pod_escapes
from pipegen.render.script import PlannedStep, script_findings
from pipegen.render.template_errors import shown
from pipegen.render.templates import GENERIC, SUFFIX, Templates
from pipegen.yaml.location import Location

_PLACE = "the place behind a wait or block step"
# The blocks of the generic template that print these fields. The others are in `fields`.
_BLOCKS = {"label": "label", "commands": "run", "image": "run", "plugins": "run"}
_MEANINGFUL_WHEN_EMPTY = JobFields.fields_with(Trait.KEPT_WHEN_EMPTY)

# An entry pipeline without `pipegen_ref` installs this version. If it followed `__version__`,
# every upgrade would move the hash of that pipeline.
_DEFAULT_ENTRY_VERSION = "0.1.0"


class Renderer:
    def __init__(self, catalog: Catalog, templates: Templates, schema: Schema) -> None:
        self._catalog = catalog
        self._templates = templates
        self._schema = schema
        self.runners = templates.names("runners")
        self._platform_templates = templates.names()
        self._checked: dict[Plan, Plan] = {}
        """Each plan of one level that has been checked, in its final form."""

    def check_names(self) -> Iterator[Finding]:
        """Check that the templates which the catalogue names exist."""
        used = {name: self._template_of(name) for name in self._catalog.platforms}
        yield from self._templates.mistakes(used)
        for platform in self._catalog.platforms.values():
            if name := platform.model.template:
                yield from _unknown(
                    name, "", self._platform_templates, platform.location.at("template")
                )
        settings = self._catalog.settings
        for name, declared in settings.model.pipelines.items():
            location = settings.location.at("pipelines", name, "template")
            known = self._templates.names("pipelines")
            yield from _unknown(declared.template or name, "pipelines/", known, location)

    def check_jobs(self, plan: Plan) -> Iterator[Finding]:
        """What must hold before a template can run."""
        for job in plan.jobs():
            yield from script_findings(job)
            if job.runner not in self.runners:
                message = f'unknown runner "{job.runner}"{suggest(job.runner, self.runners)}'
                yield job.layers.locate("runner").finding("unknown-runner", message)

    def check_plan(self, plan: Plan) -> Iterator[Finding]:
        """Run the checks of `render` that need no template. They find most mistakes."""
        linked = self._checked[plan] = _final(plan)
        for problem in self._plan_problems(linked, assemble(linked, _typed_fields)):
            if problem.path != ("steps",):  # the size is checked for each upload
                yield locate(linked, problem.path).report(problem)

    def render(
        self, plan: Plan, known: Callable[[PlannedJob], dict[str, Any] | None] | None = None
    ) -> RenderedPipeline:
        """`known` is a cache: it returns a job's step from an earlier render, or None."""
        plan = self._checked.get(plan) or _final(plan)
        template = self._template_of(plan.platform)
        findings: list[Finding] = []
        losses: dict[str, list[tuple[PlannedJob, dict[str, Any]]]] = {}
        failures: dict[Finding, list[PlannedJob]] = {}

        def step_of(job: PlannedJob) -> dict[str, Any]:
            if known and (step := known(job)) is not None:
                return step
            planned = PlannedStep.of(job)
            try:
                step = self._step(job, planned, plan, template, findings)
            except PipegenError as error:
                for finding in error.findings:
                    failures.setdefault(finding, []).append(job)
                return planned.fields
            for field in lost_fields(job, planned, step):
                losses.setdefault(field, []).append((job, step))
            if skips_a_barrier(plan, job, step):
                losses.setdefault(_PLACE, []).append((job, step))
            return with_pod_escapes(step) if job.runner == "kubernetes" else step

        document = assemble(plan, step_of)
        if {"key", "commands"} <= losses.keys() and (
            why := self._templates.lacking_extends(template)
        ):
            raise PipegenError([why])
        findings += [_naming_jobs(finding, jobs) for finding, jobs in failures.items()]
        findings += level_env_findings(plan, document)
        findings += [self._loss(template, field, steps) for field, steps in losses.items()]
        for problem in self._plan_problems(plan, document):
            findings.append(self._place(plan, template, problem))
        name = f"{plan.platform}/{','.join(plan.levels)}"
        return RenderedPipeline(name, document, plan, raise_errors(findings))

    def previews(self, plan: Plan) -> dict[str, Callable[[], RenderedPipeline]]:
        """By key, a function that renders one job alone. It is not verified, so never upload it."""
        plan = self._checked.get(plan) or _final(plan)
        template = self._template_of(plan.platform)

        def step_of(job: PlannedJob) -> dict[str, Any]:
            return self._step(job, PlannedStep.of(job), plan, template, [])

        def preview(job: PlannedJob) -> RenderedPipeline:
            alone = replace(plan, entries=(job,))
            return RenderedPipeline(job.key, assemble(alone, step_of), alone)

        return {job.key: partial(preview, job) for job in plan.jobs()}

    def render_named(self, name: str) -> RenderedPipeline:
        """A pipeline without levels."""
        settings = self._catalog.settings
        declared, location = settings.model.pipelines[name], settings.location.at("pipelines", name)
        template = f"pipelines/{declared.template or name}"
        variables = Variables(Scope({}, merged(settings.model.vars, declared.vars)))
        context = {
            "name": name,
            "vars": variables,
            "own_vars": list(declared.vars),
            "platforms": list(self._catalog.platforms),
            "levels": self._catalog.levels,
            "version": _DEFAULT_ENTRY_VERSION,
        }
        document, findings = self._templates.render(template, location, context)
        if not isinstance(document, dict) or not document.get("steps"):
            raise PipegenError([self._templates.finding(template, "the output has no steps")])
        titles = {step.path: f'step "{step.title}": ' for step in walk(document)}
        for problem in self._validate(
            document, self._catalog.external_keys.union(declared.external_keys)
        ):
            title = titles.get(problem.path[:4]) or titles.get(problem.path[:2], "")
            findings.append(location.report(problem._replace(message=title + problem.message)))
        return RenderedPipeline(name, document, location, raise_errors(findings))

    def _template_of(self, platform: str) -> str:
        named = self._catalog.platforms[platform].model.template
        return named or next(
            (t for t in self._platform_templates if t.lower() == platform), GENERIC
        )

    def _step(
        self,
        job: PlannedJob,
        planned: PlannedStep,
        plan: Plan,
        template: str,
        findings: list[Finding],
    ) -> dict[str, Any]:
        if job.kind != "command":
            return planned.fields
        context = step_context(job, planned, fields_for(plan, job))
        step, warnings = self._templates.render(template, job.layers.fallback_location, context)
        findings += warnings
        if not isinstance(step, dict) or "steps" in step:
            message = f"the output must be the fields of one step, not {shown(step, '', step)}"
            raise PipegenError([self._templates.finding(template, message, "template", "steps:")])
        as_given = job.spec.passthrough or ()
        return {
            name: value
            for name, value in step.items()
            if value not in (None, [], {}) or name in _MEANINGFUL_WHEN_EMPTY or name in as_given
        }

    def _loss(
        self, template: str, field: str, steps: list[tuple[PlannedJob, dict[str, Any]]]
    ) -> Finding:
        job, step = steps[0]
        names = some_of([f'"{job.name}"' for job, _ in steps], 1)
        message = f"the template loses or changes {field} of {names}"
        if field == _PLACE:
            return self._templates.finding(template, message, "lost-field", "depends_on:")
        message = f"{describe_loss(job, field, step)}: {message}"
        if not self._templates.uses_own:
            return job.layers.locate(field).finding("lost-field", message)
        near = (f"{field}:", f"block {_BLOCKS.get(field, 'fields')}", "macro step")
        return self._templates.finding(template, message, "lost-field", *near)

    def _plan_problems(self, plan: Plan, document: Any) -> Iterator[Problem]:
        for problem in self._validate(document, plan.external_keys):
            entry, _ = entry_at(plan, problem.path)
            is_from_schema = problem.rule in ("schema", "unknown-field")
            if not (
                is_from_schema
                and isinstance(entry, PlannedJob)
                and entry.spec.waives(SCHEMA_WAIVER)
            ):
                yield problem

    def _validate(self, document: Any, external_keys: Collection[str]) -> Iterator[Problem]:
        return validate(
            document, self._schema, self._catalog.settings.model.job_limits, external_keys
        )

    def _place(self, plan: Plan, template: str, problem: Problem) -> Finding:
        """Point at the template if it added the wrong field, and at the catalogue otherwise."""
        entry, rest = entry_at(plan, problem.path)
        is_added = isinstance(entry, PlannedJob) and rest and rest[0] not in job_fields(entry)
        if is_added and problem.severity == "error" and rest[0] != "plugins":
            return self._templates.finding(template, problem.message, problem.rule, f"{rest[0]}:")
        return locate(plan, problem.path).report(problem)


def _final(plan: Plan) -> Plan:
    """The plan with the steps, labels, variables and edges that pipegen adds."""
    plan = with_distinct_group_labels(with_optional_jobs_blocked(plan))
    return with_implied_edges(with_level_env(plan))


def _naming_jobs(finding: Finding, jobs: list[PlannedJob]) -> Finding:
    """A finding in a template says whose step it was. One from `fail()` is at the job already."""
    if not finding.file.endswith(".j2"):
        return finding
    names = some_of([f'"{job.name}"' for job in jobs], 1)
    return replace(finding, message=f"rendering {names}: {finding.message}")


def _typed_fields(job: PlannedJob) -> dict[str, Any]:
    """Add `type`, so that the other fields are checked even if the commands were refused."""
    return {"type": job.kind, **job_fields(job)}


def _unknown(name: str, folder: str, known: list[str], location: Location) -> Iterator[Finding]:
    if name not in known:
        message = f"there is no templates/{folder}{name}{SUFFIX}{suggest(name, known)}"
        yield location.finding("unknown-template", message)
