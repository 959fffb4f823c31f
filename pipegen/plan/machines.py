"""A platform's hardware: its own entries and the shared ones, with `extends` followed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pipegen.catalog.hardware import Hardware
from pipegen.catalog.load import Catalog, Located
from pipegen.findings import Finding, suggest
from pipegen.plan.layers import Layer
from pipegen.plan.lineage import Lineage


@dataclass(frozen=True)
class Machine:
    name: str
    gpu_counts: tuple[int, ...]
    layers: tuple[Layer, ...]


def machines_of(catalog: Catalog, platform: str, findings: list[Finding]) -> dict[str, Machine]:
    """By lower-case name. A platform's own entry overrides a shared one of the same name."""
    entries: dict[str, list[Located[Hardware]]] = {}
    holders: list[Located[Any]] = [catalog.settings, catalog.platforms[platform]]
    for holder in holders:
        for name, model in holder.model.hardware.items():
            entry = holder.child(model, "hardware", name)
            same = entries.setdefault(name.lower(), [])
            if any(other.location.source is entry.location.source for other in same):
                message = f'"{name}" differs from other hardware only in case'
                findings.append(entry.location.finding("duplicate-name", message))
            if "hardware" in model.given():
                message = "hardware cannot name other hardware; use extends"
                findings.append(entry.location.at("hardware").finding("misplaced-field", message))
            same.append(entry)
    lineage = Lineage(
        lambda name: entries.get(name.lower()),
        lambda name: f'{platform} has no hardware "{name}"{suggest(name, entries)}',
        findings,
    )
    return {name: _machine(_name(own[-1]), lineage.of(name)) for name, own in entries.items()}


def _machine(name: str, stack: list[Located[Hardware]]) -> Machine:
    counted = [part for part in stack if "gpu_counts" in part.model.model_fields_set] or stack
    layers = (
        Layer.of(
            "hardware" if _name(part) == name else f"hardware {_name(part)}",
            part.location,
            part.model,
        )
        for part in stack
    )
    return Machine(name, counted[-1].model.gpu_counts, tuple(layers))


def _name(entry: Located[Hardware]) -> str:
    return str(entry.location.path[-1])
