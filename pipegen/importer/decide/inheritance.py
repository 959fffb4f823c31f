"""For each step: what its job would inherit, and what it must have to become that step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pipegen.buildkite.spelling import FALSE_BY_DEFAULT
from pipegen.catalog.expressions import Scope
from pipegen.catalog.model import Model
from pipegen.data import copied, merged, without
from pipegen.importer.decide.defaults import platform_defaults
from pipegen.importer.decide.hardware import HardwareChoice, HardwarePlan
from pipegen.importer.decide.layering import Need
from pipegen.importer.model import (
    ImportedMachine,
    ImportTarget,
    SourcePipeline,
    Sources,
    SourceStep,
)
from pipegen.importer.names import slug
from pipegen.importer.read.machines import MACHINE_FIELDS
from pipegen.importer.read.values import needs_interpolation, without_expressions
from pipegen.plan.expand import scopes_of, variables_of
from pipegen.plan.kinds import FIELDS_OF_KIND
from pipegen.plan.layers import Layer, Layers
from pipegen.plan.machines import machines_of
from pipegen.project import LoadedProject
from pipegen.yaml.comments import Comment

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
        if machine.is_placeholder:  # the user may have filled it in, so only its name tells
            entry = self.hardware.get(slug(machine.name))
            return (entry.name, machine.gpus) if entry else None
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


class Needs:
    def __init__(self, project: LoadedProject, sources: Sources) -> None:
        self._setup = sources.setup
        self.pipelines = {
            own.target: own for own in (*sources.pipelines, *sources.setup_pipelines())
        }
        self.inherited = {target: Inherited(project, target) for target in self.pipelines}
        self.hardware = HardwarePlan(list(self.pipelines.values()), sources.presets, self.inherited)
        self._hardware_layers: dict[str, list[Layer]] = {}
        self.defaults: dict[str, dict[str, Any]] = {}
        """What to write as the defaults of each new platform."""
        for platform, own in sources.by_platform.items():
            if self.inherited[own[0].target].is_new:
                jobs = [(s.kind, self.of(s, p.target, "")) for p in own for s in p.jobs()]
                self.defaults[platform] = platform_defaults(jobs, own)

    def of(
        self, step: SourceStep, target: ImportTarget, name: str, layers: Sequence[Layer] = ()
    ) -> Need:
        """`layers` are those of the job's file and of the job, if they exist."""
        inherited, pipeline = self.inherited[target], self.pipelines[target]
        fields, choice = FIELDS_OF_KIND[step.kind], self.hardware.chosen.get(step)
        is_setup = not target.level
        platform = [] if is_setup else list(inherited.defaults)
        names: dict[str, Any] = {"job": name, "hardware": None, "gpus": 0}
        built_in, wanted = self._built_in(step, target, name), _wanted(step, pipeline, choice)
        if choice:
            platform += self._layers_of(choice.name, inherited)
            names |= {"hardware": choice.name, "gpus": choice.gpus}
            layers = [*layers, inherited.layer({"vars": dict(choice.variables)})]
        base = built_in | ({} if is_setup else self.defaults.get(target.platform, {}))
        given = inherited.add_up([*platform, *layers], **names)
        # A null gives the built-in value back, but for a label it means that there is none.
        base = without(built_in, "label") | merged(base, given)
        if "setup" in base and "setup" in fields:
            wanted.setdefault("setup", base["setup"] if pipeline.is_partial else [])
        elif not wanted.get("setup"):
            wanted.pop("setup", None)
        if not step.script.strip() and wanted.get("plugins"):
            base.pop("plugins", None)  # a plugin is the job's work only if the job names it
        if pipeline.is_partial:
            wanted = with_open_fields(inherited.add_up(platform, **names), wanted)
        texts = [step.values.get("label") or "", *step.values.get("commands", ())]
        harmless = () if any(map(needs_interpolation, texts)) else ["interpolate"]
        return Need({key: value for key, value in base.items() if key in fields}, wanted, harmless)

    def _built_in(self, step: SourceStep, target: ImportTarget, name: str) -> dict[str, Any]:
        """What a job has if no file says anything."""
        inherited, choice = self.inherited[target], self.hardware.chosen.get(step)
        values: dict[str, Any] = dict.fromkeys(FALSE_BY_DEFAULT, False)
        if step.kind in ("command", "trigger"):
            values["label"] = name
            if target.level and (setup := self.setup_steps(inherited)):
                values["setup"] = setup
        # Any other count is written out, so that the hardware can come to offer smaller ones.
        if choice and choice.gpus == min(self.gpu_counts(choice.name, inherited)) <= 1:
            values["gpus"] = choice.gpus
        return values

    def job_comments(self, step: SourceStep) -> list[Comment]:
        return [comment for comment in step.comments if comment not in self.hardware_comments(step)]

    def hardware_comments(self, step: SourceStep) -> list[Comment]:
        """Comments go where their fields go."""
        about_machine = (c for c in step.comments if c.path and c.path[0] in MACHINE_FIELDS)
        choice = self.hardware.chosen.get(step)
        return list(about_machine) if choice and choice.name in self.hardware.new else []

    def gpu_counts(self, hardware: str, inherited: Inherited) -> Sequence[int]:
        if new := self.hardware.new.get(hardware):
            return new.gpu_counts
        more = self.hardware.new_counts.get((inherited.target.platform, hardware), ())
        return [*inherited.hardware[hardware.lower()].gpu_counts, *more]

    def _layers_of(self, hardware: str, inherited: Inherited) -> Sequence[Layer]:
        if not (new := self.hardware.new.get(hardware)):
            return inherited.hardware[hardware.lower()].layers
        if hardware not in self._hardware_layers:
            below = self._layers_of(new.parent, inherited) if new.parent else ()
            self._hardware_layers[hardware] = [*below, inherited.layer(new.fields)]
        return self._hardware_layers[hardware]

    def setup_steps(self, inherited: Inherited) -> list[str]:
        return [*inherited.platform.setup, *self._setup.get(inherited.target.platform, ())]


def _wanted(
    step: SourceStep, pipeline: SourcePipeline, choice: HardwareChoice | None
) -> dict[str, Any]:
    flags = {flag: False for flag in FALSE_BY_DEFAULT if flag in FIELDS_OF_KIND[step.kind]}
    wanted: dict[str, Any] = flags | without_expressions(dict(step.values))
    if choice:
        wanted |= {"hardware": choice.name, "gpus": choice.gpus}
        wanted |= {"vars": dict(choice.variables)} if choice.variables else {}
    if step.kind == "command" and not pipeline.fields.get("agents"):
        wanted.setdefault("agents", {})
    return wanted


def with_open_fields(platform: Mapping[str, Any], suite: Mapping[str, Any]) -> dict[str, Any]:
    """What a suite does not say is left to the platform, as it was to the suite's template."""
    nulls = {name: None for name, value in suite.items() if value is None}
    return merged(without(platform, "interpolate"), suite) | nulls
