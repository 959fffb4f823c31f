"""Which hardware entry each step runs on: one that the platform has, or a new one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from string import ascii_lowercase
from typing import Any

from pipegen.buildkite.steps import plugins
from pipegen.importer.inherited import Inherited
from pipegen.importer.machines import (
    MACHINE_FIELDS,
    describe_machine,
    in_terms_of_gpus,
    leaves,
    shape,
)
from pipegen.importer.model import Machine, SourcePipeline, SourceStep
from pipegen.importer.names import Names, slug
from pipegen.yaml.scalars import as_text

# A suite's script goes on after a failed command, and exits as the last one did.
_SUITE_RUNNER = {"runner": "script", "wrapper": {"errexit": False}}
_CONTAINER_PLUGINS = ("docker#", "kubernetes")


@dataclass(eq=False)
class Family:
    """Machines that one hardware entry describes."""

    machines: list[Machine]
    fields: dict[str, Any]
    steps: list[SourceStep] = field(default_factory=list)

    @property
    def gpu_counts(self) -> list[int]:
        return sorted(machine.gpus for machine in self.machines)


@dataclass(frozen=True)
class Assignment:
    chosen: Mapping[SourceStep, tuple[str, int]]
    """The hardware and the GPU count of each step that has any."""
    new: Mapping[str, Family]
    new_counts: Mapping[str, list[int]]
    """Counts that existing entries have to offer as well."""


def assign_hardware(pipeline: SourcePipeline, inherited: Inherited) -> Assignment:
    chosen: dict[SourceStep, tuple[str, int]] = {}
    families: list[Family] = []
    # First with a step's plugins and image. What then stands alone may still share its agents.
    for fields in (MACHINE_FIELDS, ("agents",)):
        placed = {*chosen, *(step for family in families for step in family.steps)}
        machines = {}
        for step in pipeline.jobs():
            if step not in placed and (machine := _machine(step, fields)):
                if found := inherited.hardware_for(machine, pipeline.is_suite):
                    chosen[step] = found
                else:
                    machines[step] = machine
        is_last = len(fields) == 1
        families += [f for f in _families(machines, pipeline.presets) if _is_worthy(f, is_last)]
    new_counts: dict[str, list[int]] = {}
    for name, gpus in sorted(set(chosen.values())):
        if gpus not in inherited.platform.hardware[name].gpu_counts:
            new_counts.setdefault(name, []).append(gpus)
    new = _named(families, inherited)
    for name, family in new.items():
        family.fields |= _SUITE_RUNNER if pipeline.is_suite else {}
        for step in family.steps:
            own = {key: step.values[key] for key in family.fields if key in step.values}
            chosen[step] = name, (step.machine or describe_machine(own)).gpus
    return Assignment(chosen, new, new_counts)


def _machine(step: SourceStep, names: Sequence[str]) -> Machine | None:
    if step.machine or step.kind != "command" or not step.values.get("agents"):
        return step.machine
    fields = {name: step.values[name] for name in names if step.values.get(name)}
    if not "".join(step.values.get("commands", ())).strip():
        fields.pop("plugins", None)  # they are the job's work
    return describe_machine(fields)


def _families(machines: Mapping[SourceStep, Machine], presets: Sequence[Machine]) -> list[Family]:
    """Presets that no step uses still show how a machine scales."""
    by_shape: dict[Any, list[Family]] = {}
    used = {machine.name for step, machine in machines.items() if step.machine}
    unused = [(None, preset) for preset in presets if preset.name in used]
    for step, machine in [*machines.items(), *unused]:
        alike = by_shape.setdefault((machine.name, shape(machine)), [])
        family = next((family for family in alike if machine in family.machines), None)
        for other in () if family else alike:
            if fields := in_terms_of_gpus([*other.machines, machine]):
                family = other
                family.machines.append(machine)
                family.fields = fields
                break
        if family is None:
            alike.append(family := Family([machine], in_terms_of_gpus([machine]) or {}))
        family.steps += [step] if step else []
    return [family for alike in by_shape.values() for family in alike if family.steps]


def _is_worthy(family: Family, is_last_chance: bool) -> bool:
    machine, step = family.machines[0], family.steps[0]
    if step.machine:
        return True
    if machine.fields.keys() == {"agents"} and not is_last_chance:
        return False  # it joins the steps that keep their plugins
    only_contains = all(name.startswith(_CONTAINER_PLUGINS) for name, _ in plugins(machine.fields))
    is_bare_queue = is_last_chance and machine.fields["agents"].keys() == {"queue"}
    return len(family.steps) > 1 or is_bare_queue or (machine.gpus > 0 and only_contains)


def _named(families: Sequence[Family], inherited: Inherited) -> dict[str, Family]:
    """The simplest of several namesakes has the plain name, and the others say how they differ."""
    names = Names(inherited.platform.hardware)
    plain = {name: inherited.hardware_fields(name) for name in inherited.platform.hardware}
    named = {}
    for family in sorted(families, key=lambda family: len(_traits(family.fields))):
        wish = slug(family.machines[0].name) or "default"
        traits = list(_differences(family.fields, plain.setdefault(wish, family.fields)))
        suffixes = [*traits, *map("-".join, combinations(traits[:8], 2))]
        # A number would be taken for a GPU count.
        suffixes += ascii_lowercase[1:]
        named[names.claim(wish, *(f"{wish}-{suffix}" for suffix in suffixes))] = family
    return named


def _differences(fields: Mapping[str, Any], other: Mapping[str, Any]) -> Iterator[str]:
    own, others = _traits(fields), _traits(other)
    yield from (name for name, _ in own - others if name)
    yield from (f"no-{name}" for name, _ in others - own if name)


def _traits(fields: Mapping[str, Any]) -> Counter[tuple[str, str]]:
    """A few words for each value: its key, or the value itself where the key says little."""
    traits: Counter[tuple[str, str]] = Counter()
    for path, value in leaves(fields):
        key, text = path[-1] if path else "", as_text(value)
        if "${{" not in text:
            is_telling = text[:1].isalpha() and len(text) > 4 and not isinstance(value, bool)
            words = text if is_telling or isinstance(key, int) else key
            traits["-".join(slug(words).split("-")[:3]), text] += 1
    return traits
