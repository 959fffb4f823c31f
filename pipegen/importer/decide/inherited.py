"""What a step at a target gets from the project without saying it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pipegen.catalog.expressions import Scope
from pipegen.catalog.model import Model
from pipegen.data import copied, merged
from pipegen.importer.model import ImportedMachine, ImportTarget
from pipegen.importer.read.spelling import without_expressions
from pipegen.plan.expand import scopes_of, variables_of
from pipegen.plan.layers import Layer, Layers
from pipegen.plan.machines import machines_of
from pipegen.project import LoadedProject

# These reach no step, or only through a field that is compared.
_INERT = ("vars", "waive", "docker", "kubernetes")


class Inherited:
    def __init__(self, project: LoadedProject, target: ImportTarget) -> None:
        self.target = target
        self.file = project.catalog.platforms[target.platform]
        self.platform = self.file.model
        self.plans = project.plans_of(target.platform)
        self.hardware = machines_of(project.catalog, target.platform, [])
        self.defaults = [self.layer(self.platform.defaults)] if self.platform.defaults else []
        self._scopes = scopes_of(project.catalog, *target)
        self._variables = variables_of(project.catalog, *target)

    @property
    def is_new(self) -> bool:
        """Whether the platform has nothing yet that defaults could disturb."""
        return not (self.plans or self.platform.defaults or self.platform.hardware)

    def layer(self, values: Model | Mapping[str, Any]) -> Layer:
        return Layer.of("import", self.file.location, values)

    def pipeline_fields(self) -> dict[str, Any]:
        given = (scope.model.pipeline for scope in self._scopes)
        return self.add_up([self.layer(fields.given()) for fields in given if fields])

    def add_up(self, layers: Sequence[Layer], **names: Any) -> dict[str, Any]:
        """The fields that the layers give, as a file would have to write them."""
        variables = self._variables
        for layer in layers:
            if isinstance(own := layer.values.get("vars"), dict):
                variables = merged(variables, own)
        scope = Scope({**self.target._asdict(), **names}, variables)
        fields = {name for layer in layers for name in layer.values}.difference(_INERT)
        values = copied(Layers(layers, self.file.location).values(scope, [], fields))
        if isinstance(edges := values.get("depends_on"), list):
            values["depends_on"] = [_short(edge) for edge in edges]
        return dict(without_expressions(values))

    def hardware_for(self, machine: ImportedMachine, by_queue: bool) -> tuple[str, int] | None:
        """An existing entry that is this machine, and the GPU count at which it is."""
        wanted = without_expressions(dict(machine.fields))
        for entry in self.hardware.values():
            counts, scales = entry.gpu_counts, any(layer.dynamic for layer in entry.layers)
            # A new smallest count would change the jobs that give none.
            may_grow = machine.gpus > min(counts) or entry.name not in self._count_is_implied
            is_offered = machine.gpus in counts or (may_grow and scales)
            for gpus in [machine.gpus] * is_offered + list(counts) * scales:
                fields = self.add_up(entry.layers, hardware=entry.name, gpus=gpus, job="")
                if by_queue:
                    fields = {"agents": {"queue": (fields.get("agents") or {}).get("queue")}}
                if fields == wanted:
                    return entry.name, gpus
        return None

    @cached_property
    def _count_is_implied(self) -> set[str | None]:
        jobs = (job for plan in self.plans.values() for job in plan.jobs())
        return {job.spec.hardware for job in jobs if not job.layers.giving("gpus")}


def _short(edge: Any) -> Any:
    return edge["step"] if isinstance(edge, dict) and not edge.get("allow_failure") else edge
