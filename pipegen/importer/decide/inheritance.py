"""For each step, find the fields that its job inherits and the fields that it needs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pipegen.buildkite.spelling import FALSE_BY_DEFAULT
from pipegen.data import merged, without
from pipegen.importer.decide.defaults import TargetDefaults, platform_defaults
from pipegen.importer.decide.hardware import HardwareChoice, HardwarePlan
from pipegen.importer.decide.layering import FieldDiff
from pipegen.importer.model import (
    ImportTarget,
    SourcePipeline,
    Sources,
    SourceStep,
)
from pipegen.importer.read.machines import MACHINE_FIELDS
from pipegen.importer.read.values import needs_interpolation, without_expressions
from pipegen.plan.kinds import FIELDS_OF_KIND
from pipegen.plan.layers import Layer
from pipegen.project import LoadedProject
from pipegen.yaml.comments import Comment


class FieldDiffs:
    """Makes the `FieldDiff` of any imported step."""

    def __init__(self, project: LoadedProject, sources: Sources) -> None:
        self._setup = sources.setup
        self.pipelines = {
            own.target: own for own in (*sources.pipelines, *sources.setup_pipelines())
        }
        self.inherited = {target: TargetDefaults(project, target) for target in self.pipelines}
        self.hardware = HardwarePlan(list(self.pipelines.values()), sources.presets, self.inherited)
        self._hardware_layers: dict[str, list[Layer]] = {}
        self.defaults: dict[str, dict[str, Any]] = {}
        """The defaults to write for each new platform."""
        for platform, own in sources.by_platform.items():
            if self.inherited[own[0].target].is_new:
                jobs = [(s.kind, self.of(s, p.target, "")) for p in own for s in p.jobs()]
                self.defaults[platform] = platform_defaults(jobs, own)

    def of(
        self, step: SourceStep, target: ImportTarget, name: str, layers: Sequence[Layer] = ()
    ) -> FieldDiff:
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
        given = inherited.merge([*platform, *layers], **names)
        # A null restores the built-in value, except that a null label means no label.
        base = without(built_in, "label") | merged(base, given)
        if "setup" in base and "setup" in fields:
            wanted.setdefault("setup", base["setup"] if pipeline.is_partial else [])
        elif not wanted.get("setup"):
            wanted.pop("setup", None)
        if not step.script.strip() and wanted.get("plugins"):
            base.pop("plugins", None)  # a job without commands has to name its plugins itself
        if pipeline.is_partial:
            wanted = with_platform_fields(inherited.merge(platform, **names), wanted)
        texts = [step.values.get("label") or "", *step.values.get("commands", ())]
        may_stay = () if any(map(needs_interpolation, texts)) else ["interpolate"]
        return FieldDiff(
            {key: value for key, value in base.items() if key in fields}, wanted, may_stay
        )

    def _built_in(self, step: SourceStep, target: ImportTarget, name: str) -> dict[str, Any]:
        """The fields that a job has when no file sets them."""
        inherited, choice = self.inherited[target], self.hardware.chosen.get(step)
        values: dict[str, Any] = dict.fromkeys(FALSE_BY_DEFAULT, False)
        if step.kind in ("command", "trigger"):
            values["label"] = name
            if target.level and (setup := self.setup_steps(inherited)):
                values["setup"] = setup
        # Counts above 1 are written out, so that smaller ones can be added to the hardware later.
        if choice and choice.gpus == min(self.gpu_counts(choice.name, inherited)) <= 1:
            values["gpus"] = choice.gpus
        return values

    def job_comments(self, step: SourceStep) -> list[Comment]:
        return [comment for comment in step.comments if comment not in self.hardware_comments(step)]

    def hardware_comments(self, step: SourceStep) -> list[Comment]:
        """The comments on `agents`, `image` and `plugins`, if those move to new hardware."""
        about_machine = (c for c in step.comments if c.path and c.path[0] in MACHINE_FIELDS)
        choice = self.hardware.chosen.get(step)
        return list(about_machine) if choice and choice.name in self.hardware.new else []

    def gpu_counts(self, hardware: str, inherited: TargetDefaults) -> Sequence[int]:
        if new := self.hardware.new.get(hardware):
            return new.gpu_counts
        more = self.hardware.new_counts.get((inherited.target.platform, hardware), ())
        return [*inherited.hardware[hardware.lower()].gpu_counts, *more]

    def _layers_of(self, hardware: str, inherited: TargetDefaults) -> Sequence[Layer]:
        if not (new := self.hardware.new.get(hardware)):
            return inherited.hardware[hardware.lower()].layers
        if hardware not in self._hardware_layers:
            below = self._layers_of(new.parent, inherited) if new.parent else ()
            self._hardware_layers[hardware] = [*below, inherited.layer(new.fields)]
        return self._hardware_layers[hardware]

    def setup_steps(self, inherited: TargetDefaults) -> list[str]:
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


def with_platform_fields(platform: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A partial pipeline keeps the platform's defaults, which take the place of its template."""
    nulls = {name: None for name, value in own.items() if value is None}
    return merged(without(platform, "interpolate"), own) | nulls
