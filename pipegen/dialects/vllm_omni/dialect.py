"""The keys that vLLM-Omni's uploader and its AMD template replace before the upload.

A file whose jobs have `agent_pool` is a suite: the input of the AMD template, and not a pipeline.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pipegen.buildkite.spelling import respell
from pipegen.buildkite.steps import Step, walk
from pipegen.data import KeyPath, listed, without
from pipegen.dialects.model import (
    Dialect,
    NamedMachine,
    RunnerScript,
    StepFacts,
    ToDo,
    Translation,
    UploadScript,
    as_path,
    is_path,
)
from pipegen.dialects.vllm_omni.marks import HardwareMarks
from pipegen.dialects.vllm_omni.tables import (
    FALLBACK_SET,
    PRESETS_FILE,
    read_path_sets,
    read_presets,
)
from pipegen.findings import Finding, Problem, Severity, suggest
from pipegen.text.source import Source, read_bytes
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

SOURCES = "source_file_dependencies"
MIRROR = "mirror_hardwares"  # a preset's name; in a suite, the fleets on which the job runs
AUTOMATIC_SHARD = "automatic_shard"
POOL = "agent_pool"
GRADE = "grade"
WORKING_DIR = "working_dir"

UPLOADER = UploadScript(
    "upload_pipeline.py",
    plain_options=["--upload"],
    run_all_option="--all",
    advice={"--all": "the level's `run_all_when`", "--e2e": "the level's `parts`"},
)

_MACHINE_FIELDS = ("agents", "image", "plugins")
_SHARD_SHARE = 0.8  # of the job's timeout
_BLOCKING = "Blocking"  # the only grade that can fail a build
_PRODUCTION_FLEET = "amdproduction"
_SUITE_IMAGE_KEY = "amd-build"
# The suite's runner forwards no variables.
_SUITE_RUNNER = {"runner": "script", "wrapper": {"errexit": False, "export_env": True}}
_SUITE_COMMENT = (
    "The suite's template adds no `set -e`, so its runner script decides what a failure does.\n"
    "Name that script in `wrapper.command`."
)
_COMMAND_VARIABLES = ("TEST_COMMAND", "TEST_COMMANDS")
_BOOTSTRAP_STEPS_FILE = "bootstrap-upload-steps.yml"  # the uploader adds an `if` to its steps

_RUNNER_IN_TEMPLATE = re.compile(
    rb"command: bash ([\w./-]+\.sh)\s.*?\b(TEST_COMMANDS?):", re.DOTALL
)
_CONDITION_PLACEHOLDER = re.compile(r"__[A-Z_]+_IF__")
_ESCAPED_DOLLAR = re.compile(r"[$\\]\$")
_NAME_AND_COUNT = re.compile(r"(.+?)[_-](\d{1,3})")


class VllmOmni(Dialect):
    def __init__(self, document: Any, location: Location, tables: Mapping[str, Source]) -> None:
        super().__init__(document, location)
        self.is_partial = any(POOL in step.fields for step in walk(document))
        self.outside_keys = [_SUITE_IMAGE_KEY] if self.is_partial else []
        presets = read_presets(tables["presets"]) if "presets" in tables else {}
        self._presets = {name: _machine(name, fields) for name, fields in presets.items()}
        self._path_sets = read_path_sets(tables["path sets"]) if "path sets" in tables else {}
        self._uses_presets = False

    def facts(self, step: Step) -> StepFacts:
        keys = [SOURCES, MIRROR, AUTOMATIC_SHARD]
        entries = enumerate(listed(step.fields.get(SOURCES)))
        sources: dict[KeyPath, str] = {
            (SOURCES, index): as_path(entry)
            for index, entry in entries
            if isinstance(entry, str) and is_path(entry)
        }
        if POOL in step.fields:
            keys += [POOL, GRADE, WORKING_DIR]
            return StepFacts(
                keys,
                sources=sources,
                working_dir=as_text(step.fields.get(WORKING_DIR)),
                stops_on_failure=False,
                runner=self._suite_runner,
            )
        # In the output of the AMD template, the commands are in a variable.
        env = _env_of(step.fields)
        carried = [as_text(env[name]) for name in _COMMAND_VARIABLES if name in env]
        return StepFacts(keys, sources=sources, commands=carried or None)

    def mistakes(self) -> Iterator[Problem]:
        for step in walk(self.document):
            if step.kind != "command" or POOL not in step.fields:
                continue
            if not step.fields.get(MIRROR):
                message = f'"{step.title}" has no {MIRROR}, so it never runs'
                yield Problem(step.path, "amd-suite", message, "warning")
            elif as_text(step.fields.get(GRADE)) not in (_BLOCKING, f"Non{_BLOCKING}"):
                message = f'"{step.title}" cannot fail the build, since its grade is not Blocking'
                yield Problem((*step.path, GRADE), "amd-suite", message, "warning")

    def translate(
        self, step: Step, platform: str, level: str, findings: list[Finding]
    ) -> Translation | None:
        report = _Report(self.location.at(*step.path), findings)
        own = self._sources(step, report)
        if step.fields.get(AUTOMATIC_SHARD):
            own |= _shard(step, report)
        plain = Translation(without(step.fields, SOURCES, AUTOMATIC_SHARD), own)
        if step.kind != "command":
            return plain
        if self.is_partial and "agents" not in step.fields:
            return self._suite_job(step, plain, report)
        if MIRROR in step.fields:
            for name in step.fields.keys() & _MACHINE_FIELDS:
                report(f"a step cannot have both {MIRROR} and {name}", name)
            return self._on_preset(as_text(plain.fields.pop(MIRROR)), plain, report)
        has_default_agents = isinstance(self.document, dict) and self.document.get("agents")
        if has_default_agents or any(map(step.fields.get, _MACHINE_FIELDS)):
            return plain
        return self._on_marked_preset(step, plain, report)

    def settings(self, platform: str, level: str) -> dict[str, dict[str, Any]]:
        entries = [entry for step in walk(self.document) for entry in _entries(step)]
        run_all = self._path_sets.get(FALLBACK_SET, []) if entries else []
        used: dict[str, list[str]] = {}

        def use(names: Sequence[str]) -> None:
            for name in names:
                if name in self._path_sets and name not in used:
                    used[name] = self._path_sets[name]
                    use(used[name])

        use([*entries, *run_all])
        return {"": {"changes": {"run_all": run_all}, "paths": used}}

    def to_do(self, platform: str) -> Iterator[ToDo]:
        if self.is_partial:
            text = "name the suite's script in the hardware's wrapper.command"
            if runner := self._suite_runner:
                text += (
                    f" (the template has `{runner.command}`, and the variable {runner.variable})"
                )
            yield ToDo(platform, text)
            yield ToDo(platform, f"copy {_SUITE_IMAGE_KEY} from the suite's template to `setup`")
            yield ToDo(platform, "put what else the template adds, such as a `cd`, in `defaults`")
            yield ToDo(platform, "compare the render with the template's: `pipegen diff OLD NEW`")
        if self._uses_presets:
            yield ToDo(platform, "if the uploader adds commands to each job, put them in `before`")
        if any(path.endswith(PRESETS_FILE) for path in self._path_sets.get(FALLBACK_SET, ())):
            yield ToDo("", f"when you delete {PRESETS_FILE}, take it out of changes.run_all")

    def machines(self) -> Sequence[NamedMachine]:
        return list(self._presets.values())

    def computes_condition(self, step: Step) -> bool:
        if (condition := step.fields.get("if")) is None:
            return self.location.source.name.endswith(_BOOTSTRAP_STEPS_FILE)
        return bool(_CONDITION_PLACEHOLDER.fullmatch(as_text(condition)))

    @cached_property
    def _suite_runner(self) -> RunnerScript | None:
        """The runner that the template beside the suite names, if it names just one."""
        path = Path(self.location.source.name)
        templates = filter(Path.is_file, path.parent.glob("*.j2")) if path.is_file() else ()
        found = {own for file in templates for own in _RUNNER_IN_TEMPLATE.findall(read_bytes(file))}
        return RunnerScript(*map(bytes.decode, found.pop())) if len(found) == 1 else None

    def _sources(self, step: Step, report: _Report) -> dict[str, Any]:
        own, of_group = _entries(step), _entries(step.group) if step.group else []
        if own and of_group:
            message = "the job's own paths select it; those of its group no longer narrow them"
            report(message, SOURCES, "warning")
        # An unknown name, taken for a path, would never match, and its job would never run.
        for name in () if any(map(is_path, own)) else own:
            if name not in self._path_sets and (self._path_sets or "_" in name):
                hint = suggest(name, self._path_sets) or "; pass --path-sets FILE"
                report(f'unknown path set "{name}"{hint} (write {name}/ for a folder)', SOURCES)
        if not (entries := own or of_group) or step.kind == "group":
            return {}
        return {"sources": [e if e in self._path_sets else as_path(e) for e in entries]}

    def _suite_job(self, step: Step, plain: Translation, report: _Report) -> Translation | None:
        if _PRODUCTION_FLEET not in listed(step.fields.get(MIRROR)):
            message = f"left out, as the suite's template does: {MIRROR} lacks {_PRODUCTION_FLEET}"
            report(message, MIRROR, "warning")
            return None
        if not (pool := as_text(step.fields.get(POOL))):
            report(f"this job has no {POOL}, so it has no queue")
        grade = as_text(step.fields.get(GRADE))
        if grade != _BLOCKING and grade.strip().lower() == _BLOCKING.lower():
            report(f'only "{_BLOCKING}" blocks, so this job keeps failing softly', GRADE, "warning")
        if folder := step.fields.get(WORKING_DIR):
            plain.catalogue_fields["working_dir"] = as_text(folder)
        machine = _machine(pool, {"agents": {"queue": f"amd_{pool}"}})
        fields = without(plain.fields, MIRROR, POOL, GRADE, WORKING_DIR)
        # The template exports `env` in double quotes, so the shell expands a `$$X` in a value.
        env = {**_env_of(self.document), **_env_of(step.fields)}
        exports = (f'export {name}="{as_text(value)}"' for name, value in env.items())
        if expanding := list(filter(_ESCAPED_DOLLAR.search, exports)):
            fields[step.spelling("commands")] = [*expanding, *listed(step.get("commands"))]
        fields.setdefault("depends_on", _SUITE_IMAGE_KEY)
        fields |= {**machine.fields, "soft_fail": grade != _BLOCKING}
        machine = machine._replace(catalogue_fields=_SUITE_RUNNER, comment=_SUITE_COMMENT)
        return plain._replace(fields=fields, machine=machine)

    def _on_marked_preset(
        self, step: Step, plain: Translation, report: _Report
    ) -> Translation | None:
        """A step that names no machine gets the one that its pytest marks ask for."""
        marks = HardwareMarks.of(step.script)
        if not marks.has_count and not (marks.chips and self._presets):
            return plain
        if self._presets and not marks.default_chip:
            reason = f"its pytest marks name no default chip; give it {MIRROR}"
            report(f'"{step.title}" is left out, as the uploader does: {reason}', "", "warning")
            return None
        if not marks.has_count:
            advice = f"add one, or give it {MIRROR}"
            report(f'"{step.title}" has a chip but no cards_N in its pytest marks; {advice}')
            return plain
        others = (self._presets.get(marks.preset(c, self._presets)) for c in marks.other_chips)
        if movable_to := [machine.name for machine in others if machine]:
            plain.catalogue_fields["movable_to"] = movable_to
        name = marks.preset(marks.default_chip or "CHIP", self._presets)
        return self._on_preset(name, plain, report)

    def _on_preset(self, name: str, plain: Translation, report: _Report) -> Translation:
        if not (machine := self._presets.get(name)):
            hint = suggest(name, self._presets) if self._presets else "; pass --presets FILE"
            report(f'unknown preset "{name}"{hint}', MIRROR)
            return plain
        self._uses_presets = True
        fields = plain.fields | without(machine.fields, *plain.fields)
        return plain._replace(fields=fields, machine=machine)


class _Report:
    """Adds a finding about a step, or about one of its fields."""

    def __init__(self, step: Location, findings: list[Finding]) -> None:
        self._step, self._findings = step, findings

    def __call__(self, message: str, field: str = "", severity: Severity = "error") -> None:
        self._findings.append(self._step.at(field).finding("import-dialect", message, severity))


def _shard(step: Step, report: _Report) -> dict[str, Any]:
    timeout = as_text(step.fields.get("timeout_in_minutes"))
    if not timeout.isdecimal():
        problem = "the job has no timeout to size the shards by"
    elif step.fields.get("parallelism") or step.fields.get("matrix"):
        problem = "the job is split already"
    else:
        return {"shard": {"minutes": max(1, int(int(timeout[:9]) * _SHARD_SHARE))}}
    report(f"the job runs whole, without `shard`: {problem}", AUTOMATIC_SHARD, "warning")
    return {}


def _machine(name: str, fields: Mapping[str, Any]) -> NamedMachine:
    """A preset or an agent pool. Its name may end in its GPU count, as `l4_2` does."""
    if found := _NAME_AND_COUNT.fullmatch(name):
        return NamedMachine(found[1], int(found[2]), respell(None, fields))
    return NamedMachine(name, None, respell(None, fields))


def _entries(step: Step) -> list[str]:
    return [as_text(entry) for entry in listed(step.fields.get(SOURCES) or None)]


def _env_of(holder: Any) -> Mapping[str, Any]:
    env = holder.get("env") if isinstance(holder, Mapping) else None
    return env if isinstance(env, dict) else {}
