"""A plan written in Buildkite's own fields, with `$` escaped, before templates run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pipegen.buildkite.interpolation import escape
from pipegen.catalog.buildkite_fields import StepFields
from pipegen.data import KeyPath, copied
from pipegen.plan.model import Group, Plan, PlannedJob, PlanStep
from pipegen.yaml.location import Location

# By attribute, in the order in which they are written.
_BUILDKITE_FIELDS = {
    attribute: attribute.removesuffix("_")
    for attribute in StepFields.model_fields
    if attribute not in ("label", "key", "depends_on", "deferred")
}
_ORDER = {attribute: place for place, attribute in enumerate(_BUILDKITE_FIELDS)}


def assemble(plan: Plan, step_of: Callable[[PlannedJob], dict[str, Any]]) -> dict[str, Any]:
    steps = [
        {**_group_fields(entry), "steps": [step_of(job) for job in entry.jobs]}
        if isinstance(entry, Group)
        else step_of(entry)
        for entry in plan.entries
    ]
    fields = _without_nulls(plan.fields)
    return {**fields.pop("passthrough", {}), **fields, "steps": steps}


def job_fields(job: PlannedJob) -> dict[str, Any]:
    """A fresh copy of what the job's step must carry."""
    fields = _fields(job)
    label = job.name if job.kind in ("command", "trigger") else None
    if (label := _label(job, label)) is not None:
        fields = {"label": label, **fields}
    if job.spec.commands:
        fields["commands"] = [for_upload(job, command) for command in job.spec.commands]
    if job.kind != "command" and job.kind in job.spec.model_fields_set:
        # A block or input step with no text of its own shows its label, or else its name.
        shown = None if job.kind == "wait" else label or escape(job.name)
        fields = {job.kind: fields.get(job.kind, shown), **fields}
    return fields | _passthrough(job)


def for_upload(entry: PlanStep, text: str) -> str:
    """Escape `$` in a command or label, unless the step has `interpolate`."""
    return text if entry.spec.interpolate else escape(text)


def entry_at(plan: Plan, path: KeyPath) -> tuple[PlanStep | None, KeyPath]:
    """The job or group at a path of the assembled document, and the rest of the path."""
    entry: PlanStep | None = None
    while len(path) > 1 and path[0] == "steps" and not isinstance(entry, PlannedJob):
        entry, path = (entry.jobs if entry else plan.entries)[int(path[1])], path[2:]
    return entry, path


def locate(plan: Plan, path: KeyPath) -> Location:
    """Where in the catalogue a value of the assembled document comes from."""
    entry, rest = entry_at(plan, path)
    layers = entry.layers if entry else plan.layers
    if rest and not layers.winning_layer(*rest) and layers.winning_layer("passthrough"):
        return layers.locate("passthrough", *rest)
    return layers.locate(*rest)


def group_label(group: Group) -> str | None:
    return _label(group, group.name)


def _group_fields(group: Group) -> dict[str, Any]:
    return {"group": group_label(group), **_fields(group), **_passthrough(group)}


def _passthrough(entry: PlanStep) -> dict[str, Any]:
    return {name: copied(value) for name, value in (entry.spec.passthrough or {}).items()}


def _label(entry: PlanStep, default: str | None) -> str | None:
    if "label" not in entry.spec.model_fields_set:
        return default and escape(default)
    return entry.spec.label and for_upload(entry, entry.spec.label)


def _fields(entry: PlanStep) -> dict[str, Any]:
    fields: dict[str, Any] = {"key": entry.key}
    if entry.depends_on is not None:
        written_as_null = not entry.depends_on and entry.spec.depends_on is None
        edges = [edge.as_field() for edge in entry.depends_on]
        fields["depends_on"] = None if written_as_null else edges
    values = vars(entry.spec)
    given = sorted(entry.spec.model_fields_set & _ORDER.keys(), key=_ORDER.__getitem__)
    return fields | _without_nulls({_BUILDKITE_FIELDS[name]: values[name] for name in given})


def _without_nulls(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A null only clears the value of a lower layer. It is not uploaded."""
    result: dict[str, Any] = {
        name: value if type(value) is str else copied(value)
        for name, value in fields.items()
        if value is not None
    }
    if "agents" in result:
        result["agents"] = {name: tag for name, tag in result["agents"].items() if tag is not None}
    return result
