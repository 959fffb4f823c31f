"""Find the defaults that a project has, and move common job fields into new ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from pipegen.buildkite.steps import Kind
from pipegen.catalog.expressions import Scope
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Model, Trait
from pipegen.data import copied, grouped, merged
from pipegen.importer.decide.layering import FieldDiff
from pipegen.importer.model import ImportedMachine, ImportTarget, SourcePipeline
from pipegen.importer.names import slug
from pipegen.importer.read.values import without_expressions
from pipegen.lock.differences import canonical
from pipegen.plan.expand import scopes_of, variables_of
from pipegen.plan.kinds import FIELDS_OF_KIND
from pipegen.plan.layers import Layer, Layers
from pipegen.plan.machines import machines_of
from pipegen.project import LoadedProject

# These identify a job, or a job that lacks them cannot clear them.
_NEVER_SHARED = {
    "label",
    "key",
    "commands",
    "depends_on",
    "passthrough",
    "interpolate",
    "vars",
    "type",
}
_SHAREABLE = FIELDS_OF_KIND["command"] - _NEVER_SHARED - {"waive", "matrix"}
# As defaults, these could silently skip, soften or misplace a job that is added later.
_ONLY_IF_ALL_AGREE = JobFields.fields_with(Trait.CONDITION) | {
    *("soft_fail", "sources", "plugins", "agents", "shard", "parallelism")
}
# These do not reach the step, or reach it only through a field that is compared.
_NOT_COMPARED = ("vars", "waive", "docker", "kubernetes")


class TargetDefaults:
    """What the project gives every job of one platform and level."""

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
        """Whether the platform is empty, so that new defaults would change no job."""
        return not (self.plans or self.platform.defaults or self.platform.hardware)

    def layer(self, values: Model | Mapping[str, Any]) -> Layer:
        return Layer.of("import", self.file.location, values)

    def pipeline_fields(self) -> dict[str, Any]:
        given = (scope.model.pipeline for scope in self._scopes)
        return self.merge([self.layer(fields.given()) for fields in given if fields])

    def merge(self, layers: Sequence[Layer], **names: Any) -> dict[str, Any]:
        """The merged fields of the layers, with expressions evaluated."""
        variables = self._variables
        for layer in layers:
            if isinstance(own := layer.values.get("vars"), dict):
                variables = merged(variables, own)
        scope = Scope({**self.target._asdict(), **names}, variables)
        fields = {name for layer in layers for name in layer.values}.difference(_NOT_COMPARED)
        values = copied(Layers(layers, self.file.location).values(scope, [], fields))
        if isinstance(edges := values.get("depends_on"), list):
            values["depends_on"] = [_short_dependency(edge) for edge in edges]
        return dict(without_expressions(values))

    def hardware_for(self, machine: ImportedMachine, by_queue: bool) -> tuple[str, int] | None:
        """The name and GPU count at which one of the project's entries gives this machine."""
        if machine.is_placeholder:  # the user may have filled it in, so only its name can match
            entry = self.hardware.get(slug(machine.name))
            return (entry.name, machine.gpus) if entry else None
        wanted = without_expressions(dict(machine.fields))
        for entry in self.hardware.values():
            counts, scales = entry.gpu_counts, any(layer.dynamic for layer in entry.layers)
            # A job without `gpus` gets the smallest count, so a new smallest one would change it.
            may_grow = machine.gpus > min(counts) or entry.name not in self._used_without_gpus
            is_offered = machine.gpus in counts or (may_grow and scales)
            for gpus in [machine.gpus] * is_offered + list(counts) * scales:
                fields = self.merge(entry.layers, hardware=entry.name, gpus=gpus, job="")
                if by_queue:
                    fields = {"agents": {"queue": (fields.get("agents") or {}).get("queue")}}
                if fields == wanted:
                    return entry.name, gpus
        return None

    @cached_property
    def _used_without_gpus(self) -> set[str | None]:
        jobs = (job for plan in self.plans.values() for job in plan.jobs())
        return {job.spec.hardware for job in jobs if not job.layers.winning_layer("gpus")}


def _short_dependency(edge: Any) -> Any:
    return edge["step"] if isinstance(edge, dict) and not edge.get("allow_failure") else edge


def file_defaults(jobs: Sequence[tuple[Kind, Mapping[str, Any]]]) -> dict[str, Any]:
    """The defaults of a new file. `jobs` has each job's definition without any defaults."""
    defaults: dict[str, Any] = {}
    for name in ("platforms", "levels"):
        lists = Counter(tuple(own[name]) for _, own in jobs if isinstance(own.get(name), list))
        for names, uses in lists.most_common(1):
            if 3 * uses >= len(jobs) and (uses > 1 or len(jobs) == 1):
                defaults[name] = list(names)
    for name in dict.fromkeys(name for _, own in jobs for name in own if name in _SHAREABLE):
        concerned = [own for kind, own in jobs if name in FIELDS_OF_KIND[kind]]
        given = [own[name] for own in concerned if name in own]
        without_it = len(concerned) - len(given)
        value, uses = _most_common(given)
        if name == "env" and None not in given:
            value, uses = _shared_entries(given), 0 if without_it else len(given)
        # If every job has the field, a default saves lines even when only a third share it.
        share = 1 if name in _ONLY_IF_ALL_AGREE or not value else 0.51 if without_it else 0.34
        is_usual = uses >= share * len(concerned)
        if is_usual and uses - 1 > without_it and (value != {} or name != "env"):
            defaults[name] = value
    return defaults


def platform_defaults(
    jobs: Sequence[tuple[Kind, FieldDiff]], pipelines: Sequence[SourcePipeline]
) -> dict[str, Any]:
    """The most used hardware, and the fields that all jobs of all levels share."""
    commands = [diff for kind, diff in jobs if kind == "command"]
    uses = Counter(diff.wanted.get("hardware") for diff in commands)
    without_hardware = uses.pop(None, 0)
    usual = [name for name, count in uses.most_common(1) if count > 2 * without_hardware]
    defaults = {"hardware": usual[0]} if usual else {}
    # A default would have no effect on a field that the hardware sets.
    taken = {name for diff in commands for name, value in diff.inherited.items() if value}
    shareable = (
        _SHAREABLE - _ONLY_IF_ALL_AGREE - taken - {"hardware", "gpus"}
        if len(pipelines) > 1
        else set()
    )
    # In a partial pipeline, the template or the file gives most jobs the same dependency.
    if all(pipeline.is_partial for pipeline in pipelines) and len(commands) == len(jobs) > 1:
        given = [diff.wanted.get("depends_on") for diff in commands]
        value, count = _most_common(given)
        defaults |= {"depends_on": value} if value and None not in given and count > 1 else {}
    overrides = [(kind, diff.overrides()) for kind, diff in jobs]
    for name in sorted(shareable):
        values = [own.get(name) for kind, own in overrides if name in FIELDS_OF_KIND[kind]]
        if len(values) > 1 and all(values):
            is_same = len(set(map(canonical, values))) == 1
            if value := _shared_entries(values) if name == "env" else is_same and values[0]:
                defaults[name] = value
    return defaults


def _most_common(values: Sequence[Any]) -> tuple[Any, int]:
    alike = max(grouped(values, canonical).values(), key=len)
    return alike[0], len(alike)


def _shared_entries(maps: Sequence[Any]) -> dict[str, Any]:
    return {key: text for key, text in maps[0].items() if all(m.get(key) == text for m in maps)}
