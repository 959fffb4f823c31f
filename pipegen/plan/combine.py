"""Several levels of a platform in one upload."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pipegen.data import listed
from pipegen.findings import Finding, raise_errors
from pipegen.plan.layers import Layers
from pipegen.plan.model import Plan


def combine(plans: Sequence[Plan]) -> Plan:
    """One plan with the shared setup steps and then each level in turn."""
    first, *others = plans
    if not others:
        return first
    later = (entry for plan in others for entry in plan.entries if entry.level is not None)
    return replace(
        first,
        levels=tuple(level for plan in plans for level in plan.levels),
        fields=_shared_fields(plans),
        layers=Layers([layer for plan in plans for layer in plan.layers.items], first.layers.home),
        entries=(*first.entries, *later),
    )


def _shared_fields(plans: Sequence[Plan]) -> dict[str, Any]:
    """An upload has one set of top-level fields, so the levels have to agree on them."""
    fields: dict[str, Any] = {}
    conflicts: list[Finding] = []

    def conflict(plan: Plan, *path: str) -> None:
        levels = " and ".join(level for plan in plans for level in plan.levels)
        message = (
            f"{'.'.join(path)} is for the whole upload, but {levels} do not agree on it;"
            " set it on the jobs, or render the levels apart"
        )
        conflicts.append(plan.layers.locate(*path).finding("conflicting-levels", message))

    for plan in plans:
        for name, value in plan.fields.items():
            if name == "env":
                env = fields.setdefault(name, {})
                for variable, text in value.items():
                    if env.setdefault(variable, text) != text:
                        conflict(plan, name, variable)
            elif name == "notify":
                known = fields.setdefault(name, [])
                known += [entry for entry in listed(value) if entry not in known]
            elif any(other.fields.get(name) != value for other in plans):
                conflict(plan, name)
            else:
                fields[name] = value
    raise_errors(conflicts)
    return fields
