"""Translate vLLM-Omni's private keys into Buildkite's and the catalogue's."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pipegen.buildkite.steps import Step
from pipegen.data import listed
from pipegen.dialects.keys import (
    AUTOMATIC_SHARD,
    BLOCKING,
    GRADE,
    MIRROR,
    POOL,
    PRODUCTION_FLEET,
    SOURCES,
    SUITE_IMAGE_KEY,
    WORKING_DIR,
    is_path,
)
from pipegen.dialects.tables import FALLBACK_SET, as_path
from pipegen.findings import Finding, Severity, suggest
from pipegen.importer.machines import MACHINE_FIELDS, describe_machine
from pipegen.importer.model import Machine
from pipegen.importer.spelling import respell
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

_COUNTED_NAME = re.compile(r"(.+?)[_-](\d{1,3})")
_MARKER_EXPRESSION = re.compile(r"""pytest\b.*?\s-m[\s=]+("[^"]*"|'[^']*'|\S+)""", re.DOTALL)
_CARD_MARKER = re.compile(r"\bcards_\d")
_CHIP_MARKER = re.compile(r"\b(H100|L4|B200)\b")


class Translation(NamedTuple):
    fields: dict[str, Any]
    extras: dict[str, Any]
    """Job fields that are no part of the step."""
    machine: Machine | None = None


@dataclass
class Dialect:
    findings: list[Finding]
    presets: Mapping[str, Machine]
    registry: Mapping[str, Sequence[str]]
    is_suite: bool
    has_default_agents: bool
    used_sets: dict[str, Sequence[str]] = field(default_factory=dict)

    def translate(self, step: Step, location: Location) -> Translation | None:
        """None for a step that the dialect's own uploader leaves out."""
        fields = dict(step.fields)
        extras = self._sources(step, fields.pop(SOURCES, None), location)
        if fields.pop(AUTOMATIC_SHARD, None):
            message = "automatic_shard is not carried over; the job runs whole, or set parallelism"
            self._report(location.at(AUTOMATIC_SHARD), message, "warning")
        if step.kind != "command":
            return Translation(fields, extras)
        if self.is_suite and "agents" not in fields:
            return self._suite_job(fields, extras, location)
        if MIRROR in fields:
            return self._preset_job(fields, extras, location)
        self._check_markers(step, location)
        return Translation(fields, extras)

    def note_gaps(self, location: Location, uses_presets: bool) -> None:
        if self.is_suite:
            message = (
                "a suite does not hold what its template adds, such as the image build and the"
                " label prefix; add them, and name your script in the hardware's wrapper.command."
                " Like that script, the jobs keep only the status of their last command"
            )
            self._report(location, message, "warning")
        if uses_presets:
            message = "commands that your uploader prepends are not carried over; use `before`"
            self._report(location, message, "warning")
        if self.used_sets and FALLBACK_SET in self.registry:
            message = f"{FALLBACK_SET} is not carried over; list its paths in changes.run_all"
            self._report(location, message, "warning")

    def _suite_job(
        self, fields: dict[str, Any], extras: dict[str, Any], location: Location
    ) -> Translation | None:
        if PRODUCTION_FLEET not in listed(fields.pop(MIRROR, None)):
            message = f"left out, as the suite's template does: {MIRROR} lacks {PRODUCTION_FLEET}"
            self._report(location.at(MIRROR), message, "warning")
            return None
        if not (pool := as_text(fields.pop(POOL, None))):
            self._report(location, "this job has no agent_pool, so it has no queue")
        grade = as_text(fields.pop(GRADE, None))
        if grade != BLOCKING and grade.strip().lower() == BLOCKING.lower():
            message = f'only "{BLOCKING}" blocks, so this job keeps failing softly'
            self._report(location.at(GRADE), message, "warning")
        if folder := fields.pop(WORKING_DIR, None):
            extras["working_dir"] = as_text(folder)
        machine = named_machine(pool, {"agents": {"queue": f"amd_{pool}"}})
        fields.setdefault("depends_on", SUITE_IMAGE_KEY)
        fields |= {**machine.fields, "soft_fail": grade != BLOCKING}
        return Translation(fields, extras, machine)

    def _preset_job(
        self, fields: dict[str, Any], extras: dict[str, Any], location: Location
    ) -> Translation:
        name = as_text(fields.pop(MIRROR))
        if name not in self.presets:
            hint = suggest(name, self.presets) if self.presets else "; pass --presets FILE"
            self._report(location.at(MIRROR), f'unknown preset "{name}"{hint}')
            return Translation(fields, extras)
        for given in fields.keys() & MACHINE_FIELDS:
            self._report(location.at(given), f"a step cannot have both {MIRROR} and {given}")
        machine = self.presets[name]
        inherited = {key: value for key, value in machine.fields.items() if key not in fields}
        return Translation(fields | inherited, extras, machine)

    def _check_markers(self, step: Step, location: Location) -> None:
        """Such a job would land on the default queue, which has no GPU."""
        if step.fields.get("agents") or self.has_default_agents:
            return
        script = "\n".join(map(as_text, listed(step.get("commands"))))
        markers = " ".join(_MARKER_EXPRESSION.findall(script))
        if _CARD_MARKER.search(markers) or (self.presets and _CHIP_MARKER.search(markers)):
            message = (
                f'"{step.title}" has its hardware inferred from the pytest markers {markers},'
                f" which cannot be carried over; give it {MIRROR}: PRESET"
            )
            self._report(location, message)

    def _sources(self, step: Step, given: Any, location: Location) -> dict[str, Any]:
        inherited = step.group.fields.get(SOURCES) if step.group else None
        if given and inherited:
            message = "the job's own paths select it; those of its group no longer narrow them"
            self._report(location.at(SOURCES), message, "warning")
        entries = [as_text(entry) for entry in listed(given or inherited)]
        # A name that was taken for a path would never match, and its job would never run.
        if given and not any(map(is_path, entries)):
            for name in entries:
                if name not in self.registry and (self.registry or "_" in name):
                    hint = suggest(name, self.registry) or "; pass --path-sets FILE"
                    message = f'unknown path set "{name}"{hint} (write {name}/ for a folder)'
                    self._report(location.at(SOURCES), message)
        if not entries or step.kind == "group":
            return {}
        self._use(entries)
        return {"sources": [e if e in self.registry else as_path(e) for e in entries]}

    def _use(self, entries: Sequence[str]) -> None:
        for name in entries:
            if name in self.registry and name not in self.used_sets:
                self.used_sets[name] = self.registry[name]
                self._use(self.registry[name])

    def _report(self, location: Location, message: str, severity: Severity = "error") -> None:
        self.findings.append(location.finding("import-dialect", message, severity))


def named_machine(name: str, given: Mapping[str, Any]) -> Machine:
    fields = respell(None, given)
    if counted := _COUNTED_NAME.fullmatch(name):
        return Machine(fields, int(counted[2]), counted[1])
    return describe_machine(fields)._replace(name=name)
