"""Which fields belong to which kind of step."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, get_args

from pipegen.buildkite.steps import Kind, kind_of
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.plan.layers import Layer

FIELDS_OF_KIND: dict[Kind, frozenset[str]] = {
    kind: JobFields.fields_with(Trait[kind.upper()]) for kind in get_args(Kind) if kind != "group"
}


def kind_of_job(own: Iterable[Layer]) -> Kind:
    """The kind of step, from the job's own fields. `group` does not make it a group."""
    fields: dict[str, Any] = {}
    for layer in own:
        fields |= layer.values
    kind = kind_of(fields)
    if kind not in FIELDS_OF_KIND and isinstance(fields.get("passthrough"), dict):
        kind = kind_of(fields["passthrough"])  # an old spelling, such as `manual`
    return kind if kind in FIELDS_OF_KIND else "command"
