"""A pod can replace or change what the step says: its commands and its variables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pipegen.buildkite.kubernetes.pod import Container, Pod
from pipegen.data import KeyPath, cached_by_value
from pipegen.render.pod_commands import expanded_by_kubernetes
from pipegen.rules.facts.plugin_places import plugin_place, uses_of
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.yaml.scalars import as_text

# The agent keeps the container's values of these, and of every KUBERNETES_* variable.
_KEPT = ("HOME", "HOSTNAME", "PATH", "PWD", "SHLVL", "TERM", "BUILDKITE_SOCKETS_PATH")


def check(upload: Upload, report: Reporter) -> None:
    for job, reference, config in uses_of(upload, "kubernetes"):
        containers = _command_containers(config)
        env = {**upload.build_env.values, **job.env}
        for path, message in (*_replaced_commands(job, containers), *_overridden(containers, env)):
            report(plugin_place(job, reference, path), message, job, on_key=True)
        for name in filter(_is_kept, env):
            in_pod = [e.get("value") for _, e in _variables(containers) if e.get("name") == name]
            if as_text(env[name]) not in in_pod:
                place = job.at("env", name) if name in job.env else upload.locate(("env", name))
                report(place, f"a pod ignores {name} in env; set it in the container's env", job)
        if not (job.planned and job.planned.runner == "kubernetes"):  # that runner escapes them
            _report_expansions(job, report)


@cached_by_value
def _command_containers(config: Any) -> list[Container]:
    return Pod(config).command_containers()


def _is_kept(name: str) -> bool:
    return name in _KEPT or name.startswith("KUBERNETES_")


def _variables(containers: list[Container]) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    for container in containers:
        for index, entry in enumerate(container.fields.get("env", ())):
            yield (*container.path, "env", index), entry


def _replaced_commands(
    job: StepContext, containers: list[Container]
) -> Iterator[tuple[KeyPath, str]]:
    replaced = {}
    for container in containers:
        for field in ("args", "command") if container.is_patch else ("command",):
            if container.fields.get(field):
                replaced[container.name] = (*container.path, field), f"the container's {field}"
        for path, entry in _variables([container]):
            if container.is_patch and entry.get("name") == "BUILDKITE_COMMAND":
                replaced[container.name] = path, "BUILDKITE_COMMAND"
    # The commands still run if one container of several keeps them.
    if any(job.commands) and replaced.keys() == {container.name for container in containers}:
        for path, what in replaced.values():
            yield path, f"{what} replaces the step's commands, so they never run"


def _overridden(containers: list[Container], env: dict[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    for path, entry in _variables(containers):
        name = entry.get("name", "")
        if name in env and not _is_kept(name) and entry.get("value") != as_text(env[name]):
            message = f"{name} has another value in env; the agent's version decides which one wins"
            yield path, message


def _report_expansions(job: StepContext, report: Reporter) -> None:
    script = job.step.script
    for match in expanded_by_kubernetes(script, job.step.fields.get("plugins"))[:1]:
        if match["pair"]:
            message = "Kubernetes turns $$ into $ after the upload, so the shell gets only one"
        else:
            message = f"Kubernetes replaces $({match['name']}) if the pod has such a variable"
        written = match[0] if job.interpolated else match[0].replace("$$", "$")
        report(job.at_command(written), f"{message}; double each $", job, containing=written)


RULE = Rule(
    "pod-override", "warning", "A pod that replaces or changes the step's commands or env", check
)
