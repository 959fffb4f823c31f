"""A job file of vLLM, read as the `pipeline_generator` of its ci-infra repository reads it.

A file is one group. Its steps name a device, and only the generator knows the device's queue,
image and plugins. A step with `mirror.amd` runs on AMD as well.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pipegen.buildkite.steps import Step, walk
from pipegen.data import KeyPath, listed, without
from pipegen.dialects.model import Dialect, NamedMachine, StepFacts, ToDo, Translation, as_path
from pipegen.dialects.vllm.config import GeneratorConfig
from pipegen.dialects.vllm.steps import (
    AMD_POOL,
    BUILDKITE_KEYS,
    MIRROR_BUILDKITE_KEYS,
    MIRROR_KEYS,
    SOURCES,
    WORKSPACE,
    as_generated,
    mirror_of,
    step_mistakes,
)
from pipegen.findings import Finding, Problem
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

_AMD, _USUAL_PLATFORM = "amd", "cuda"
_READY, _NIGHTLY = "ready", "nightly"
_MIRROR_PATH = ("mirror", _AMD)
_TYPICAL_KEYS = {SOURCES, "device", "num_devices", "working_dir", "optional", "no_plugin", "mirror"}

_IGNORED_AT_TOP_LEVEL = ("env", "agents", "notify", "image", "priority")

# These facts are in the generator's code, and in no file of the project.
_OWN_REPOSITORY = "vllm-project/vllm"
_DOCS = ["docs/", "**/*.md", "mkdocs.yaml"]
_IMAGE_KEY, _AMD_IMAGE_KEY = "image-build", "image-build-amd"
_ALWAYS_RUN = re.compile(rf"{_IMAGE_KEY}.*|ensure-ci-base-amd|refresh-rocm-base-amd")
_RUNS_EVERY_MIRROR = "docker/Dockerfile.rocm_base"
_AMD_MINUTES = 180  # both the default and the limit
_NO_GPU = re.compile(r"cpu|^zen")
_FILLED_IN = re.compile(r"\$(REGISTRY|REPO|BRANCH|CACHE_FROM|CACHE_TO|IMAGE_TAG\w*)\b")
_PLACEHOLDER_COMMENT = "To do: the queue, image and runner that the generator gives this device."


class Vllm(Dialect):
    is_partial = True
    is_ordered = False
    top_level_keys = ("group", "depends_on", *_IGNORED_AT_TOP_LEVEL)
    mounts = (WORKSPACE,)

    @staticmethod
    def recognizes(document: Mapping[str, Any]) -> bool:
        """For a file that no configuration lists."""
        keys = {key for step in walk(document) for key in step.fields}
        has_sign = "depends_on" in document or not keys.isdisjoint(_TYPICAL_KEYS)
        return isinstance(document.get("group"), str) and has_sign

    def __init__(self, document: Any, location: Location, config: GeneratorConfig | None) -> None:
        super().__init__(document, location)
        self._config = config
        self._steps = [step for step in walk(document) if not step.group]
        self._config_warnings: list[Finding] = []
        self._run_all = config.run_all(self._config_warnings) if config else []
        self.platform = config.suffix if config else ""

    def facts(self, step: Step) -> StepFacts:
        sources: dict[KeyPath, str] = {}
        for path, fields in (((), step.fields), (_MIRROR_PATH, mirror_of(step.fields))):
            for index, entry in enumerate(listed(fields.get(SOURCES))):
                sources[(*path, SOURCES, index)] = _source(entry)
        copies = []
        if mirror_of(step.fields).get("commands"):  # a mirror without them has nothing new to check
            fields = without(self._fields_on(_AMD, step), SOURCES, "key", "env", "depends_on")
            copies.append(Step((*step.path, *_MIRROR_PATH), "command", fields))
        machine = _machine(step.fields)
        added = {"agents": {"queue": f"{machine.name}-{machine.gpus}"}}
        added |= self._file_defaults(step)
        return StepFacts(
            step.fields.keys() - BUILDKITE_KEYS,
            added,
            sources,
            working_dir=self._working_dir(step.fields),
            gpus=0 if _runs_on_the_host(step.fields) else machine.gpus or 0,
            copies=copies,
        )

    def mistakes(self) -> Iterator[Problem]:
        for name in self.document.keys() & _IGNORED_AT_TOP_LEVEL:
            yield Problem((name,), "unknown-field", f'the generator ignores "{name}"', "warning")
        for step in self._steps:
            yield from step_mistakes(step)

    def targets(self, platform: str, level: str) -> list[tuple[str, str]]:
        own = _USUAL_PLATFORM if platform in ("", _AMD) else platform
        platforms = [
            name for name in (own, _AMD) if any(self._fields_on(name, step) for step in self._steps)
        ]
        levels = [level] if level else [_READY, _NIGHTLY]
        return [(name, level) for name in platforms for level in levels]

    def translate(
        self, step: Step, platform: str, level: str, findings: list[Finding]
    ) -> Translation | None:
        findings += self._config_warnings
        if not (given := self._fields_on(platform, step)):
            return None
        fields = {name: value for name, value in given.items() if name in BUILDKITE_KEYS}
        fields["commands"] = [as_generated(line, given) for line in listed(given.get("commands"))]
        fields["depends_on"] = given.get("depends_on") or []
        always_runs = _always_runs(given)
        is_optional = given.get("optional") is True and not always_runs
        own = {
            "optional": is_optional and level != _NIGHTLY,
            "sources": [] if always_runs else self._sources(given),
            "working_dir": self._working_dir(given),
            "runner": "shell" if _runs_on_the_host(given) else "",
        }
        machine = _machine(given)
        takes_tags = machine.name == "intel_gpu" or platform == _AMD
        if takes_tags and isinstance(tags := given.get("agent_tags"), dict):
            fields["agents"] = without(tags, "queue")
        holders = (((), self.document), (step.path, step.fields))
        groups = (self.location.at(*path, "group") for path, held in holders if held.get("group"))
        group = next(groups, None)
        return Translation(fields, {k: v for k, v in own.items() if v}, machine, group)

    def settings(self, platform: str, level: str) -> dict[str, dict[str, Any]]:
        shared: dict[str, Any] = {
            "changes": {"unselected": "block"},
            "tests": {"mounts": list(self.mounts)},
        }
        own: dict[str, Any] = {"changes": {"ignore": _DOCS}}
        if self._run_all:
            name = f"run_all_{self.platform}".rstrip("_")
            shared["paths"] = {name: self._run_all}
            own["changes"]["run_all"] = [name]
        if level == _NIGHTLY:
            own["levels"] = {level: {"run_all_when": "true"}}
        return {"": shared, platform: own}

    def to_do(self, platform: str) -> Iterator[ToDo]:
        yield ToDo(
            platform,
            "the generator's code adds retries, priorities, commands before each job, a pre-commit"
            " check and, on AMD, a wrapper script; put those that you want in `defaults`",
        )
        yield ToDo(
            platform,
            "the generator's code has the variables and labels that run the optional jobs (here,"
            " the level nightly) or all jobs; put them in `when` and `changes.run_all_when`",
        )
        seen = set()
        for step in self._steps:
            given, place = self._fields_on(platform, step), self.location.at(*step.path)
            for name in _FILLED_IN.findall("\n".join(map(as_text, listed(given.get("commands"))))):
                if name not in seen and self._config_value("name", "vllm_ci") == "vllm_ci":
                    seen.add(name)
                    advice = "the generator fills these in; set them where `pipegen upload` runs"
                    yield ToDo(f"${name} ({place.at('commands')})", advice)
            for name in ("num_nodes", "mount_buildkite_agent", "dind"):
                if name in given:
                    advice = f"`{name}` is not carried over; give the job a machine that fits it"
                    yield ToDo(str(place.at(name)), advice)
            if given and self._sources(given) == self._own_path() and not _always_runs(given):
                advice = "only a change to their own file selects these jobs; give them `sources`"
                yield ToDo(str(place), f"{advice} before you delete it")
        if self._config and "registries" in self._config.values:
            place = self._config.location.at("registries")
            yield ToDo(str(place), "use the registry and repositories in the hardware's `image`")

    def _fields_on(self, platform: str, step: Step) -> dict[str, Any]:
        """The step with the file's defaults, or its mirror. Empty if it is not on the platform."""
        fields = {**step.fields, **self._file_defaults(step)}
        device = as_text(fields.get("device"))
        is_on_amd = bool(AMD_POOL.fullmatch(device)) or device == "amd_cpu"
        if platform != _AMD:
            return {} if is_on_amd else fields
        if not is_on_amd:
            return _with_amd_defaults(_mirrored(fields)) if mirror_of(fields) else {}
        return _with_amd_defaults(fields)

    def _file_defaults(self, step: Step) -> dict[str, Any]:
        """A step without dependencies gets those of its file."""
        keys = self.document.get("depends_on")
        return {"depends_on": keys} if keys and not step.fields.get("depends_on") else {}

    def _working_dir(self, fields: Mapping[str, Any]) -> str:
        if _builds_image(fields) or _has_several_nodes(fields):
            return ""
        is_own = self._config_value("github_repo_name", _OWN_REPOSITORY) == _OWN_REPOSITORY
        usual = f"{WORKSPACE}/tests" if is_own and self.document.get("depends_on") else ""
        folder = as_text(fields.get("working_dir") or usual)
        return "" if folder == "." else folder

    def _sources(self, fields: Mapping[str, Any]) -> list[str]:
        """Without sources, a catalogue's job always runs. The generator's job does not."""
        sources = list(dict.fromkeys(map(_source, listed(fields.get(SOURCES)))))
        has_paths = not all(entry.startswith("!") for entry in sources)
        return sources if has_paths or fields.get("optional") is True else self._own_path()

    def _own_path(self) -> list[str]:
        """The generator also selects a job when its file changes."""
        path = Path(self.location.source.name).resolve()
        homes = (folder.parent for folder in path.parents if folder.name == ".buildkite")
        root = self._config.root if self._config else next(homes, None)
        return [as_path(Path(os.path.relpath(path, root)).as_posix())]

    def _config_value(self, name: str, default: str) -> Any:
        return self._config.values.get(name, default) if self._config else default


def _mirrored(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The job that `mirror.amd` makes. It has its own timeout, dependencies and retries."""
    mirror = mirror_of(fields)
    inherited = ("label", "commands", "working_dir", "parallelism", "optional", "no_gpu")
    result = {name: fields[name] for name in (*inherited, *MIRROR_BUILDKITE_KEYS) if name in fields}
    result |= {name: mirror[name] for name in mirror if name in MIRROR_KEYS and mirror[name] != []}
    if not mirror.get("commands"):
        result["working_dir"] = fields.get("working_dir")
    if fields.get("key"):
        result["key"] = f"amd-{as_text(fields['key'])}"
    envs = [env for env in (fields.get("env"), mirror.get("env")) if isinstance(env, dict)]
    result["env"] = {name: value for env in envs for name, value in env.items()} or None
    result[SOURCES] = [
        *listed(fields.get(SOURCES)),
        *listed(mirror.get(SOURCES)),
        _RUNS_EVERY_MIRROR,
    ]
    return result


def _with_amd_defaults(fields: dict[str, Any]) -> dict[str, Any]:
    given = fields.get("timeout_in_minutes")
    fields["timeout_in_minutes"] = min(given, _AMD_MINUTES) if type(given) is int else _AMD_MINUTES
    if AMD_POOL.fullmatch(as_text(fields.get("device"))):
        keys = [as_text(key) for key in listed(fields.get("depends_on")) if key != _IMAGE_KEY]
        fields["depends_on"] = list(dict.fromkeys([_AMD_IMAGE_KEY, *keys]))
        fields.pop("retry", None)
    return fields


def _machine(fields: Mapping[str, Any]) -> NamedMachine:
    device, count = as_text(fields.get("device")), fields.get("num_devices")
    gpus = count if type(count) is int and count > 0 else 1
    if _builds_image(fields):
        device, gpus = "image-builder" + ("-arm64" if "arm64" in fields["label"] else ""), 0
    elif pool := AMD_POOL.fullmatch(device):
        device, gpus = pool[1], 0 if fields.get("no_gpu") is True else int(pool[2])
    elif _NO_GPU.search(device):
        gpus = 0
    name = device or "default-gpu"
    queue = {"agents": {"queue": name}}
    return NamedMachine(name, gpus, queue, comment=_PLACEHOLDER_COMMENT, is_placeholder=True)


def _source(entry: Any) -> str:
    text = as_text(entry)
    return f"!{as_path(text[1:])}" if text.startswith("!") else as_path(text)


def _always_runs(fields: Mapping[str, Any]) -> bool:
    return bool(_ALWAYS_RUN.fullmatch(as_text(fields.get("key"))))


def _builds_image(fields: Mapping[str, Any]) -> bool:
    return as_text(fields.get("label")).startswith(":docker:")


def _has_several_nodes(fields: Mapping[str, Any]) -> bool:
    return type(nodes := fields.get("num_nodes")) is int and nodes > 1


def _runs_on_the_host(fields: Mapping[str, Any]) -> bool:
    """Such a job must stay outside the container that its hardware entry will get."""
    has_no_container = fields.get("no_plugin") is True or _has_several_nodes(fields)
    return has_no_container and not _builds_image(fields)
