"""What a step at the target gets from the project without saying it, and what it must then say."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from pipegen.catalog.expressions import Scope
from pipegen.catalog.model import Model
from pipegen.data import copied, merged
from pipegen.differences import differences
from pipegen.importer.model import Machine, Target
from pipegen.importer.spelling import NULL_SAYS_SOMETHING
from pipegen.plan.expand import scopes_of, variables_of
from pipegen.plan.layers import Layer, Layers
from pipegen.project import Project

# These reach no step, or only through a field that is compared.
_INERT = frozenset({"vars", "waive", "docker", "kubernetes"})
_NULL_IS_A_VALUE = NULL_SAYS_SOMETHING - {"group"}


class Overrides(NamedTuple):
    values: dict[str, Any]
    resets: list[str]
    """Maps that cannot lose an entry, so a null in a layer below `values` has to clear them."""
    is_possible: bool = True


class Inherited:
    def __init__(self, project: Project, target: Target) -> None:
        self._target = target
        self.file = project.catalog.platforms[target.platform]
        self.platform = self.file.model
        self._scopes = scopes_of(project.catalog, *target)
        self._variables = variables_of(project.catalog, *target)
        plans = project.expansion.plans[target.platform].values()
        self._count_is_implied = {
            job.spec.hardware
            for plan in plans
            for job in plan.jobs()
            if not job.layers.giving("gpus")
        }

    def layer(self, values: Model | Mapping[str, Any]) -> Layer:
        return Layer.of("import", self.file.location, values)

    def defaults(self) -> list[Layer]:
        return [self.layer(self.platform.defaults.given())] if self.platform.defaults else []

    def hardware_fields(self, name: str) -> Mapping[str, Any]:
        return self.layer(self.platform.hardware[name]).values

    def pipeline_fields(self) -> dict[str, Any]:
        given = (scope.model.pipeline for scope in self._scopes)
        return self.add_up([self.layer(fields.given()) for fields in given if fields])

    def add_up(self, layers: Sequence[Layer], **names: Any) -> dict[str, Any]:
        variables = self._variables
        for layer in layers:
            if isinstance(own := layer.values.get("vars"), dict):
                variables = merged(variables, own)
        scope = Scope({**self._target._asdict(), **names}, variables)
        values: dict[str, Any] = copied(Layers(layers, self.file.location).values(scope, []))
        if isinstance(edges := values.get("depends_on"), list):
            values["depends_on"] = [_short(edge) for edge in edges]
        return {name: value for name, value in values.items() if name not in _INERT}

    def hardware_for(self, machine: Machine, by_queue: bool) -> tuple[str, int] | None:
        """An existing entry that is this machine, and the GPU count at which it is."""
        for name, hardware in self.platform.hardware.items():
            counts = hardware.gpu_counts
            layer = self.layer(hardware)
            # A new smallest count would change the jobs that give none.
            may_grow = machine.gpus > min(counts) or name not in self._count_is_implied
            is_offered = machine.gpus in counts or (may_grow and bool(layer.dynamic))
            for gpus in [machine.gpus] * is_offered + list(counts) * bool(layer.dynamic):
                fields = self.add_up([layer], hardware=name, gpus=gpus, job="")
                if by_queue:
                    fields = {"agents": {"queue": (fields.get("agents") or {}).get("queue")}}
                if fields == machine.fields:
                    return name, gpus
        return None


def overrides(
    base: Mapping[str, Any], wanted: Mapping[str, Any], kept: Iterable[str] = ()
) -> Overrides:
    """The least that turns `base` into `wanted`. Fields in `kept` may hold more than is wanted."""
    values: dict[str, Any] = {}
    resets = []
    for name, value in wanted.items():
        below = base.get(name)
        if isinstance(value, dict) and isinstance(below, dict):
            if name in kept:
                value = merged(below, value)
            patch = _patch(below, value)
            # In `env` a null is text, and `agents` may be empty only by saying so.
            must_reset = name == "env" or (name == "agents" and not value)
            if not is_same(merged(below, patch), value) or (must_reset and None in patch.values()):
                resets.append(name)
                values[name] = value
            elif patch:
                values[name] = patch
        elif not is_same(below, value) or (name in _NULL_IS_A_VALUE and name not in base):
            values[name] = value
    for name in base:
        if name not in wanted and name not in kept and base[name] is not None:
            values[name] = None
    # Once `depends_on` or a gate's field is there, no null can take it away.
    lingering = (base.keys() - wanted.keys()) & _NULL_IS_A_VALUE
    return Overrides(values, resets, not lingering)


def is_same(one: Any, other: Any) -> bool:
    return not any(differences(one, other))


def _patch(below: Mapping[str, Any], wanted: Mapping[str, Any]) -> dict[str, Any]:
    patch: dict[str, Any] = {}
    for key, value in wanted.items():
        if key not in below or not is_same(below[key], value):
            both_maps = isinstance(value, dict) and isinstance(below.get(key), dict)
            patch[key] = _patch(below[key], value) if both_maps else value
    return patch | {key: None for key in below if key not in wanted}


def _short(edge: Any) -> Any:
    return edge["step"] if isinstance(edge, dict) and not edge.get("allow_failure") else edge
