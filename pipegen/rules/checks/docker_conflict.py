"""Options that are each known to the docker plugin, but make it stop or do the opposite."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pipegen.buildkite.docker import docker_options
from pipegen.buildkite.interpolation import has_variables
from pipegen.rules.model import Report, Rule, Upload
from pipegen.rules.plugin_places import plugin_place, uses_of
from pipegen.yaml.scalars import as_text

_OFF = ("false", "off", "0")


def check(upload: Upload, report: Report) -> None:
    for job, reference, config in uses_of(upload, "docker"):
        has_commands = any(job.commands)
        for option, message in _conflicts(docker_options(config), has_commands):
            report(plugin_place(job, reference, (option,)), message, job, on_key=True)


def _conflicts(options: dict[str, Any], has_commands: bool) -> Iterator[tuple[str, str]]:
    stops = "the docker plugin stops"
    if has_commands and options.get("command"):
        yield "command", f"{stops} if it has a command and the step has commands too"
    shell = options.get("shell")
    text = as_text(shell) if isinstance(shell, str | bool) else ""
    if text and text not in _OFF and not has_variables(text):
        yield "shell", f"{stops} unless shell is a list, such as [/bin/bash, -e, -c], or false"
    if as_text(own_user := options.get("propagate-uid-gid")):
        if as_text(options.get("user")):
            yield "user", f"{stops} if it has both user and propagate-uid-gid"
        elif as_text(own_user) in _OFF:
            message = "the docker plugin takes any value of propagate-uid-gid for true; remove it"
            yield "propagate-uid-gid", message


RULE = Rule("docker-conflict", "warning", "Options that the docker plugin cannot run with", check)
