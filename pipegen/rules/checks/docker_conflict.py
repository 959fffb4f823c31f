"""Options of the docker plugin that do not fit, and variables that never reach a container."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from pipegen.buildkite.docker import docker_options, secret_names
from pipegen.buildkite.interpolation import has_variables
from pipegen.data import listed
from pipegen.jobscript.files import program_files
from pipegen.pytest_cli.arguments import read_arguments
from pipegen.repository.text_files import read_source
from pipegen.rules.facts.plugin_places import plugin_place, uses_of
from pipegen.rules.facts.scripts import own_commands, traced
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import Call, Word
from pipegen.shell.programs import is_pytest
from pipegen.yaml.scalars import as_text

_VARIABLE = re.compile(r"\$\{?(\w+)")
_SET = re.compile(r"(?<![\w-])(\w+)=")
_PYTHON_READS = re.compile(r"""(?:environ(?:\[|\.get\()|getenv\()\s*["'](\w+)["']""")
_PYTHON_SETS = re.compile(r"""environ\[["'](\w+)["']\] *=(?!=)""")
_OFF = ("false", "off", "0")


def check(upload: Upload, report: Reporter) -> None:
    for job, reference, config in uses_of(upload, "docker"):
        options = docker_options(config)
        for option, message in _conflicts(options, has_commands=any(job.commands)):
            report(plugin_place(job, reference, (option,)), message, job, on_key=True)
        _check_plugin_variables(job, upload, _left_outside(job, upload, options), report)
    for job in upload.jobs:
        _check_docker_run(job, upload, report)


def _check_plugin_variables(
    job: StepContext, upload: Upload, outside: list[str], report: Reporter
) -> None:
    advice = "does not reach the container; add it to the plugin's environment"
    for name in outside:
        word = re.escape(name)
        read = re.search(rf"[$\\]\$\{{?{word}\b", "\n".join(job.commands))
        if read and job.interpolated and not re.search(rf"\b{word}=", job.script.text):
            report(job.at_command(read[0]), f"{name} {advice}", job, containing=read[0])
    if names := {name for name in outside if name in job.env}:
        reads = _reads(traced(job, upload).commands(), names, upload)
        for name, file in {name: file for _, file, name in reads if file}.items():
            message = f"{file} reads {name}, but it {advice}"
            report(job.at("env", name), message, job, on_key=True, cause=f"drops {name}")


def _check_docker_run(job: StepContext, upload: Upload, report: Reporter) -> None:
    """The job sets a variable and a script in the container reads it, but it is not passed in."""
    inside = [call for call in traced(job, upload).commands() if call.left_behind]
    own = own_commands(job, upload) if inside else ()
    names = {*job.env, *upload.build_env.values}
    names.update(name for call in own for name in _SET.findall(call.text) if not call.left_outside)
    said: set[str] = set()
    for call, file, name in _reads(inside, names, upload):
        # The shell that runs `docker run` expands the words of that line itself.
        outside = call.left_outside if file == call.place.file else call.left_behind
        if name in outside - said:
            said.add(name)
            place = job.at("env", name) if name in job.env else job.at_command(f"{name}=")
            reader = file or "the command"
            message = f"{reader} reads {name}, but `docker run` does not pass it in; add -e {name}"
            report(place, message, job, on_key=name in job.env, cause=f"drops {name}")


def _reads(
    calls: Iterable[Call], names: set[str], upload: Upload
) -> Iterator[tuple[Call, str | None, str]]:
    """Each use of a name that nothing has set by then, with the file that uses it."""
    for call in calls:
        used = dict.fromkeys(_VARIABLE.findall(call.text), call.place.file)
        for path in _python_files(call):
            source = read_source(upload.tree, path) if upload.tree else None
            used |= dict.fromkeys(_read_by_python(source.text) if source else (), path)
        found = sorted(names & used.keys() - call.env.keys())
        yield from ((call, used[name], name) for name in found)
        names = names - set(call.assigned)


def _python_files(call: Call) -> list[str]:
    if is_pytest(call):
        named = (Word.of(w.value.partition("::")[0]) for w in read_arguments(call.arguments).paths)
        paths = [path for word in named for path in call.possible_paths(word)]
    else:
        paths = list(program_files(call)) if call.words else []
    return [path for path in paths if path.endswith(".py")]


@lru_cache(maxsize=256)
def _read_by_python(text: str) -> set[str]:
    return set(_PYTHON_READS.findall(text)) - set(_PYTHON_SETS.findall(text))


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
