"""The keys of a step that vLLM's generator reads, and the mistakes that it lets pass."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from pipegen.buildkite.steps import Step
from pipegen.data import KeyPath, listed
from pipegen.findings import Problem, nearest

SOURCES = "source_file_dependencies"
WORKSPACE = "/vllm-workspace"
AMD_POOL = re.compile(r"(mi\d{3}x?)_(\d{1,2})")

MIRROR_BUILDKITE_KEYS = ("soft_fail", "concurrency", "concurrency_group")
BUILDKITE_KEYS = frozenset(
    {"label", "key", "depends_on", "commands", "env", "retry", "parallelism", "timeout_in_minutes"}
).union(MIRROR_BUILDKITE_KEYS)
_TYPES: dict[str, type] = {
    **dict.fromkeys(("label", "group", "device", "working_dir"), str),
    **dict.fromkeys(("num_devices", "num_nodes"), int),
    **dict.fromkeys(("optional", "no_plugin", "no_gpu", "dind", "mount_buildkite_agent"), bool),
    **dict.fromkeys(("commands", "depends_on", SOURCES), list),
    **dict.fromkeys(("agent_tags", "mirror"), dict),
}
_TYPE_NAMES = {str: "text", int: "a number", bool: "true or false", list: "a list", dict: "a map"}
_STEP_KEYS = BUILDKITE_KEYS.union(_TYPES)
MIRROR_KEYS = {*_STEP_KEYS, "num_gpus"}.difference(
    ("key", "group", "retry", "parallelism", "mirror", "mount_buildkite_agent")
)
_MEANT = {"num_gpus": "num_devices", "gpu": "device", "command": "commands"}
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_SPECIAL_IN_DOUBLE_QUOTES = re.compile(r'["`]|\$[\w{(]|\\[\\$\n\']')


def mirror_of(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    mirrors = fields.get("mirror")
    mirror = mirrors.get("amd") if isinstance(mirrors, dict) else None
    return mirror if isinstance(mirror, dict) else {}


def as_generated(command: Any, fields: Mapping[str, Any]) -> Any:
    """The generator turns each `'` into `"`. This does so only where it changes the meaning."""
    if not isinstance(command, str) or fields.get("num_nodes"):
        return command
    for text in _QUOTED.findall(command):
        is_single = text.startswith("'")
        if _SPECIAL_IN_DOUBLE_QUOTES.search(text[1:]) if is_single else "'" in text:
            return command.replace("'", '"')
    return command


def step_mistakes(step: Step) -> Iterator[Problem]:
    fields, mirror = step.fields, mirror_of(step.fields)
    if "label" not in fields:
        yield Problem(step.path, "bad-value", "the generator needs a label on each step")
    yield from _field_mistakes(step.path, fields, _STEP_KEYS)
    for name in fields["mirror"] if isinstance(fields.get("mirror"), dict) else ():
        if name != "amd":
            message = f'the generator ignores the mirror "{name}"; it knows only "amd"'
            yield Problem((*step.path, "mirror", name), "unknown-field", message, "warning")
    if mirror:
        path = (*step.path, "mirror", "amd")
        yield from _field_mistakes(path, mirror, MIRROR_KEYS)
        if not AMD_POOL.fullmatch(str(mirror.get("device"))):
            message = "a mirror needs an AMD device with its GPU count, such as mi325_1"
            yield Problem((*path, "device"), "bad-value", message)


def _field_mistakes(
    path: KeyPath, fields: Mapping[str, Any], known: frozenset[str] | set[str]
) -> Iterator[Problem]:
    for name, value in fields.items():
        if name not in known:
            meant = _MEANT.get(name) or nearest(name, known, 0.8)
            hint = f'; did you mean "{meant}"?' if meant and meant not in fields else ""
            message = f'the generator ignores "{name}"{hint}'
            yield Problem((*path, name), "unknown-field", message, "warning")
        elif value is not None and type(value) is not _TYPES.get(name, type(value)):
            message = f"{name}: expected {_TYPE_NAMES[_TYPES[name]]}"
            yield Problem((*path, name), "bad-value", message)
    for index, command in enumerate(listed(fields.get("commands"))):
        if as_generated(command, fields) != command:
            message = "the generator turns each ' into \", which changes what this command means"
            yield Problem((*path, "commands", index), "changed-value", message, "warning")
