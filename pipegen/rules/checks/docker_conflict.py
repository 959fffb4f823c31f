"""Options of the docker plugin that do not fit, and variables that never reach a container."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pipegen.buildkite.docker import docker_options, secret_names
from pipegen.buildkite.interpolation import has_variables
from pipegen.data import listed
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.rules.plugin_places import plugin_place, uses_of
from pipegen.rules.scripts import own_commands, traced
from pipegen.yaml.scalars import as_text

_VARIABLE = re.compile(r"\$\{?(\w+)")
_OFF = ("false", "off", "0")


def check(upload: Upload, report: Reporter) -> None:
    for job, reference, config in uses_of(upload, "docker"):
        options = docker_options(config)
        for option, message in _conflicts(options, has_commands=any(job.commands)):
            report(plugin_place(job, reference, (option,)), message, job, on_key=True)
        for name in _left_outside(job, upload, options):
            word = re.escape(name)
            read = re.search(rf"[$\\]\$\{{?{word}\b", "\n".join(job.commands))
            if read and job.interpolated and not re.search(rf"\b{word}=", job.script.text):
                message = f"{name} does not reach the container; add it to the plugin's environment"
                report(job.at_command(read[0]), message, job, containing=read[0])
    for job in upload.jobs:
        _check_docker_run(job, upload, report)


def _check_docker_run(job: StepContext, upload: Upload, report: Reporter) -> None:
    """The job sets a variable and a script in the container reads it, but it is not passed in."""
    inside = [call for call in traced(job, upload).commands() if call.left_outside]
    own = own_commands(job, upload) if inside else ()
    names = {*job.env, *(name for call in own if not call.left_outside for name in call.assigned)}
    for call in inside:
        for name in names & call.left_outside & set(_VARIABLE.findall(call.text)):
            if name not in call.env:
                place = job.at("env", name) if name in job.env else job.at_command(f"{name}=")
                reader = call.place.file or "the command"
                message = (
                    f"{reader} reads {name}, but `docker run` does not pass it in; add -e {name}"
                )
                report(place, message, job, on_key=name in job.env, cause=f"drops {name}")
                names = names - {name}
        names = names - set(call.assigned)


def _left_outside(job: StepContext, upload: Upload, options: dict[str, Any]) -> list[str]:
    """The step's variables and secrets that the plugin does not pass in."""
    named = {as_text(entry).partition("=")[0] for entry in listed(options.get("environment"))}
    if {"env-file", "env-propagation-list"} & options.keys() or has_variables(str(named)):
        return []
    names = [] if options.get("propagate-environment") else [*upload.build_env.values, *job.env]
    names += [*secret_names(upload.document), *secret_names(job.step.fields)]
    return [name for name in dict.fromkeys(names) if name not in named]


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


RULE = Rule(
    "docker-conflict",
    "warning",
    "Options that the docker plugin cannot run with, or a variable that stays outside",
    check,
)
