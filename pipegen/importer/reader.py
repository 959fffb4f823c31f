"""A pipeline file into steps that have one spelling, a position and their comments."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from pipegen import limits
from pipegen.buildkite.graph import BARRIERS
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.schema import Schema
from pipegen.buildkite.steps import Step, walk
from pipegen.buildkite.validate import JobLimits, no_kind, validate
from pipegen.catalog.buildkite_fields import PipelineFields
from pipegen.data import KeyPath, listed, without
from pipegen.dialects.keys import is_suite_job
from pipegen.findings import Finding, PipegenError, raise_errors
from pipegen.importer.model import Machine, SourcePipeline, SourceStep
from pipegen.importer.spelling import SYNONYMS, catalogue_values, respell, typed
from pipegen.importer.translate import Dialect
from pipegen.importer.verbatim import has_work, stray_fields, with_spellings
from pipegen.source import Source, over_limit
from pipegen.yaml.comments import Comment, comments
from pipegen.yaml.layout import descend, layout
from pipegen.yaml.location import Location
from pipegen.yaml.reader import read_documents

_HOLDER_PREFIXES = ("x-", "x_", ".", "_")


def read_pipeline(
    source: Source,
    presets: Mapping[str, Machine],
    registry: Mapping[str, Sequence[str]],
    schema: Schema,
    findings: list[Finding],
) -> SourcePipeline:
    documents = [
        (Location(source, (), index), document)
        for index, document in enumerate(read_documents(source))
        if document is not None
    ]
    found = [(place, step) for place, document in documents for step in walk(document)]
    if not found:
        message = "no steps to import; expected a list of steps, or a map with `steps`"
        raise PipegenError([Location(source).finding("empty-pipeline", message)])
    if len(found) > limits.JOBS:
        raise over_limit(source.name, f"{limits.JOBS:,} steps")
    fields = _top_level(documents, findings)
    is_suite = any(is_suite_job(step) for _, step in found)
    dialect = Dialect(findings, presets, registry, is_suite, bool(fields.get("agents")))
    owned = _by_owner(source, [(place.document, *step.path) for place, step in found])
    steps = _steps(found, dialect, schema, owned)
    if len({step.location.document for step in steps}) > 1:
        findings += _barriers_between_uploads(steps)
    pipeline = SourcePipeline(
        fields,
        steps,
        found[0][0],
        is_suite,
        list(presets.values()),
        dialect.used_sets,
        [Comment(path[1:], text) for path, text in owned.get((), ()) if path],
        [text for path, text in owned.get((), ()) if not path],
    )
    uses_presets = not is_suite and any(step.machine for step in pipeline.walk())
    dialect.note_gaps(pipeline.location.at("steps"), uses_presets)
    if not steps:
        findings.append(pipeline.location.finding("empty-pipeline", "no step is left to import"))
    return pipeline


def outside_keys(pipeline: SourcePipeline) -> list[str]:
    """What the steps depend on and do not define."""
    defined = {preview(step.step.key or "") for step in pipeline.walk()}
    needed = (edge.key for step in pipeline.walk() for edge in step.step.edges)
    return [key for key in dict.fromkeys(needed) if preview(key) not in defined]


def check_source(
    pipeline: SourcePipeline, schema: Schema, job_limits: JobLimits, findings: list[Finding]
) -> None:
    """Refuse what Buildkite would, here, where the finding can point into the user's file."""

    def as_typed(step: SourceStep) -> dict[str, Any]:
        fields = without(step.fields, *stray_fields(step.kind, step.fields))
        known = {name: step.values.get(name, value) for name, value in fields.items()}
        if step.kind != "group":
            return {"type": step.kind, **known} if step.kind == "command" else known
        return {**known, "group": None, "steps": [as_typed(member) for member in step.members]}

    document = {**pipeline.fields, "steps": [as_typed(step) for step in pipeline.steps]}
    reported = {(finding.line, finding.column) for finding in findings}
    for problem in validate(document, schema, job_limits, outside_keys(pipeline)):
        if problem.severity == "error":
            finding = _locate(pipeline, problem.path).report(problem)
            findings += [] if (finding.line, finding.column) in reported else [finding]
    raise_errors(findings)
    for step in pipeline.jobs():
        if "waive" in step.values:
            message = "Buildkite's schema objects to this step; it is kept as it is, with a waiver"
            findings.append(step.location.finding("schema", message, "warning"))


def locate_field(step: Location, *path: str | int) -> Location:
    """Where a step gives a value, under whichever of its spellings."""
    spellings = (step.at(alias) for alias, name in SYNONYMS.items() if (name,) == path[:1])
    spelt = next((place for place in spellings if place.exists()), None)
    return spelt.at(*path[1:]) if spelt else step.at(*path)


def _locate(pipeline: SourcePipeline, path: KeyPath) -> Location:
    location, steps = pipeline.location, pipeline.steps
    while len(path) > 1 and path[0] == "steps" and steps:
        step = steps[int(path[1])]
        location, steps, path = step.location, step.members, path[2:]
    return locate_field(location, *path)


def _top_level(
    documents: Sequence[tuple[Location, Any]], findings: list[Finding]
) -> dict[str, Any]:
    known = PipelineFields.spellings()
    fields: dict[str, Any] = {}
    for index, (place, document) in enumerate(documents):
        if not isinstance(document, (dict, list)):
            findings.append(place.finding("bad-value", "this document is not a pipeline"))
        given = document if isinstance(document, dict) else {}
        if not isinstance(given.get("steps") or [], list):
            findings.append(place.at("steps").finding("bad-value", "steps: expected a list"))
        for name in given.keys() - {"steps", *known}:
            if not _holds_anchors(name, place):
                message = f'"{name}" is no field of a pipeline, so it is left out'
                findings.append(place.at(name).finding("ignored-field", message, "warning"))
        own, faults = typed(PipelineFields, respell(None, {k: given.get(k) for k in known}))
        findings += [place.at(*fault.path).report(fault) for fault in faults]
        # `env` is for the whole build, and `notify` too. The others hold for one document.
        env, own_env = fields.pop("env", {}), own.pop("env", {})
        notify = [listed(part.pop("notify")) for part in (fields, own) if "notify" in part]
        clashes = any(env.get(name, value) != value for name, value in own_env.items())
        if index and (clashes or own != fields):
            message = "the documents differ in their top-level fields; import them one by one"
            findings.append(place.finding("several-documents", message))
        fields = {k: v for k, v in {"env": env | own_env, **own}.items() if v != {}}
        fields |= {"notify": list(chain(*notify))} if notify else {}
    return fields


def _holds_anchors(name: str, place: Location) -> bool:
    entry = layout(place.source.text)[place.document].by_key.get(name)
    nodes = [entry.value, *(inner.value for _, inner in descend(entry.value))] if entry else []
    return name.startswith(_HOLDER_PREFIXES) or any(node.has_anchor for node in nodes)


def _by_owner(source: Source, step_paths: Sequence[KeyPath]) -> dict[KeyPath, list[Comment]]:
    """The comments of each step, and under `()` those of the pipeline."""
    steps = set(step_paths)
    owned: dict[KeyPath, list[Comment]] = {}
    for path, text in comments(source.text):
        owner = next((path[:end] for end in range(len(path), 0, -1) if path[:end] in steps), ())
        if not owner and path and (len(path) < 2 or path[1] not in PipelineFields.spellings()):
            # The head of the file, or a note on an anchor: no place is left for it but the top.
            owner, path = step_paths[0], ()
        rest = path[len(owner) :]
        spelt = tuple(SYNONYMS.get(key, key) if isinstance(key, str) else key for key in rest[:1])
        owned.setdefault(owner, []).append(Comment(spelt + rest[1:], text))
    return owned


def _steps(
    found: Sequence[tuple[Location, Step]],
    dialect: Dialect,
    schema: Schema,
    owned: Mapping[KeyPath, list[Comment]],
) -> list[SourceStep]:
    top: list[SourceStep] = []
    members: dict[KeyPath, list[SourceStep]] = {}
    for place, step in found:
        location, path = place.at(*step.path), (place.document, *step.path)
        siblings = members.get((place.document, *step.group.path), []) if step.group else top
        if read := _step(step, location, dialect, schema):
            siblings.append(
                replace(read, comments=owned.get(path, ()), members=members.setdefault(path, []))
            )
    # A suite's template drops a group along with its last job.
    return [step for step in top if step.members or step.kind != "group" or not dialect.is_suite]


def _step(step: Step, location: Location, dialect: Dialect, schema: Schema) -> SourceStep | None:
    if step.kind is None:
        dialect.findings.append(location.report(no_kind(step)))
        return None
    if not (translation := dialect.translate(step, location)):
        return None
    for alias, name in SYNONYMS.items():
        if None not in (step.fields.get(alias), step.fields.get(name)):
            message = f"{alias} is left out, because the agent reads {name} in its place"
            dialect.findings.append(location.at(alias).finding("ignored-field", message, "warning"))
    fields = respell(step.kind, translation.fields)
    if step.kind == "group":
        fields.pop("steps", None)
    values, faults = catalogue_values(step.kind, fields)
    dialect.findings.extend(locate_field(location, *f.path).report(f) for f in faults)
    # What was refused is not worth a second finding from the schema.
    fields = {
        name: value
        for name, value in fields.items()
        if all(f.path[:1] != (name,) or name == "commands" for f in faults)
    }
    if step.kind == "command" and not faults and not has_work(values):
        message = "this step has neither a command nor a plugin, so it needs an agent's hook"
        dialect.findings.append(location.finding("no-commands", message, "warning"))
    values = with_spellings(step.kind, translation.fields, values, schema) | translation.extras
    return SourceStep(step.kind, fields, values, location, machine=translation.machine)


def _barriers_between_uploads(steps: Sequence[SourceStep]) -> Iterator[Finding]:
    for step in steps:
        if step.kind in BARRIERS:
            message = (
                f"each document is an upload of its own, and in one pipeline this {step.kind} step"
                " would hold up other steps than it does now; import the documents one by one"
            )
            yield step.location.finding("several-documents", message)
