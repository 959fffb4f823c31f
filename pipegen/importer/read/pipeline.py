"""Read the files of one pipeline into steps, each with its position and its comments."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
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
from pipegen.buildkite.steps import Kind, walk
from pipegen.buildkite.validate import JobLimits, no_kind, validate
from pipegen.catalog.buildkite_fields import PipelineFields, StepFields
from pipegen.data import KeyPath, grouped, listed, without
from pipegen.dialects import dialect_of
from pipegen.dialects.model import Dialect, Translation
from pipegen.findings import Finding, PipegenError, has_errors, suggest
from pipegen.importer.model import ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.names import slug
from pipegen.importer.read.classify import level_named_after
from pipegen.importer.read.files import File
from pipegen.importer.read.machines import named_machine
from pipegen.importer.read.values import (
    TEXT_FIELDS,
    catalogue_values,
    has_work,
    stray_fields,
    typed,
    with_passthrough,
)
from pipegen.jobscript.script import plain_script
from pipegen.render.harness.splitting import split_problem
from pipegen.text.source import Source, over_limit
from pipegen.yaml.comments import Comment, comments
from pipegen.yaml.layout import descend, layout
from pipegen.yaml.location import Location
from pipegen.yaml.reader import read_documents
from pipegen.yaml.scalars import as_text

_ANCHOR_HOLDER_PREFIXES = ("x-", "x_", ".", "_")
_CommentsByStep = Mapping[Location | None, Sequence[Comment]]


class PipelineReader:
    def __init__(
        self, tables: Mapping[str, Source], schema: Schema, findings: list[Finding]
    ) -> None:
        self._tables, self._schema, self._findings = tables, schema, findings

    def read(self, files: Sequence[File], target: ImportTarget) -> SourcePipeline:
        """Several files, like several documents in one file, add up to one pipeline."""
        dialects = [dialect for file in files for dialect in self._dialects_of(file.source)]
        places = [own.location.at(*step.path) for own in dialects for step in walk(own.document)]
        if len(places) > limits.JOBS:
            raise over_limit(files[0].source.name, f"{limits.JOBS:,} steps")
        comments = _comments_by_step([file.source for file in files], places)
        steps = {dialect: self._steps(dialect, target, comments) for dialect in dialects}
        top_levels = {dialect: _top_level(dialect, self._findings) for dialect in dialects}
        fields = _joined_top_level(list(top_levels.values()))
        for location, reason in _clashes(steps, top_levels):
            advice = _advice_for_clash(location.source, files, target)
            self._findings.append(location.finding("several-documents", f"{reason}; {advice}"))
        start = places[0]._replace(path=())
        if not (joined := _with_dialect_groups([s for own in steps.values() for s in own])):
            self._findings.append(start.finding("empty-pipeline", "no step is left to import"))
        return SourcePipeline(target, fields, joined, start, dialects, comments.get(None, ()))

    def _dialects_of(self, source: Source) -> list[Dialect]:
        dialects = [
            dialect_of(document, Location(source, (), index), self._tables)
            for index, document in enumerate(read_documents(source))
            if document is not None
        ]
        if not any(any(walk(dialect.document)) for dialect in dialects):
            message = "no steps to import; expected a list of steps, or a map with `steps`"
            raise PipegenError([Location(source).finding("empty-pipeline", message)])
        for dialect in dialects:
            self._findings += _changed_values(dialect.location, dialect.document)
            # Import has words of its own for an AMD suite's mistakes.
            mistakes = (own for own in dialect.mistakes() if own.rule != "amd-suite")
            self._findings += (dialect.location.at(*own.path).report(own) for own in mistakes)
        return dialects

    def _steps(
        self, dialect: Dialect, target: ImportTarget, comments: _CommentsByStep
    ) -> list[SourceStep]:
        steps: list[SourceStep] = []
        members: list[SourceStep] = []
        had_members = set()
        for step in walk(dialect.document):
            location = dialect.location.at(*step.path)
            siblings, members = (members, members) if step.group else (steps, [])
            if step.kind is None:
                self._findings.append(location.report(no_kind(step)))
            elif translation := dialect.translate(step, *target, self._findings):
                read = self._step(step.kind, translation, location)
                own = members if step.kind == "group" and not step.group else ()
                read = replace(read, comments=comments.get(location, ()), members=own)
                siblings.append(_in_group(read, translation.group) if translation.group else read)
            if step.group:
                had_members.add(dialect.location.at(*step.group.path))
        # A dialect's uploader drops a group along with its last job.
        return [step for step in steps if step.members or step.location not in had_members]

    def _step(self, kind: Kind, translation: Translation, location: Location) -> SourceStep:
        for alias, name in SYNONYMS.items():
            if None not in (translation.fields.get(alias), translation.fields.get(name)):
                message = f"{alias} is left out, because the agent reads {name} in its place"
                self._warn(location.at(alias), "ignored-field", message)
        fields = without(respell(kind, translation.fields), *["steps"] * (kind == "group"))
        values, faults = catalogue_values(kind, fields)
        self._findings += (locate_field(location, *fault.path).report(fault) for fault in faults)
        # The schema should not report a refused field a second time.
        fields = without(fields, *{str(f.path[0]) for f in faults if f.path} - {"commands"})
        if kind == "command" and not faults and not has_work(values):
            message = "this step has neither a command nor a plugin, so it needs an agent's hook"
            self._warn(location, "no-commands", message)
        values = with_passthrough(kind, translation.fields, values, self._schema)
        values |= translation.catalogue_fields
        if "movable_to" in values:
            values["movable_to"] = list(map(slug, values["movable_to"]))
        script = plain_script("\n".join(map(preview, values.get("commands", ()))))
        if "shard" in values and (why := split_problem(script)):
            del values["shard"]
            self._warn(location, "import-dialect", f"the job runs whole, without `shard`: {why}")
        machine = translation.machine and named_machine(translation.machine)
        return SourceStep(kind, fields, values, location, machine=machine)

    def _warn(self, location: Location, rule: str, message: str) -> None:
        self._findings.append(location.finding(rule, message, "warning"))


def _in_group(step: SourceStep, label: Location) -> SourceStep:
    """A group that a dialect makes. Its place is that of its label."""
    text = label.node.text
    values, _ = catalogue_values("group", {"group": text})
    return SourceStep("group", {"group": text}, values, label, members=[step])


def _with_dialect_groups(steps: Sequence[SourceStep]) -> list[SourceStep]:
    """Of the groups that a dialect makes, those with one label are one."""

    def identity(step: SourceStep) -> object:
        return step.fields["group"] if step.location.path[-1:] == ("group",) else step

    return [
        replace(alike[0], members=[job for step in alike for job in step.members])
        for alike in grouped(steps, identity).values()
    ]


def _clashes(
    steps: Mapping[Dialect, Sequence[SourceStep]], top_levels: Mapping[Dialect, Mapping[str, Any]]
) -> Iterator[tuple[Location, str]]:
    """The first reason why each document cannot be in one pipeline with the others."""
    accepted: list[Mapping[str, Any]] = []
    keys: dict[str, Location] = {}
    for dialect, own in steps.items() if len(steps) > 1 else ():
        jobs = [job for step in own for job in (step, *step.members)]
        own_keys = {preview(job.step.key): job.location for job in jobs if job.step.key}
        if barrier := next((step for step in own if step.kind in BARRIERS), None):
            yield barrier.location, f"this {barrier.kind} step would hold up other uploads' steps"
        elif not all(_top_levels_agree(other, top_levels[dialect]) for other in accepted):
            yield dialect.location, "the top-level fields differ from those of the uploads before"
        elif taken := next((key for key in own_keys if key in keys), None):
            yield own_keys[taken], f'the key "{taken}" is taken at {keys[taken]}'
        else:
            accepted.append(top_levels[dialect])
            keys |= own_keys


def _advice_for_clash(source: Source, files: Sequence[File], target: ImportTarget) -> str:
    if len(files) == 1:
        return "split the file, and import each part to a level of its own"
    [path] = (file.path for file in files if file.source is source)
    own = level_named_after(path)
    option = shlex.quote(
        f"{source.name}={target.platform}/{own if own != target.level else 'LEVEL'}"
    )
    return f"give the file a level of its own with --as {option}, or leave it out with =none"


def _changed_values(place: Location, document: Any) -> Iterator[Finding]:
    """Such as `3.10`. The catalogue gets what Buildkite reads, which may not be what was meant."""
    is_list = isinstance(document, list)
    pipeline = document if isinstance(document, dict) else {"steps": document}
    for _, location, message in changed_values(pipeline, lambda path: place.at(*path[is_list:])):
        yield location.finding("changed-value", message, "warning")


def outside_keys(pipeline: SourcePipeline) -> list[str]:
    """The keys that the steps depend on and do not define."""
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
    """Where a step has a field, under any of the field's spellings."""
    spellings = (step.at(alias) for alias, name in SYNONYMS.items() if (name,) == path[:1])
    spelt = next((place for place in spellings if place.exists()), None)
    return spelt.at(*path[1:]) if spelt else step.at(*path)


def _locate(pipeline: SourcePipeline, path: KeyPath) -> Location:
    location, steps = pipeline.location, pipeline.steps
    while len(path) > 1 and path[0] == "steps" and steps:
        step = steps[int(path[1])]
        location, steps, path = step.location, step.members, path[2:]
    return locate_field(location, *path)


def _top_level(dialect: Dialect, findings: list[Finding]) -> dict[str, Any]:
    place, document, known = dialect.location, dialect.document, PipelineFields.buildkite_names()
    if not isinstance(document, (dict, list)):
        findings.append(place.finding("bad-value", "this document is not a pipeline"))
    given = without(document, *dialect.top_level_keys) if isinstance(document, dict) else {}
    if not isinstance(given.get("steps") or [], list):
        findings.append(place.at("steps").finding("bad-value", "steps: expected a list"))
    others = without(given, "steps", *known)
    unknown = {name: value for name, value in others.items() if not _holds_anchors(name, place)}
    findings += (_unknown_top_level_field(name, place) for name in unknown)
    values = respell(None, {name: given.get(name) for name in known})
    fields, faults = typed(PipelineFields, values | ({"passthrough": unknown} if unknown else {}))
    findings += [place.at(*fault.path).report(fault) for fault in faults]
    return {name: value for name, value in fields.items() if value != {}}


def _top_levels_agree(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """`env` and `notify` hold for the whole build, so they add up. Other fields must be equal."""
    env, other_env = one.get("env", {}), other.get("env", {})
    has_same_values = all(env[name] == other_env[name] for name in env.keys() & other_env)
    return has_same_values and without(one, "env", "notify") == without(other, "env", "notify")


def _joined_top_level(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    env = {name: value for part in parts for name, value in part.get("env", {}).items()}
    fields = ({"env": env} if env else {}) | without(parts[0], "env", "notify")
    notify = [listed(part["notify"]) for part in parts if "notify" in part]
    return fields | ({"notify": list(chain(*notify))} if notify else {})


def _unknown_top_level_field(name: str, place: Location) -> Finding:
    """Working pipelines often have stray keys, so only a likely typo is an error."""
    message = f'"{name}" is no field of a pipeline that pipegen knows'
    hint = "" if name in StepFields.spellings() else suggest(name, PipelineFields.buildkite_names())
    if hint:
        return place.at(name).finding("unknown-field", message + hint, on_key=True)
    message += "; it is kept under pipeline.passthrough"
    return place.at(name).finding("unknown-field", message, "warning", on_key=True)


def _holds_anchors(name: str, place: Location) -> bool:
    entry = layout(place.source.text)[place.document].by_key.get(name)
    nodes = [entry.value, *(inner.value for _, inner in descend(entry.value))] if entry else []
    return name.startswith(_ANCHOR_HOLDER_PREFIXES) or any(node.has_anchor for node in nodes)


def _comments_by_step(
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
            else:  # at the start or the end of the file, or on an anchor
                owner, rest = (
                    next(reversed(places.values()) if is_below else iter(places.values())),
                    (),
                )
            spelt = tuple(SYNONYMS.get(k, k) if isinstance(k, str) else k for k in rest[:1])
            owned.setdefault(owner, []).append(Comment(spelt + rest[1:], text, is_below))
    return owned
