"""A `docker run` command that runs a container job on a developer's machine, from the checkout."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from pipegen.buildkite.docker import docker_options, is_on, plain_flags, secret_names
from pipegen.buildkite.interpolation import InterpolationError, Part, Variable, parse
from pipegen.buildkite.known_plugins import plugin_configs, plugin_name
from pipegen.buildkite.kubernetes.pod import Pod
from pipegen.buildkite.kubernetes.values import amount
from pipegen.buildkite.steps import Step, plugins
from pipegen.buildkite.tags import agent_tags
from pipegen.data import listed, merged, without
from pipegen.render.pod_commands import without_pod_escapes
from pipegen.text.secrets import Secrets, is_secret_name
from pipegen.yaml.scalars import as_text

_HIDDEN = "HIDDEN_SECRET"
_CHECKOUT = "${PWD}"
_WORKDIR = "/workdir"


@dataclass
class _DockerRun:
    """Its text is still written for upload."""

    image: str
    command: list[str]
    flags: list[tuple[str, ...]] = field(default_factory=list)
    env: dict[str, Any] = field(default_factory=dict)
    """None takes the value from the developer's shell."""
    left_out: list[str] = field(default_factory=list)


def docker_run(
    step: Mapping[str, Any],
    pipeline: Mapping[str, Any],
    script: str = "",
    in_docker: Mapping[str, Any] | None = None,
) -> str | None:
    """For a rendered step and its pipeline's top-level fields. None if it uses no container.

    Secrets and upload-time variables come from the developer's shell. `script` is a shell word to
    print in place of the step's commands. For a pod, `in_docker` is a bare job with as many GPUs,
    as the docker runner renders it. The vendor's flags are read from there.
    """
    pipeline = {name: value for name, value in pipeline.items() if name != "steps"}
    step, pipeline = Secrets([step, pipeline], _HIDDEN).hide([dict(step), pipeline])
    build_env = pipeline.get("env") or {}
    env = {**build_env, **(step.get("env") or {})}
    if step.get("parallelism"):
        env |= {"BUILDKITE_PARALLEL_JOB": 0, "BUILDKITE_PARALLEL_JOB_COUNT": step["parallelism"]}
    commands = Step((), "command", step).script
    configs = {plugin_name(reference): config for reference, config in plugins(step)}
    if "docker" in configs:
        run = _of_docker(docker_options(configs["docker"]), commands, env)
    elif "kubernetes" in configs:
        env |= dict.fromkeys([*secret_names(pipeline), *secret_names(step)])
        defaults = {**pipeline, **{name: step[name] for name in step if step[name]}}
        run = _of_pod(
            Pod(configs["kubernetes"]), defaults, commands, env, _gpu_flags(in_docker or {})
        )
    else:
        return None
    if not run.image:
        return None
    for name, value in run.env.items():
        is_secret = value is None or is_secret_name(name) or _HIDDEN in as_text(value)
        run.flags.append(("-e", name if is_secret else f"{name}={as_text(value)}"))
    texts = [*(text for flag in run.flags for text in flag), run.image, *run.command]
    words = [_word(text, build_env) for text in texts]
    if script and commands:
        words[-1] = script
    note = f"  # without: {' '.join(', '.join(run.left_out).split())}" if run.left_out else ""
    return " ".join(["docker run --rm -it --init", *words]) + note


def _of_docker(options: dict[str, Any], commands: str, env: dict[str, Any]) -> _DockerRun:
    shell = options.get("shell")
    if not isinstance(shell, list):
        has_default = commands and shell is None and "entrypoint" not in options
        shell = ["/bin/sh", "-e", "-c"] if has_default else []
    command = [*shell, *([commands] if commands else listed(options.get("command")))]
    run = _DockerRun(
        as_text(options.get("image")), list(map(as_text, command)), [*plain_flags(options)]
    )
    if is_on(options.get("privileged")):
        run.flags.append(("--privileged",))
    if as_text(options.get("propagate-uid-gid")):
        run.flags.append(("--user", "${UID}"))
    workdir = as_text(options.get("workdir"))
    volumes = [*listed(options.get("volumes")), *listed(options.get("mounts"))]
    if is_on(options.get("mount-checkout", True)):
        workdir = workdir or _WORKDIR
        volumes.insert(0, f".:{workdir}")
    run.flags += [("-v", re.sub(r"^\.(?=[:/])", _CHECKOUT, as_text(v))) for v in volumes]
    run.flags += [("-w", workdir)] if workdir else []
    run.env = dict(env) if is_on(options.get("propagate-environment")) else {}
    for entry in listed(options.get("environment")):
        name, is_set, value = as_text(entry).partition("=")
        run.env[name] = value if is_set else env.get(name)
    return run


def _gpu_flags(step: Mapping[str, Any]) -> list[tuple[str, ...]]:
    options = without(docker_options(next(plugin_configs(step, "docker"), {})), "shm-size")
    volumes = [("-v", as_text(volume)) for volume in listed(options.get("volumes"))]
    return [*plain_flags(options), *volumes]


def _of_pod(
    pod: Pod,
    step: Mapping[str, Any],
    commands: str,
    env: dict[str, Any],
    gpu_flags: list[tuple[str, ...]],
) -> _DockerRun:
    parts = pod.command_containers()
    parts = [part for part in parts if part.name == parts[0].name]
    images = [part.fields.get("image") for part in parts]
    images.insert(sum(not part.is_patch for part in parts), step.get("image"))
    container: dict[str, Any] = {}
    variables: dict[str, Any] = {}
    for part in parts:
        container = merged(container, part.fields)
        for entry in part.fields.get("env", ()):
            value = None if "valueFrom" in entry else entry.get("value", "")
            variables[entry.get("name", "")] = value
    shell = (variables.pop("BUILDKITE_SHELL", None) or "/bin/sh -ec").split()
    if own := container.get("command"):
        commands = " ".join(["\n".join(own), *map(shlex.quote, container.get("args", ()))])
    image = next(filter(None, reversed(images)), "")
    run = _DockerRun(as_text(image), [*shell, without_pod_escapes(commands)], env=variables | env)
    run.flags += [("--entrypoint", ""), ("-v", f"{_CHECKOUT}:{_WORKDIR}"), ("-w", _WORKDIR)]
    if container.get("securityContext", {}).get("privileged"):
        run.flags.append(("--privileged",))
    # A smaller machine may do, so only the resources of device plugins matter.
    limits = container.get("resources", {}).get("limits", {})
    devices = [name for name in limits if name not in ("cpu", "memory", "ephemeral-storage")]
    if resource_class := agent_tags(step).get("resource_class"):
        devices.append(f"class {resource_class}")
    run.flags += gpu_flags
    # The runner writes the GPUs first.
    run.left_out += [f"the resource {name}" for name in devices[1 if gpu_flags else 0 :]]
    volumes = {volume.get("name"): volume for _, volume in pod.volumes()}
    for mount in (mount for part in parts for mount in part.fields.get("volumeMounts", ())):
        _add_mount(run, mount, volumes.get(mount.get("name"), {}))
    run.left_out += ["envFrom"] * ("envFrom" in container) + ["sidecars"] * (
        "sidecars" in pod.options
    )
    return run


def _add_mount(run: _DockerRun, mount: dict[str, Any], volume: dict[str, Any]) -> None:
    target = mount.get("mountPath", "")
    if "hostPath" in volume:
        source = "/".join(filter(None, [volume["hostPath"].get("path"), mount.get("subPath")]))
        run.flags.append(("-v", f"{source}:{target}{':ro' if mount.get('readOnly') else ''}"))
    elif "emptyDir" not in volume:
        run.left_out.append(f"the volume at {target}")
    elif target != "/dev/shm":
        run.flags.append(("-v", target))
    elif size := amount(volume["emptyDir"].get("sizeLimit")):
        run.flags.append(("--shm-size", f"{-(-int(size) // 2**20)}m"))
    else:
        run.flags.append(("--ipc", "host"))


def _word(text: str, build_env: Mapping[str, Any]) -> str:
    """One shell word with the value that `text` has after the upload."""
    words: list[str] = []
    for kind, parts in groupby(_parts(text, build_env), type):
        if kind is str:
            words.append(shlex.quote("".join(map(str, parts))))
        else:
            words += [_reference(part) for part in parts if isinstance(part, Variable)]
    return "".join(words) or "''"


def _parts(text: str, build_env: Mapping[str, Any]) -> Iterator[Part]:
    """Text, and the variables that have neither a value in the pipeline's `env` nor a default."""
    try:
        waiting = list(parse(text))
    except InterpolationError:  # hiding a secret has cut it
        waiting = [text]
    while waiting:
        part = waiting.pop(0)
        if isinstance(part, str):
            yield from filter(None, [part])
        elif part.name in build_env and part.operator != ":" and not is_secret_name(part.name):
            plain = {name: value for name, value in build_env.items() if "$" not in str(value)}
            yield from _parts(as_text(build_env[part.name]), plain)
        elif part.operator in (":-", "-"):
            waiting[:0] = part.word
        else:
            yield part


def _reference(variable: Variable) -> str:
    span = f": {variable.offset}" if variable.operator == ":" else ""
    span += "" if variable.length is None else f":{variable.length}"
    return f'"${{{variable.name}{span}}}"'
