"""The keys that vLLM-Omni's own uploaders read, which Buildkite does not know."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pipegen.buildkite.steps import Step
from pipegen.data import listed
from pipegen.findings import Finding, PipegenError, Severity, suggest
from pipegen.importer.machines import MACHINE_FIELDS, describe_machine
from pipegen.importer.model import Machine
from pipegen.importer.spelling import respell
from pipegen.source import Source
from pipegen.yaml.location import Location
from pipegen.yaml.reader import read_documents
from pipegen.yaml.scalars import as_text

PRESETS_FILE = "ci_mirror_hardwares.yml"
PATH_SETS_FILE = "ci_source_file_dependencies.yml"

_MIRROR = "mirror_hardwares"
_SOURCES = "source_file_dependencies"
_FALLBACK_SET = "source_filter_fallback"
_AMD_MIRROR = "amdproduction"
_AMD_IMAGE_STEP = "amd-build"
_BLOCKING = "Blocking"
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
        extras = self._sources(step, fields.pop(_SOURCES, None), location)
        if fields.pop("automatic_shard", None):
            message = "automatic_shard is not carried over; the job runs whole, or set parallelism"
            self._report(location.at("automatic_shard"), message, "warning")
        if step.kind != "command":
            return Translation(fields, extras)
        if self.is_suite and "agents" not in fields:
            return self._suite_job(fields, extras, location)
        if _MIRROR in fields:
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
        if self.used_sets and _FALLBACK_SET in self.registry:
            message = f"{_FALLBACK_SET} is not carried over; list its paths in changes.run_all"
            self._report(location, message, "warning")

    def _suite_job(
        self, fields: dict[str, Any], extras: dict[str, Any], location: Location
    ) -> Translation | None:
        if _AMD_MIRROR not in listed(fields.pop(_MIRROR, None)):
            message = f"left out, as the suite's template does: {_MIRROR} lacks {_AMD_MIRROR}"
            self._report(location.at(_MIRROR), message, "warning")
            return None
        if not (pool := as_text(fields.pop("agent_pool", None))):
            self._report(location, "this job has no agent_pool, so it has no queue")
        grade = as_text(fields.pop("grade", None))
        if grade != _BLOCKING and grade.strip().lower() == _BLOCKING.lower():
            message = f'only "{_BLOCKING}" blocks, so this job keeps failing softly'
            self._report(location.at("grade"), message, "warning")
        if folder := fields.pop("working_dir", None):
            extras["working_dir"] = as_text(folder)
        machine = _named_machine(pool, {"agents": {"queue": f"amd_{pool}"}})
        fields.setdefault("depends_on", _AMD_IMAGE_STEP)
        fields |= {**machine.fields, "soft_fail": grade != _BLOCKING}
        return Translation(fields, extras, machine)

    def _preset_job(
        self, fields: dict[str, Any], extras: dict[str, Any], location: Location
    ) -> Translation:
        name = as_text(fields.pop(_MIRROR))
        if name not in self.presets:
            hint = suggest(name, self.presets) if self.presets else "; pass --presets FILE"
            self._report(location.at(_MIRROR), f'unknown preset "{name}"{hint}')
            return Translation(fields, extras)
        for given in fields.keys() & MACHINE_FIELDS:
            self._report(location.at(given), f"a step cannot have both {_MIRROR} and {given}")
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
                f" which cannot be carried over; give it {_MIRROR}: PRESET"
            )
            self._report(location, message)

    def _sources(self, step: Step, given: Any, location: Location) -> dict[str, Any]:
        inherited = step.group.fields.get(_SOURCES) if step.group else None
        if given and inherited:
            message = "the job's own paths select it; those of its group no longer narrow them"
            self._report(location.at(_SOURCES), message, "warning")
        entries = [as_text(entry) for entry in listed(given or inherited)]
        # A name that was taken for a path would never match, and its job would never run.
        if given and not any("/" in entry or "." in entry for entry in entries):
            for name in entries:
                if name not in self.registry and (self.registry or "_" in name):
                    hint = suggest(name, self.registry) or "; pass --path-sets FILE"
                    message = f'unknown path set "{name}"{hint} (write {name}/ for a folder)'
                    self._report(location.at(_SOURCES), message)
        if not entries or step.kind == "group":
            return {}
        self._use(entries)
        return {"sources": [e if e in self.registry else _path(e) for e in entries]}

    def _use(self, entries: Sequence[str]) -> None:
        for name in entries:
            if name in self.registry and name not in self.used_sets:
                self.used_sets[name] = self.registry[name]
                self._use(self.registry[name])

    def _report(self, location: Location, message: str, severity: Severity = "error") -> None:
        self.findings.append(location.finding("import-dialect", message, severity))


def read_presets(source: Source) -> dict[str, Machine]:
    _, presets = _table(source, _MIRROR, dict, "presets")
    return {name: _named_machine(name, respell(None, fields)) for name, fields in presets.items()}


def read_registry(source: Source) -> dict[str, list[str]]:
    """The path sets. A list that is shared through an anchor becomes a set of its own."""
    document, sets = _table(source, _SOURCES, list, "lists of paths")
    holders = {
        name.removeprefix("x-"): paths
        for name, paths in document.items()
        if name.startswith("x-") and isinstance(paths, list) and name[2:] not in sets
    }
    # The reader gives an alias the very object of its anchor.
    names = {id(paths): name for name, paths in holders.items()}

    def entries(item: Any) -> list[str]:
        if not isinstance(item, list):
            return [_path(as_text(item))]
        return [names[id(item)]] if id(item) in names else flattened(item)

    def flattened(paths: list[Any]) -> list[str]:
        return [entry for item in paths for entry in entries(item)]

    return {name: flattened(paths) for name, paths in (holders | sets).items()}


def _table(source: Source, key: str, kind: type, what: str) -> tuple[Any, dict[str, Any]]:
    """A file's document, and its entries: those under `key`, or else those at the top."""
    document = next(iter(read_documents(source)), None)
    table = document.get(key, document) if isinstance(document, dict) else None
    entries = table.items() if isinstance(table, dict) else ()
    found = {k: v for k, v in entries if isinstance(v, kind) and not k.startswith("x-")}
    if not found:
        raise PipegenError([Location(source).finding("import-dialect", f"expected named {what}")])
    return document, found


def _named_machine(name: str, fields: Mapping[str, Any]) -> Machine:
    if counted := _COUNTED_NAME.fullmatch(name):
        return Machine(fields, int(counted[2]), counted[1])
    return describe_machine(fields)._replace(name=name)


def _path(entry: str) -> str:
    """A bare word would be read as the name of a set, and a leading `!` as an exclusion."""
    is_clear = ("/" in entry or "." in entry) and not entry.startswith("!")
    return entry if is_clear else f"./{entry}"
