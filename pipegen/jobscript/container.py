"""What a step's docker or kubernetes plugin does to its script."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pipegen.buildkite.docker import docker_options, is_on
from pipegen.buildkite.known_plugins import plugin_configs
from pipegen.data import listed
from pipegen.yaml.scalars import as_text

DOCKER_WORKDIR = "/workdir"


class StepContainer(NamedTuple):
    commands: tuple[str, ...] = ()
    """Those that the step gives to the container, and not in `commands`."""
    env: Mapping[str, str | None] = {}
    """None for a value that comes from the machine or a secret."""
    forwards_env: bool = True
    """Whether the step's variables reach the container, even if `env` does not name them."""
    shell: tuple[str, ...] = ()
    mount: str | None = None
    """Where the container sees the checkout."""


def container_of(fields: Mapping[str, Any], docker_plugin: str = "docker") -> StepContainer:
    """`docker_plugin` names the fork that the docker runner uses, if it does."""
    for config in plugin_configs(fields, "docker", docker_plugin):
        options = docker_options(config)
        has_mount = as_text(options.get("mount-checkout")) != "false"
        forwards = is_on(options.get("propagate-environment")) or "env-propagation-list" in options
        return _of_docker(options)._replace(
            forwards_env=forwards or "env-file" in options,
            mount=(as_text(options.get("workdir")) or DOCKER_WORKDIR) if has_mount else None,
        )
    for config in plugin_configs(fields, "docker-compose"):
        return _of_docker(docker_options(config))
    containers = [
        container
        for config in plugin_configs(fields, "kubernetes")
        for pod in (config.get("podSpec"), config.get("podSpecPatch"))
        for container in _maps(pod.get("containers") if isinstance(pod, dict) else None)
    ]
    env = {
        as_text(entry.get("name")): as_text(entry["value"]) if "value" in entry else None
        for container in reversed(containers)
        for entry in _maps(container.get("env"))
    }
    return StepContainer(tuple(filter(None, map(_pod_command, containers))), env)


def _of_docker(options: Mapping[str, Any]) -> StepContainer:
    words, shell = _texts(options.get("command")), options.get("shell")
    command = shlex.join([*_texts(options.get("entrypoint") or None), *words])
    entries = (entry.partition("=") for entry in _texts(options.get("environment")))
    return StepContainer(
        commands=(command,) if words else (),
        env={name: value if equals else None for name, equals, value in entries},
        shell=tuple(_texts(shell)) if isinstance(shell, list) else (),
    )


def _pod_command(container: Mapping[str, Any]) -> str:
    """Pipelines write a container's `command` both as a list of lines and as a list of words."""
    command, args = _texts(container.get("command")), _texts(container.get("args"))
    if any(" " in line for line in command[:1]):
        return " ".join(["\n".join(command), *args])
    words = [*command, *args]
    if "-c" in words[:-1] and not words[words.index("-c") + 1].startswith(("'", '"')):
        return shlex.join(words)
    return " ".join(words)


def _maps(value: Any) -> Iterator[dict[str, Any]]:
    return (item for item in listed(value) if isinstance(item, dict))


def _texts(value: Any) -> list[str]:
    return list(map(as_text, listed(value)))
