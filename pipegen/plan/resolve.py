"""One job on one platform at one level: its layers merged, evaluated and checked."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipegen.buildkite.keys import derive_key
from pipegen.buildkite.steps import ALIASES, Kind
from pipegen.catalog.allowance import Allowance
from pipegen.catalog.buildkite_fields import StepFields
from pipegen.catalog.expressions import Scope
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.load import Catalog
from pipegen.catalog.paths import PathSets
from pipegen.data import merged
from pipegen.findings import Finding, PipegenError, likely_meant, suggest
from pipegen.plan.families import Member
from pipegen.plan.kinds import FIELDS_OF_KIND, kind_of_job
from pipegen.plan.layers import Layer, Layers
from pipegen.plan.machines import Machine
from pipegen.plan.model import PlannedJob
from pipegen.yaml.location import Location

_NO_GPU = ("cpu", "none", "false", "no", "")


@dataclass(frozen=True)
class Resolver:
    """Resolves the jobs of one level of a platform or, with no level, its setup steps."""

    catalog: Catalog
    findings: list[Finding]
    path_sets: PathSets
    platform: str
    level: str | None
    defaults: Sequence[Layer]
    machines: Mapping[str, Machine]
    variables: Mapping[str, Any]
    allowance: Allowance
    has_default_agents: bool = False

    def job(
        self, member: Member, file_defaults: Sequence[Layer], own: Sequence[Layer]
    ) -> PlannedJob:
        name, reported = member.name, len(self.findings)
        self.allowance.start_job()
        kind = kind_of_job(own)
        self._check_kind(kind, own)
        layers = Layers([*self.defaults, *file_defaults, *own], member.location)
        place = {"platform": self.platform} | ({"level": self.level} if self.level else {})
        names: dict[str, Any] = {**place, "job": name}
        if member.variant is not None:
            names["variant"] = member.variant
        machine = self._machine(layers, names) if kind == "command" else None
        if machine:
            items = [*self.defaults, *machine.layers, *file_defaults, *own]
            layers = Layers(items, member.location)
        names = {**names, "hardware": machine.name if machine else None}
        gpus = self._gpus(layers, names, machine) if kind == "command" else 0

        scope = self._scope(layers, {**names, "gpus": gpus})
        values = layers.values(scope, self.findings, FIELDS_OF_KIND[kind])
        self.allowance.charge([values, [layer.title for layer in layers.items]])
        if self.allowance.is_spent:
            message = (
                f'with "{name}", the jobs are over the limit on their size;'
                " move long commands and lists into a script"
            )
            finding = member.location.finding("input-limit", message, on_key=True)
            raise PipegenError([*self.findings[:reported], finding])
        values |= {"hardware": machine.name if machine else None, "gpus": gpus}
        if values.get("quarantine"):
            values["soft_fail"] = True
        spec = layers.validate(JobFields, values, self.findings)
        if (
            kind == "command"
            and len(self.findings) == reported
            and not self._has_gaps(layers.items)
        ):
            self._check_runnable(name, spec, layers, [*file_defaults, *own])
        if spec.passthrough:
            self._check_passthrough(spec, layers)

        key = spec.key or derive_key(*place.values(), name)
        sources = (
            self.path_sets.expand(spec.sources, layers.locate("sources")) if spec.sources else ()
        )
        return PlannedJob(
            name,
            member.family,
            self.platform,
            self.level,
            key,
            kind,
            spec,
            gpus,
            sources,
            layers,
            scope,
        )

    def _scope(self, layers: Layers, names: Mapping[str, Any]) -> Scope:
        variables = self.variables
        for layer in layers.items:
            if isinstance(own := layer.values.get("vars"), dict):
                variables = merged(variables, own)
            elif own is not None:
                self._report(layer.locate("vars"), "bad-value", "vars: expected a map")
        return Scope(names, variables, allowance=self.allowance)

    def _early(self, field: str, layers: Layers, names: Mapping[str, Any]) -> Any:
        """Evaluate one field first, since the other fields' expressions can use it."""
        layer = layers.winning_layer(field)
        if layer is None or field not in layer.dynamic:
            return layer and layer.values[field]
        values = layers.values(self._scope(layers, names), self.findings, [field])
        return getattr(layers.validate(JobFields, values, self.findings), field)

    def _machine(self, layers: Layers, names: Mapping[str, Any]) -> Machine | None:
        if (name := self._early("hardware", layers, names)) is None:
            return None
        if name.lower() not in self.machines:
            hint = suggest(name, (machine.name for machine in self.machines.values()))
            if name.lower() in _NO_GPU and not likely_meant(name, self.machines):
                hint = self._cpu_hint()
            message = f'{self.platform} has no hardware "{name}"{hint}'
            self._report(layers.locate("hardware"), "unknown-hardware", message)
        return self.machines.get(name.lower())

    def _gpus(self, layers: Layers, names: Mapping[str, Any], machine: Machine | None) -> int:
        gpus: int | None = self._early("gpus", layers, names)
        if gpus is None:
            return min(machine.gpu_counts) if machine else 0
        if machine and gpus not in machine.gpu_counts and not self._has_gaps(machine.layers):
            offered = ", ".join(map(str, machine.gpu_counts))
            message = f"{machine.name} on {self.platform} offers {offered} GPUs, not {gpus}"
            message += "" if gpus else self._cpu_hint()
            self._report(layers.locate("gpus"), "gpu-count", message)
        return gpus

    def _cpu_hint(self) -> str:
        for machine in (each for each in self.machines.values() if 0 in each.gpu_counts):
            return f"; for a CPU job, write `hardware: {machine.name}`"
        return "; for a CPU job, write `hardware: null` and a `queue`, and no `gpus`"

    def _check_kind(self, kind: Kind, own: Sequence[Layer]) -> None:
        """Defaults that do not fit the kind of step are dropped. Its own fields must all fit."""
        for layer in own:
            for field in layer.values.keys() - FIELDS_OF_KIND[kind]:
                message = f'a {kind} step cannot have "{field}"'
                self.findings.append(
                    layer.locate(field).finding("misplaced-field", message, on_key=True)
                )

    def _check_runnable(
        self, name: str, spec: JobFields, layers: Layers, in_job_file: Sequence[Layer]
    ) -> None:
        has_script = any(command.strip() for command in spec.commands or ())
        # A job may have only a plugin and no commands, but the hardware's plugins do not count.
        has_plugin = spec.plugins and layers.winning_layer("plugins") in in_job_file
        if not has_script and not has_plugin and "command" not in (spec.passthrough or ()):
            self._report(layers.fallback_location, "no-commands", f'"{name}" has no commands')
        if not _is_routed(spec, layers) and not self.has_default_agents:
            advice = (
                f"give {spec.hardware} a queue" if spec.hardware else "give it hardware or a queue"
            )
            message = f'"{name}" has no queue on {self.platform}; {advice}'
            self._report(layers.fallback_location, "no-queue", message)
        if spec.wrapper and spec.runner is None:
            message = "the shell runner has no wrapper; add `runner: script`"
            self._report(layers.locate("wrapper"), "conflicting-fields", message)
        if spec.queue is not None:
            message = "queue cannot be combined with agents that have one or are one expression"
            self._report(layers.locate("queue"), "conflicting-fields", message)

    def _check_passthrough(self, spec: JobFields, layers: Layers) -> None:
        """`passthrough` is written last, so it would silently replace a field."""
        given = {name for name, value in spec.given().items() if value is not None}
        for name in spec.passthrough or ():
            field = ALIASES.get(name, name)
            if field in ("key", "depends_on") or field in given.intersection(
                StepFields.spellings()
            ):
                message = f"passthrough would replace the job's {field}; give it as a field only"
                self._report(layers.locate("passthrough", name), "conflicting-fields", message)

    def _has_gaps(self, layers: Sequence[Layer]) -> bool:
        places = [layer.location for layer in layers] if self.catalog.gaps else []
        return any(
            gap.source is place.source and gap.path[: len(place.path)] == place.path
            for gap in self.catalog.gaps
            for place in places
        )

    def _report(self, location: Location, rule: str, message: str) -> None:
        self.findings.append(location.finding(rule, message))


def _is_routed(spec: JobFields, layers: Layers) -> bool:
    """`agents: {}` asks for the default queue. Clearing every tag with nulls does not."""
    if any(tag is not None for tag in (spec.agents or {}).values()):
        return True
    layer = layers.winning_layer("agents")
    return spec.agents == {} and layer is not None and not layer.values["agents"]
