"""A step's fields, written as the catalogue takes them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pipegen.buildkite.spelling import after_upload
from pipegen.buildkite.steps import Kind
from pipegen.catalog.buildkite_fields import CommonFields, StepFields
from pipegen.catalog.expressions import literal
from pipegen.catalog.layered import EVALUATED
from pipegen.catalog.model import Model
from pipegen.catalog.validation import validate_leniently
from pipegen.data import copied
from pipegen.findings import Problem
from pipegen.plan.kinds import FIELDS_OF_KIND


def catalogue_values(kind: Kind, fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
    """What a job or group has to say for its step to come out with `fields`."""
    if kind == "group":
        rest = {name: value for name, value in fields.items() if name not in ("group", "label")}
        values, faults = typed(CommonFields, {"label": fields.get("group"), **rest})
        unmodelled = {"label": fields["label"]} if "label" in fields else {}
    else:
        modelled = FIELDS_OF_KIND[kind].intersection(StepFields.spellings())
        values, faults = typed(StepFields, {k: v for k, v in fields.items() if k in modelled})
        unmodelled = {name: value for name, value in fields.items() if name not in modelled}
        if kind in ("command", "trigger"):
            values.setdefault("label", None)
        elif kind != "wait" and fields.get(kind, "") is None:
            unmodelled[kind] = None  # or it would show the job's name
    if any(map(needs_interpolation, [values.get("label") or "", *values.get("commands", ())])):
        values["interpolate"] = True
    return values | ({"passthrough": unmodelled} if unmodelled else {}), faults


def typed(model: type[Model], fields: Mapping[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
    """`fields` as the catalogue will read them, in their own order."""
    result, faults = validate_leniently(model, fields, EVALUATED)
    given = result.given() if result else {}
    if given.get("depends_on"):
        given["depends_on"] = [dependency.edge.as_field() for dependency in given["depends_on"]]
    return {name: copied(given[name]) for name in fields if name in given}, faults


def needs_interpolation(text: str) -> bool:
    return "$" in text and after_upload(text) != (text,)


def without_expressions(value: Any) -> Any:
    """`value`, so written that the catalogue takes a `${{` in it for text."""
    if isinstance(value, dict):
        return {literal(key): without_expressions(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_expressions(item) for item in value]
    return literal(value) if isinstance(value, str) else value
