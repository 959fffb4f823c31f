"""What a job hands to its shell: the script, its variables and its folder."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pipegen.buildkite.build_env import BuildEnv
from pipegen.buildkite.steps import Step, matrix_cells, plugins, with_cell
from pipegen.data import listed
from pipegen.inventory.container_commands import container_commands
from pipegen.plan.model import PlannedJob
from pipegen.shell.calls import hide
from pipegen.yaml.scalars import as_text

_DOCKER_WORKDIR = "/workdir"


class JobScript(NamedTuple):
    text: str
    env: tuple[tuple[str, str], ...]
    cwd: str
    mounts: tuple[str, ...]
    """Where the job's container has the checkout."""


def scripts_of_job(job: PlannedJob, build_env: BuildEnv) -> list[JobScript]:
    """As the author wrote them, before any template. There is one for each cell of a matrix."""
    spec = job.spec
    commands = "\n".join(spec.commands or ())
    lines = [*(spec.before or ()), build_env.expand(commands) if spec.interpolate else commands]
    lines += map(build_env.expand, container_commands({"plugins": spec.plugins}))
    env = dict(spec.env or {})
    containers = list(_docker_plugins({"plugins": spec.plugins}))
    if job.runner == "docker":
        docker = spec.docker
        containers.append({"environment": docker.environment, **docker.options} if docker else {})
    elif job.runner == "kubernetes" and spec.kubernetes:
        env |= spec.kubernetes.env
    return _scripts(lines, env, spec.working_dir or ".", spec.matrix, containers, build_env)


def scripts_of_step(
    step: Step, build_env: BuildEnv, commands: Sequence[str] = ()
) -> list[JobScript]:
    """`commands` take the place of the step's own."""
    containers = list(_docker_plugins(step.fields))
    lines = [build_env.expand(as_text(line)) for line in commands or listed(step.get("commands"))]
    lines += map(build_env.expand, container_commands(step.fields))
    env = step.fields.get("env")
    cwd = as_text(step.fields.get("working_dir")) or "."
    return _scripts(
        lines,
        env if isinstance(env, dict) else {},
        cwd,
        step.fields.get("matrix"),
        containers,
        build_env,
    )


def _docker_plugins(fields: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    for name, config in plugins(fields):
        if "docker" in name and "compose" not in name and isinstance(config, dict):
            yield config


def _scripts(
    lines: Sequence[str],
    own_env: Mapping[str, Any],
    cwd: str,
    matrix: Any,
    containers: Sequence[Mapping[str, Any]],
    build_env: BuildEnv,
) -> list[JobScript]:
    entries = (as_text(entry) for each in containers for entry in listed(each.get("environment")))
    own_env = {**own_env, **dict(entry.split("=", 1) for entry in entries if "=" in entry)}
    env = build_env.values | {name: build_env.expand(as_text(v)) for name, v in own_env.items()}
    mounts = tuple(
        as_text(each.get("workdir")) or _DOCKER_WORKDIR
        for each in containers
        if as_text(each.get("mount-checkout")) != "false"
    )
    return [
        JobScript(
            with_cell("\n".join(lines), cell),
            tuple(
                (name, _unknown_variables(with_cell(value, cell))) for name, value in env.items()
            ),
            with_cell(cwd, cell),
            mounts,
        )
        for cell in (matrix and matrix_cells(matrix)) or [{}]
    ]


def _unknown_variables(value: str) -> str:
    start, dollar, rest = value.partition("$")
    return start + hide(dollar + rest)
