"""A setting that Buildkite or a runner accepts and then ignores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from pipegen.buildkite.graph import Graph
from pipegen.buildkite.steps import Step, flag
from pipegen.catalog.buildkite_fields import PipelineFields, StepFields
from pipegen.data import KeyPath, listed
from pipegen.findings import suggest
from pipegen.rules.model import ProjectScope, Reporter, Rule, StepContext, Upload
from pipegen.yaml.layout import descend
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

Ignored = Iterator[tuple[KeyPath, str]]
"""The path of each ignored setting in its step, and the message."""

# People give their files titles, and keep other tools' settings under the other names.
_NO_MISTAKE_AT_TOP = {"label", "name", "key", "id", "type", "group", "build", "input", "fields"}
_ADVICE_AT_TOP = {
    **{
        name: "put it on each step"
        for name in (*StepFields.spellings(), "timeout", "artifacts")
        if name not in (*PipelineFields.buildkite_names(), *_NO_MISTAKE_AT_TOP)
    },
    **dict.fromkeys(("environment", "variables"), "write env"),
    "queue": "put it under agents",
    "agent_query_rules": "write agents",
}
_NEVER_A_TAG_OR_VARIABLE = frozenset(
    {"timeout_in_minutes", "soft_fail", "depends_on", "artifact_paths", "parallelism", "retry"}
    | {"plugins", "command", "commands", "concurrency_group", "allow_dependency_failure", "if"}
    | {"cancel_on_build_failing", "branches", "if_changed", "agents", "env", "matrix"}
)
_MISSPELT_QUEUE = ("queues", "Queue", "que", "queu", "qeue", "queque", "queue_name")
# The schema lets these maps have any key.
_KEYS_THAT_COUNT = {
    "matrix": ("setup", "adjustments"),
    "adjustments": ("with", "skip", "soft_fail"),
    "cache": ("paths", "size", "name"),
    "slack": ("channels", "message"),
}


def check_project(scope: ProjectScope, report: Reporter) -> None:
    """A job's own options for a runner that it has in no pipeline."""
    jobs: dict[tuple[Location, str], list[StepContext]] = {}
    for job in (job for upload in scope.uploads.values() for job in upload.jobs):
        for layer in job.planned.layers.items if job.planned else ():
            for runner in filter(layer.values.get, ("docker", "kubernetes")):
                if layer.location.path[:1] == ("jobs",):
                    jobs.setdefault((layer.locate(runner), runner), []).append(job)
    for (place, runner), own in jobs.items():
        if all(job.planned and job.planned.runner != runner for job in own):
            message = f"only the {runner} runner reads these options; add `runner: {runner}`"
            report(place, message, *own, on_key=True)


def check(upload: Upload, report: Reporter) -> None:
    for name in upload.document:
        if name in _ADVICE_AT_TOP and not _holds_an_anchor(upload.locate((name,))):
            message = f"Buildkite ignores {name} at the top level; {_ADVICE_AT_TOP[name]}"
            report(upload.locate((name,)), message, on_key=True)
    top = {name: upload.document.get(name) for name in PipelineFields.buildkite_names()}
    for path, message in (*_misplaced_fields(top), *_unknown_keys(top)):
        report(upload.locate(path), message, on_key=True)
    for subject in upload.subjects:
        fields = subject.step.fields
        for find in (_misplaced_fields, _unknown_keys, _unused_fields, _prompt_fields):
            for path, message in find(fields):
                report(subject.at(*path), message, subject, on_key=True)
    _check_allowed_failures(upload, report)
    _check_waits(upload, report)


def _holds_an_anchor(location: Location) -> bool:
    """Such a key only stores YAML anchors for the steps."""
    nodes = (location.node, *(child.value for _, child in descend(location.node)))
    return location.exists() and any(node.has_anchor for node in nodes)


def _misplaced_fields(fields: Mapping[str, Any]) -> Ignored:
    for holder, what in (("env", "a variable"), ("agents", "an agent tag")):
        for name in _as_map(fields.get(holder)):
            if name in _NEVER_A_TAG_OR_VARIABLE and (holder, name) != ("agents", "env"):
                yield (holder, name), f"{name} is indented under {holder}, which makes it {what}"
    tags = _as_map(fields.get("agents"))
    if "queue" not in tags:
        if "queue" in _as_map(fields.get("env")):
            yield ("env", "queue"), "queue is a variable here; put it under agents"
        for name in (name for name in tags if name in _MISSPELT_QUEUE):
            yield ("agents", name), f'"{name}" does not choose a queue; write queue'


def _unknown_keys(fields: Mapping[str, Any]) -> Ignored:
    maps: list[tuple[KeyPath, str, Any]] = [
        ((name,), name, fields.get(name)) for name in ("matrix", "cache")
    ]
    for index, entry in enumerate(listed(_as_map(fields.get("matrix")).get("adjustments"))):
        maps.append((("matrix", "adjustments", index), "adjustments", entry))
    for index, entry in enumerate(listed(fields.get("notify"))):
        maps.append((("notify", index, "slack"), "slack", _as_map(entry).get("slack")))
    for path, what, value in maps:
        known = _KEYS_THAT_COUNT[what]
        for key in (key for key in _as_map(value) if key not in known):
            yield (*path, key), f'Buildkite ignores "{key}" in {what}{suggest(key, known)}'


def _unused_fields(fields: Mapping[str, Any]) -> Ignored:
    """Fields that count only together with another, and rules that match no failure."""
    if fields.get("concurrency_method") and not fields.get("concurrency_group"):
        yield ("concurrency_method",), "concurrency_method does nothing without a concurrency_group"
    retry = _as_map(fields.get("retry"))
    manual = _as_map(retry.get("manual"))
    is_allowed = flag(manual.get("allowed", True))
    if manual.get("reason") and is_allowed is True:
        yield ("retry", "manual", "reason"), "the reason is shown only with allowed: false"
    for path, rules in (
        (("soft_fail",), fields.get("soft_fail")),
        (("retry", "automatic"), retry.get("automatic")),
    ):
        for index, rule in enumerate(map(_as_map, listed(rules))):
            if as_text(rule.get("exit_status")) == "0" and rule.keys() <= {"exit_status", "limit"}:
                yield (*path, index), "exit status 0 is a pass, so this matches no failure"


def _prompt_fields(fields: Mapping[str, Any]) -> Ignored:
    keys: set[str] = set()
    for index, field in enumerate(map(_as_map, listed(fields.get("fields")))):
        if (key := as_text(field.get("key"))) and key in keys:
            message = f'two fields store their answer under "{key}", so one is lost'
            yield ("fields", index, "key"), message
        keys.add(key)
        values = [as_text(_as_map(option).get("value")) for option in listed(field.get("options"))]
        for default in map(as_text, listed(field.get("default")) if values else ()):
            if default and default not in values and "$" not in "".join((default, *values)):
                message = f'no option has the value "{default}"{suggest(default, values)}'
                yield ("fields", index, "default"), message


def _check_allowed_failures(upload: Upload, report: Reporter) -> None:
    steps = {subject.step.path: subject.step for subject in upload.subjects}
    # In a catalogue, the field may be for a dependency that only other pipelines have.
    written = (subject for subject in upload.subjects if not subject.planned)
    tolerant = [s for s in written if flag(s.step.fields.get("allow_dependency_failure"))]
    graph = Graph.of_steps(steps.values() if tolerant else ())
    for subject in tolerant:
        links = (*graph.inherited(subject.step.path), *graph.links(subject.step.path))
        goes_on = flag(subject.step.fields.get("continue_on_failure"))
        if goes_on or any(link.cause == "written" for link in links):
            continue
        # Behind such a wait the field is needless, but the step does run after a failure.
        if not links or not flag(steps[links[-1].target or ()].fields.get("continue_on_failure")):
            fix = "put a wait with continue_on_failure before this step"
            fix = "write continue_on_failure" if subject.step.kind == "wait" else fix
            message = (
                "allow_dependency_failure does nothing without depends_on; "
                f"name the steps there, or {fix}"
            )
            report(subject.at("allow_dependency_failure"), message, subject, on_key=True)


def _check_waits(upload: Upload, report: Reporter) -> None:
    for above, below in pairwise(upload.subjects):
        if _stops_at_a_failure(above.step) and _goes_on_after(above.step, below.step):
            message = "continue_on_failure does nothing, since a failure stops at the wait above"
            report(below.at("continue_on_failure"), message, below, on_key=True)


def _stops_at_a_failure(step: Step) -> bool:
    exceptions = ("continue_on_failure", "if", "branches", "depends_on")
    return step.kind == "wait" and not any(map(step.fields.get, exceptions))


def _goes_on_after(above: Step, below: Step) -> bool:
    follows = below.group is above.group and "depends_on" not in below.fields
    return follows and flag(below.fields.get("continue_on_failure")) is True


def _as_map(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


RULE = Rule("no-effect", "warning", "A setting that is accepted and ignored", check, check_project)
