"""Translate vLLM-Omni's private keys into Buildkite's and the catalogue's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.spelling import respell
from pipegen.buildkite.steps import Step
from pipegen.data import listed
from pipegen.dialects import keys
from pipegen.dialects.markers import HardwareMarks
from pipegen.dialects.tables import as_path
from pipegen.findings import Finding, Severity, suggest
from pipegen.importer.model import ImportedMachine
from pipegen.importer.names import slug
from pipegen.importer.read.machines import MACHINE_FIELDS, describe_machine
from pipegen.render.harness.splitting import split_problem
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

_ESCAPED = re.compile(r"[$\\]\$")
_COUNTED_NAME = re.compile(r"(.+?)[_-](\d{1,3})")


class Translation(NamedTuple):
    fields: dict[str, Any]
    extras: dict[str, Any]
    """Job fields that are no part of the step."""
    machine: ImportedMachine | None = None


@dataclass
class Dialect:
    findings: list[Finding]
    presets: Mapping[str, ImportedMachine]
    path_sets: Mapping[str, Sequence[str]]
    used_sets: dict[str, Sequence[str]] = field(default_factory=dict)

    def translate(
        self, step: Step, location: Location, in_suite: bool, top_level: Mapping[str, Any]
    ) -> Translation | None:
        """None for a step that the dialect's own uploader leaves out."""
        fields = dict(step.fields)
        extras = self._sources(step, fields.pop(keys.SOURCES, None), location)
        if fields.pop(keys.AUTOMATIC_SHARD, None):
            extras |= self._shard(step, location.at(keys.AUTOMATIC_SHARD))
        if step.kind != "command":
            return Translation(fields, extras)
        if in_suite and "agents" not in fields:
            fields |= _with_run_time_exports(step, top_level)
            return self._suite_job(fields, extras, location)
        if keys.MIRROR in fields:
            for given in fields.keys() & MACHINE_FIELDS:
                self._report(
                    location.at(given), f"a step cannot have both {keys.MIRROR} and {given}"
                )
            name = as_text(fields.pop(keys.MIRROR))
            return self._on_preset(name, fields, extras, location.at(keys.MIRROR))
        if top_level.get("agents") or any(map(fields.get, MACHINE_FIELDS)):
            return Translation(fields, extras)
        return self._marked_job(step, fields, extras, location)

    def use(self, entries: Sequence[str]) -> None:
        """Note the path sets that these entries name, and those that the sets name."""
        for name in entries:
            if name in self.path_sets and name not in self.used_sets:
                self.used_sets[name] = self.path_sets[name]
                self.use(self.path_sets[name])

    def _suite_job(
        self, fields: dict[str, Any], extras: dict[str, Any], location: Location
    ) -> Translation | None:
        if keys.PRODUCTION_FLEET not in listed(fields.pop(keys.MIRROR, None)):
            reason = f"{keys.MIRROR} lacks {keys.PRODUCTION_FLEET}"
            message = f"left out, as the suite's template does: {reason}"
            self._report(location.at(keys.MIRROR), message, "warning")
            return None
        if not (pool := as_text(fields.pop(keys.POOL, None))):
            self._report(location, f"this job has no {keys.POOL}, so it has no queue")
        grade = as_text(fields.pop(keys.GRADE, None))
        if grade != keys.BLOCKING and grade.strip().lower() == keys.BLOCKING.lower():
            message = f'only "{keys.BLOCKING}" blocks, so this job keeps failing softly'
            self._report(location.at(keys.GRADE), message, "warning")
        if folder := fields.pop(keys.WORKING_DIR, None):
            extras["working_dir"] = as_text(folder)
        machine = named_machine(pool, {"agents": {"queue": f"amd_{pool}"}})
        fields.setdefault("depends_on", keys.SUITE_IMAGE_KEY)
        fields |= {**machine.fields, "soft_fail": grade != keys.BLOCKING}
        return Translation(fields, extras, machine)

    def _marked_job(
        self, step: Step, fields: dict[str, Any], extras: dict[str, Any], location: Location
    ) -> Translation | None:
        """A step that names no machine gets the one that its pytest marks ask for."""
        marks = HardwareMarks.of("\n".join(_commands(step)))
        if not marks.has_cards and not (marks.chips and self.presets):
            return Translation(fields, extras)
        if self.presets and not marks.default_chip:
            message = f'"{step.title}" is left out, as the uploader does: its pytest marks name'
            self._report(location, f"{message} no default chip; give it {keys.MIRROR}", "warning")
            return None
        if not marks.has_cards:
            message = f'"{step.title}" has a chip but no cards_N in its pytest marks'
            self._report(location, f"{message}; add one, or give it {keys.MIRROR}")
            return Translation(fields, extras)
        name = marks.preset(marks.default_chip or "CHIP", self.presets)
        others = (self.presets.get(marks.preset(chip, self.presets)) for chip in marks.other_chips)
        if movable_to := [slug(machine.name) for machine in others if machine]:
            extras["movable_to"] = movable_to
        return self._on_preset(name, fields, extras, location)

    def _on_preset(
        self, name: str, fields: dict[str, Any], extras: dict[str, Any], location: Location
    ) -> Translation:
        if name not in self.presets:
            hint = suggest(name, self.presets) if self.presets else "; pass --presets FILE"
            self._report(location, f'unknown preset "{name}"{hint}')
            return Translation(fields, extras)
        machine = self.presets[name]
        inherited = {key: value for key, value in machine.fields.items() if key not in fields}
        return Translation(fields | inherited, extras, machine)

    def _shard(self, step: Step, location: Location) -> dict[str, Any]:
        timeout = as_text(step.fields.get("timeout_in_minutes"))
        if not timeout.isdecimal():
            problem: str | None = "the job has no timeout to size the shards by"
        elif step.fields.get("parallelism") or step.fields.get("matrix"):
            problem = "the job is split already"
        else:
            problem = split_problem(list(map(preview, _commands(step))))
        if not problem:
            return {"shard": {"minutes": max(1, int(int(timeout[:9]) * keys.SHARD_SHARE))}}
        self._report(location, f"the job runs whole, without `shard`: {problem}", "warning")
        return {}

    def _sources(self, step: Step, given: Any, location: Location) -> dict[str, Any]:
        inherited = step.group.fields.get(keys.SOURCES) if step.group else None
        if given and inherited:
            message = "the job's own paths select it; those of its group no longer narrow them"
            self._report(location.at(keys.SOURCES), message, "warning")
        entries = [as_text(entry) for entry in listed(given or inherited)]
        # A name that was taken for a path would never match, and its job would never run.
        if given and not any(map(keys.is_path, entries)):
            for name in entries:
                if name not in self.path_sets and (self.path_sets or "_" in name):
                    hint = suggest(name, self.path_sets) or "; pass --path-sets FILE"
                    message = f'unknown path set "{name}"{hint} (write {name}/ for a folder)'
                    self._report(location.at(keys.SOURCES), message)
        if not entries or step.kind == "group":
            return {}
        self.use(entries)
        return {"sources": [e if e in self.path_sets else as_path(e) for e in entries]}

    def _report(self, location: Location, message: str, severity: Severity = "error") -> None:
        self.findings.append(location.finding("import-dialect", message, severity))


def named_machine(name: str, given: Mapping[str, Any]) -> ImportedMachine:
    """A preset or an agent pool. Its name, such as `l4_2`, may end in its GPU count."""
    fields = respell(None, given)
    if counted := _COUNTED_NAME.fullmatch(name):
        return ImportedMachine(fields, int(counted[2]), counted[1])
    return describe_machine(fields)._replace(name=name)


def _with_run_time_exports(step: Step, top_level: Mapping[str, Any]) -> dict[str, Any]:
    """A suite's template exports `env` in double quotes, so the shell expands a `$$X` in it."""
    own = step.fields.get("env")
    env = {**top_level.get("env", {}), **(own if isinstance(own, dict) else {})}
    lines = [
        f'export {name}="{as_text(v)}"' for name, v in env.items() if _ESCAPED.search(as_text(v))
    ]
    return {step.spelling("commands"): [*lines, *listed(step.get("commands"))]} if lines else {}


def _commands(step: Step) -> list[str]:
    return [as_text(line) for line in listed(step.get("commands"))]
