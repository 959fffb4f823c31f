"""Which fields belong to which kind of step."""

from __future__ import annotations

from collections.abc import Iterable

from pipegen.buildkite.steps import Kind, kind_of
from pipegen.catalog.jobs import JobFields
from pipegen.plan.layers import Layer

_EVERY_KIND = {
    *("label", "key", "depends_on", "allow_dependency_failure", "if", "branches", "type"),
    *("group", "sources", "interpolate", "vars", "passthrough", "waive"),
}
_DIALOG = {"prompt", "fields", "blocked_state", "allowed_teams"}
_NEVER_ON_A_COMMAND: dict[Kind, set[str]] = {
    "wait": {"wait", "continue_on_failure"},
    "block": {"block", *_DIALOG},
    "input": {"input", *_DIALOG},
    "trigger": {"trigger", "build", "async"},
}
_SHARED_WITH_TRIGGERS = {"skip", "soft_fail", "if_changed", "parallelism", "setup"}

FIELDS_OF_KIND: dict[Kind, frozenset[str]] = {
    "command": frozenset(JobFields.spellings()).difference(*_NEVER_ON_A_COMMAND.values()),
    **{kind: frozenset(own | _EVERY_KIND) for kind, own in _NEVER_ON_A_COMMAND.items()},
}
FIELDS_OF_KIND["trigger"] |= _SHARED_WITH_TRIGGERS


def kind_of_job(own: Iterable[Layer]) -> Kind:
    """By the job's own fields. Its `group` says where it is shown, not what it is."""
    fields = {field: value for layer in own for field, value in layer.values.items()}
    kind = kind_of(fields)
    if kind not in FIELDS_OF_KIND and isinstance(fields.get("passthrough"), dict):
        kind = kind_of(fields["passthrough"])  # an old spelling, such as `manual`
    return kind if kind in FIELDS_OF_KIND else "command"
