"""Commands that a step gives to its docker or kubernetes plugin, and not in `commands`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from pipegen.buildkite.steps import plugins
from pipegen.data import listed
from pipegen.yaml.scalars import as_text


def container_commands(fields: Mapping[str, Any]) -> Iterator[str]:
    for name, config in plugins(fields):
        if not isinstance(config, dict):
            continue
        if "docker" in name and (words := _texts(config.get("command"))):
            yield shlex.join([*_texts(config.get("entrypoint") or None), *words])
        for pod in (config.get("podSpec"), config.get("podSpecPatch")):
            containers = listed(pod.get("containers")) if isinstance(pod, dict) else ()
            yield from filter(None, (_script(c) for c in containers if isinstance(c, dict)))


def _script(container: Mapping[str, Any]) -> str:
    """Pipelines write a container's `command` both as a list of lines and as a list of words."""
    command, args = _texts(container.get("command")), _texts(container.get("args"))
    if any(" " in line for line in command[:1]):
        return " ".join(["\n".join(command), *args])
    words = [*command, *args]
    if "-c" in words[:-1] and not words[words.index("-c") + 1].startswith(("'", '"')):
        return shlex.join(words)
    return " ".join(words)


def _texts(value: Any) -> list[str]:
    return list(map(as_text, listed(value)))
