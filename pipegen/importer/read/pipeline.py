"""Pipeline files into steps that have one spelling, a position and their comments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from numbers import Real
from typing import Any

from pipegen import limits
from pipegen.buildkite.changed_values import changed_values
from pipegen.buildkite.graph import BARRIERS
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.schema import Schema
from pipegen.buildkite.spelling import SYNONYMS, respell
from pipegen.buildkite.steps import Kind, Step, walk
from pipegen.buildkite.validate import JobLimits, no_kind, validate
from pipegen.catalog.buildkite_fields import PipelineFields, StepFields
from pipegen.data import KeyPath, listed, without
from pipegen.dialects.keys import is_suite_job
from pipegen.findings import Finding, PipegenError, has_errors, suggest
from pipegen.importer.model import ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.read.spelling import catalogue_values, typed
from pipegen.importer.read.translate import Dialect, Translation
from pipegen.importer.read.verbatim import TEXT_FIELDS, has_work, stray_fields, with_spellings
from pipegen.text.source import Source, over_limit
from pipegen.yaml.comments import Comment, comments
from pipegen.yaml.layout import descend, layout
from pipegen.yaml.location import Location
from pipegen.yaml.reader import read_documents
from pipegen.yaml.scalars import as_text

_HOLDER_PREFIXES = ("x-", "x_", ".", "_")
_APART = "import each to a level of its own"


def read_pipeline(
    sources: Sequence[Source], target: ImportTarget, dialect: Dialect, schema: Schema
) -> SourcePipeline:
    """Several files, like several documents in one file, add up to one pipeline."""
    findings = dialect.findings
    documents = [
        (Location(source, (), index), document)
        for source in sources
        for index, document in enumerate(read_documents(source))
        if document is not None
    ]
    found = [
        (place.at(*step.path), step) for place, document in documents for step in walk(document)
    ]
    for source in set(sources) - {place.source for place, _ in found}:
        message = "no steps to import; expected a list of steps, or a map with `steps`"
        raise PipegenError([Location(source).finding("empty-pipeline", message)])
    if len(found) > limits.JOBS:
        raise over_limit(sources[0].name, f"{limits.JOBS:,} steps")
    fields = _top_level(documents, findings)
    for place, document in documents:
        findings += _changed_values(place, document)
    is_suite = any(is_suite_job(step) for _, step in found)
    owned = _by_owner(sources, [place for place, _ in found])
    steps: list[SourceStep] = []
    members: list[SourceStep] = []
    for place, step in found:
        siblings, members = (members, members) if step.group else (steps, [])
        if step.kind is None:
            findings.append(place.report(no_kind(step)))
        elif translation := dialect.translate(step, place, is_suite, fields):
            read = _step(step, step.kind, translation, place, schema, findings)
            own = members if step.kind == "group" and not step.group else ()
            siblings.append(replace(read, comments=owned.get(place, ()), members=own))
    # A dialect's uploader drops a group along with its last job.
    had_members = {place._replace(path=s.group.path) for place, s in found if s.group}
    steps = [step for step in steps if step.members or step.location not in had_members]
    if len({(step.location.source, step.location.document) for step in steps}) > 1:
        findings += _barriers_between_uploads(steps)
    start = found[0][0]._replace(path=())
    if not steps:
        findings.append(start.finding("empty-pipeline", "no step is left to import"))
    return SourcePipeline(target, fields, steps, start, is_suite, owned.get(None, ()))


def _changed_values(place: Location, document: Any) -> Iterator[Finding]:
    """Such as `3.10`. The catalogue gets what Buildkite reads, which may not be what was meant."""
    is_list = isinstance(document, list)
    pipeline = document if isinstance(document, dict) else {"steps": document}
    for _, location, message in changed_values(pipeline, lambda path: place.at(*path[is_list:])):
        yield location.finding("changed-value", message, "warning")


def outside_keys(pipeline: SourcePipeline) -> list[str]:
    """What the steps depend on and do not define."""
    defined = {preview(step.step.key or "") for step in pipeline.walk()}
    needed = (edge.key for step in pipeline.walk() for edge in step.step.edges)
    return [key for key in dict.fromkeys(needed) if preview(key) not in defined]


def check_source(
    pipeline: SourcePipeline, schema: Schema, job_limits: JobLimits, findings: list[Finding]
) -> None:
    """Report what Buildkite would refuse. Here a finding can still point into the user's file."""

    def as_typed(step: SourceStep) -> dict[str, Any]:
        fields = without(step.fields, *stray_fields(step.kind, step.fields))
        fields |= {n: as_text(fields[n]) for n in TEXT_FIELDS if isinstance(fields.get(n), Real)}
        known = {name: step.values.get(name, value) for name, value in fields.items()}
        if step.kind != "group":
            return {"type": step.kind, **known} if step.kind == "command" else known
        return {**known, "group": None, "steps": [as_typed(member) for member in step.members]}

    document = {**pipeline.fields, "steps": [as_typed(step) for step in pipeline.steps]}
    reported = {(finding.file, finding.line, finding.column) for finding in findings}
    for problem in validate(document, schema, job_limits, outside_keys(pipeline)):
        if problem.severity == "error":
            finding = _locate(pipeline, problem.path).report(problem)
            if (finding.file, finding.line, finding.column) not in reported:
                findings.append(finding)
    for step in () if has_errors(findings) else pipeline.jobs():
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
    known = PipelineFields.buildkite_names()
    fields: dict[str, Any] = {}
    for index, (place, document) in enumerate(documents):
        if not isinstance(document, (dict, list)):
            findings.append(place.finding("bad-value", "this document is not a pipeline"))
        given = document if isinstance(document, dict) else {}
        if not isinstance(given.get("steps") or [], list):
            findings.append(place.at("steps").finding("bad-value", "steps: expected a list"))
        others = without(given, "steps", *known)
        unknown = {k: v for k, v in others.items() if not _holds_anchors(k, place)}
        findings += (_unknown_top_level_field(name, place) for name in unknown)
        values = respell(None, {k: given.get(k) for k in known})
        own, faults = typed(PipelineFields, values | ({"passthrough": unknown} if unknown else {}))
        findings += [place.at(*fault.path).report(fault) for fault in faults]
        # `env` is for the whole build, and `notify` too. The others hold for one document.
        env, own_env = fields.pop("env", {}), own.pop("env", {})
        notify = [listed(part.pop("notify")) for part in (fields, own) if "notify" in part]
        clashes = any(env.get(name, value) != value for name, value in own_env.items())
        if index and (clashes or own != fields):
            message = f"these uploads differ in their top-level fields; {_APART}"
            findings.append(place.finding("several-documents", message))
        fields = {k: v for k, v in {"env": env | own_env, **own}.items() if v != {}}
        fields |= {"notify": list(chain(*notify))} if notify else {}
    return fields


def _unknown_top_level_field(name: str, place: Location) -> Finding:
    """Pipelines in use have stray keys. Only one that looks like a typo has to be settled first."""
    message = f'"{name}" is no field of a pipeline that pipegen knows'
    hint = "" if name in StepFields.spellings() else suggest(name, PipelineFields.buildkite_names())
    if hint:
        return place.at(name).finding("unknown-field", message + hint, on_key=True)
    message += "; it is kept under pipeline.passthrough"
    return place.at(name).finding("unknown-field", message, "warning", on_key=True)


def _holds_anchors(name: str, place: Location) -> bool:
    entry = layout(place.source.text)[place.document].by_key.get(name)
    nodes = [entry.value, *(inner.value for _, inner in descend(entry.value))] if entry else []
    return name.startswith(_HOLDER_PREFIXES) or any(node.has_anchor for node in nodes)


def _by_owner(
    sources: Sequence[Source], steps: Sequence[Location]
) -> dict[Location | None, list[Comment]]:
    """The comments of each step, and under None those of the top-level fields."""
    owned: dict[Location | None, list[Comment]] = {}
    for source in sources:
        places = {(step.document, *step.path): step for step in steps if step.source is source}
        for path, text, is_below in comments(source.text):
            start = next((path[:n] for n in range(len(path), 0, -1) if path[:n] in places), None)
            if start:
                owner, rest = places[start], path[len(start) :]
            elif path[1:] and path[1] in PipelineFields.buildkite_names():
                owner, rest = None, path[1:]
            else:  # the head or the end of the file, or a note on an anchor
                owner, rest = (
                    next(reversed(places.values()) if is_below else iter(places.values())),
                    (),
                )
            spelt = tuple(SYNONYMS.get(k, k) if isinstance(k, str) else k for k in rest[:1])
            owned.setdefault(owner, []).append(Comment(spelt + rest[1:], text, is_below))
    return owned


def _step(
    step: Step,
    kind: Kind,
    translation: Translation,
    location: Location,
    schema: Schema,
    findings: list[Finding],
) -> SourceStep:
    for alias, name in SYNONYMS.items():
        if None not in (step.fields.get(alias), step.fields.get(name)):
            message = f"{alias} is left out, because the agent reads {name} in its place"
            findings.append(location.at(alias).finding("ignored-field", message, "warning"))
    fields = respell(kind, translation.fields)
    if kind == "group":
        fields.pop("steps", None)
    values, faults = catalogue_values(kind, fields)
    findings.extend(locate_field(location, *f.path).report(f) for f in faults)
    # What was refused is not worth a second finding from the schema.
    fields = {
        name: value
        for name, value in fields.items()
        if all(f.path[:1] != (name,) or name == "commands" for f in faults)
    }
    if kind == "command" and not faults and not has_work(values):
        message = "this step has neither a command nor a plugin, so it needs an agent's hook"
        findings.append(location.finding("no-commands", message, "warning"))
    values = with_spellings(kind, translation.fields, values, schema) | translation.extras
    return SourceStep(kind, fields, values, location, machine=translation.machine)


def _barriers_between_uploads(steps: Sequence[SourceStep]) -> Iterator[Finding]:
    for step in steps:
        if step.kind in BARRIERS:
            message = (
                f"these are several uploads, and in one pipeline this {step.kind} step"
                f" would hold up other steps than it does now; {_APART}"
            )
            yield step.location.finding("several-documents", message)
