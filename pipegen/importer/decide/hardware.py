"""Choose the hardware entry of each step: one that the project has, or a new one.

Machines with one name and similar `agents` are a "kind". A kind becomes one entry, and its less
used machines extend or override that entry.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import Any, NamedTuple

from pipegen.buildkite.known_plugins import plugin_name
from pipegen.buildkite.steps import plugins
from pipegen.importer.decide.defaults import TargetDefaults
from pipegen.importer.decide.variations import Variations
from pipegen.importer.model import ImportedMachine, ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.names import Names, label_of, slug, words
from pipegen.importer.read.machines import (
    CHIP_MODEL,
    MACHINE_FIELDS,
    describe_machine,
    fields_by_gpu_count,
    leaves,
    shape,
)
from pipegen.lock.differences import canonical
from pipegen.yaml.scalars import as_text

_CONTAINER_PLUGINS = ("docker", "kubernetes")
_MOST_FAMILIES_TRIED = 8
_CHIP = re.compile(CHIP_MODEL)
_GENERIC_WORDS = frozenset({"gpu", "gpus", "cuda", "nvidia"})


class HardwareChoice(NamedTuple):
    name: str
    gpus: int
    variables: Mapping[str, Any] = {}
    """How this step's machine differs from the entry."""


@dataclass(eq=False)
class NewHardware:
    fields: dict[str, Any]
    gpu_counts: list[int]
    parent: str | None = None
    steps: list[SourceStep] = field(default_factory=list)
    comment: str = ""
    is_placeholder: bool = False


@dataclass(eq=False)
class _Family:
    """Machines that differ only in numbers that follow from the GPU count."""

    machines: list[ImportedMachine]
    fields: dict[str, Any]


class HardwarePlan:
    def __init__(
        self,
        pipelines: Sequence[SourcePipeline],
        presets: Sequence[ImportedMachine],
        inherited: Mapping[ImportTarget, TargetDefaults],
    ) -> None:
        self.chosen: dict[SourceStep, HardwareChoice] = {}
        self.new: dict[str, NewHardware] = {}
        self.new_counts: dict[tuple[str, str], set[int]] = {}
        """GPU counts to add to existing entries, by platform and name."""
        self._existing = {name for own in inherited.values() for name in own.hardware}
        self._names = Names(self._existing)
        self._steps: dict[str, list[SourceStep]] = {}
        self._presets = {_identity(preset) for preset in presets}
        machines = self._reuse_existing(pipelines, inherited)
        for preset in presets:
            if slug(preset.name) not in self._existing:
                machines.setdefault(_identity(preset), preset)
        kinds: dict[object, list[ImportedMachine]] = {}
        for identity, machine in machines.items():
            agents = machine._replace(fields={"agents": machine.fields.get("agents")})
            key = machine.name, identity in self._presets or shape(agents)
            kinds.setdefault(key, []).append(machine)
        for kind in sorted(kinds.values(), key=lambda kind: -len(self._steps_on(kind))):
            if self._needs_an_entry(kind):
                self._add_kind(kind)

    def placeholders_of(self, pipelines: Sequence[SourcePipeline]) -> list[str]:
        """The new entries that these pipelines use and that the user has to fill in."""
        used = {self.chosen[s].name for own in pipelines for s in own.jobs() if s in self.chosen}
        return sorted(name for name in used & self.new.keys() if self.new[name].is_placeholder)

    def _reuse_existing(
        self, pipelines: Sequence[SourcePipeline], inherited: Mapping[ImportTarget, TargetDefaults]
    ) -> dict[str, ImportedMachine]:
        """Put steps on existing hardware where it fits. Returns the machines of the other steps."""
        jobs = [(own, step) for own in pipelines for step in own.jobs() if step.kind == "command"]
        described = {step: step.machine or _described(step, MACHINE_FIELDS) for _, step in jobs}
        shapes = {step: shape(machine) for step, machine in described.items()}
        uses = Counter(shapes.values())
        found: dict[tuple[ImportTarget, str], tuple[str, int] | None] = {}
        machines = {}
        for pipeline, step in jobs:
            if not step.machine and not step.values.get("agents"):
                continue
            whole = machine = described[step]
            if not step.machine and _plugins_belong_to_the_job(step, uses[shapes[step]]):
                machine = _described(step, ["agents"])
            for known in (whole, machine):
                if (key := (pipeline.target, _identity(known))) not in found:
                    found[key] = inherited[pipeline.target].hardware_for(known, pipeline.is_partial)
                if step not in self.chosen and (existing := found[key]):
                    self._reuse(step, HardwareChoice(*existing), inherited[pipeline.target])
            if step not in self.chosen:
                machines[identity := _identity(machine)] = machine
                self._steps.setdefault(identity, []).append(step)
        return machines

    def _reuse(self, step: SourceStep, choice: HardwareChoice, inherited: TargetDefaults) -> None:
        self.chosen[step] = choice
        if choice.gpus not in inherited.hardware[choice.name.lower()].gpu_counts:
            key = inherited.target.platform, choice.name
            self.new_counts.setdefault(key, set()).add(choice.gpus)

    def _steps_on(self, machines: Sequence[ImportedMachine]) -> list[SourceStep]:
        return [step for machine in machines for step in self._steps.get(_identity(machine), ())]

    def _needs_an_entry(self, machines: Sequence[ImportedMachine]) -> bool:
        fields = machines[0].fields
        is_bare_queue = list(fields) == ["agents"] and list(fields["agents"]) == ["queue"]
        return is_bare_queue or machines[0].gpus > 0 or self._is_common(machines)

    def _is_common(self, machines: Sequence[ImportedMachine]) -> bool:
        return len(self._steps_on(machines)) > 1 or _identity(machines[0]) in self._presets

    def _add_kind(self, kind: Sequence[ImportedMachine]) -> None:
        """The most used family becomes the entry. The other machines extend or override it."""
        usual, *rest = sorted(_families(kind), key=lambda f: -len(self._steps_on(f.machines)))
        variations = Variations(usual.fields, [m for family in rest for m in family.machines])
        is_preset = _identity(kind[0]) in self._presets or kind[0].is_placeholder
        candidates = (
            [slug(kind[0].name)] if is_preset else _names_for(kind[0], self._steps_on(kind))
        )
        candidates += [f"{candidates[0]}-{suffix}" for suffix in _name_suffixes(usual.fields, {})]
        name = self._names.claim(*candidates)
        self._add_entry(name, NewHardware(variations.definition(), []), usual.machines)
        for fields, machines in variations.by_overrides():
            if fields and self._is_common(machines):
                first = machines[0]
                own_name = self._name_beside(name, first.fields, variations.usual_at(first.gpus))
                self._add_entry(own_name, NewHardware(fields, [], name), machines)
            else:
                self._assign(name, machines, fields.get("vars", {}))
        is_close = set(map(_identity, variations.machines))
        for family in rest:
            far = [machine for machine in family.machines if _identity(machine) not in is_close]
            if far and self._is_common(far):
                own_name = self._name_beside(name, family.fields, usual.fields)
                self._add_entry(own_name, NewHardware(family.fields, []), far)
            else:
                self._assign(name, far, {})
        if not is_preset:  # a preset lists its counts; other variations get all of the kind's
            related = [entry for own, entry in self.new.items() if name in (own, entry.parent)]
            counts = sorted({count for entry in related for count in entry.gpu_counts})
            for entry in related:
                entry.gpu_counts = counts

    def _name_beside(self, name: str, fields: Mapping[str, Any], usual: Mapping[str, Any]) -> str:
        return self._names.claim(*(f"{name}-{suffix}" for suffix in _name_suffixes(fields, usual)))

    def _add_entry(
        self, name: str, entry: NewHardware, machines: Sequence[ImportedMachine]
    ) -> None:
        self.new[name] = entry
        self._assign(name, machines, {})
        if not entry.parent:
            entry.fields |= machines[0].catalogue_fields
            entry.comment, entry.is_placeholder = machines[0].comment, machines[0].is_placeholder

    def _assign(
        self, name: str, machines: Sequence[ImportedMachine], variables: Mapping[str, Any]
    ) -> None:
        entry = self.new[name]
        for machine in machines:
            entry.gpu_counts = sorted({*entry.gpu_counts, machine.gpus})
            entry.steps += (steps := self._steps_on([machine]))
            self.chosen |= dict.fromkeys(steps, HardwareChoice(name, machine.gpus, variables))


def _identity(machine: ImportedMachine) -> str:
    return canonical(machine)


def _plugins_belong_to_the_job(step: SourceStep, steps_alike: int) -> bool:
    """Plugins belong to the machine if they start a container, or if other steps have them too."""
    are_containers = all(
        plugin_name(name) in _CONTAINER_PLUGINS for name, _ in plugins(step.values)
    )
    return not step.script.strip() or (not are_containers and steps_alike == 1)


def _described(step: SourceStep, names: Sequence[str]) -> ImportedMachine:
    return describe_machine({name: step.values[name] for name in names if step.values.get(name)})


def _families(machines: Sequence[ImportedMachine]) -> Iterator[_Family]:
    by_shape: dict[object, list[_Family]] = {}
    for machine in machines:
        alike = by_shape.setdefault(shape(machine), [])
        for family in alike[:_MOST_FAMILIES_TRIED]:
            if fields := fields_by_gpu_count([*family.machines, machine]):
                family.machines.append(machine)
                family.fields = fields
                break
        else:
            alike.append(_Family([machine], fields_by_gpu_count([machine]) or {}))
    return (family for alike in by_shape.values() for family in alike)


def _names_for(machine: ImportedMachine, steps: Sequence[SourceStep]) -> list[str]:
    """Names, the best first. For a queue such as `gpu_4`, the steps may mention the chip."""
    own = slug(machine.name) or "default"
    evidence: list[Iterable[str]] = [[own]]
    if _GENERIC_WORDS.issuperset(words(own)):
        evidence += [
            (as_text(value) for _, value in leaves(machine.fields)),
            (c.text for step in steps for c in step.comments if c.path[:1] == ("agents",)),
            (f"{label_of(step)} {step.script}" for step in steps),
        ]
    for texts in evidence:
        if chips := {word for text in texts for word in words(text) if _CHIP.fullmatch(word)}:
            return [chips.pop(), own] if len(chips) == 1 else [own]
    return [own]


def _name_suffixes(fields: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Words that say how `fields` differ from `other`, the best first."""
    own, others = _features(fields), _features(other)
    found = [name for name, _ in own - others if name]
    found += [f"no-{name}" for name, _ in others - own if name and name not in found]
    found = list(dict.fromkeys(found))
    # The last resort is a letter, because a number would look like a GPU count.
    return [*found[:1], *(f"{found[0]}-{more}" for more in found[1:8]), *ascii_lowercase[1:]]


def _features(fields: Mapping[str, Any]) -> Counter[tuple[str, str]]:
    """A short name for each value: its key, or the value itself in a list or under `name`."""
    features: Counter[tuple[str, str]] = Counter()
    for path, value in leaves(fields):
        key, text = path[-1] if path else "", as_text(value)
        if path[:1] == ("plugins",) and len(path) > 2:
            features[slug(str(path[2]).partition("#")[0].rpartition("/")[2]), ""] = 1
        if path and "${{" not in text:
            telling = text if isinstance(key, int) or key == "name" else key
            features["-".join(words(telling)[:3]), text] += 1
    return features
