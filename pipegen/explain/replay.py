"""A job's script and its `docker run` line, in a form that can be pasted into a shell."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pipegen.buildkite.interpolation import Part, Variable, escape, parse
from pipegen.buildkite.steps import matrix_cells, with_cell
from pipegen.catalog.jobs import JobFields
from pipegen.explain.hiding import HIDDEN, without_secrets
from pipegen.findings import PipegenError
from pipegen.plan.model import Plan, PlannedJob
from pipegen.project import LoadedProject
from pipegen.render.docker_run import docker_run
from pipegen.render.script import commands_for_upload
from pipegen.text.secrets import Secrets

_SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Buildkite has no escape for a backslash before `$`. pipegen writes it as a variable's default.
_ESCAPED_BACKSLASH = next(part for part in parse(escape("\\$")) if isinstance(part, Variable))


def replay_script(plan: Plan, job: PlannedJob, secrets: Secrets) -> str | None:
    """The script in a subshell, so that `set -e`, `cd` and `exit` do not affect the user's shell.

    Variables that upload would expand are left for the user's shell to expand.
    """
    job = without_secrets(job, secrets)
    if not (commands := commands_for_upload(job)):
        return None
    cell = next(iter(matrix_cells(job.spec.matrix)), {}) if job.spec.matrix else {}
    env = {**secrets.hide(plan.fields.get("env", {})), **(job.spec.env or {})}
    lines = ["(", "set -e"]
    if job.spec.parallelism:
        lines.append("# the first shard")
        count = str(job.spec.parallelism)
        env |= {"BUILDKITE_PARALLEL_JOB": "0", "BUILDKITE_PARALLEL_JOB_COUNT": count}
    if cell:
        lines.append("# the first cell of the matrix")
    lines += _exports({name: with_cell(value, cell) for name, value in env.items()})
    lines += (_as_shell(parse(with_cell(command, cell))).rstrip("\n") for command in commands)
    if any(HIDDEN in line for line in lines):
        lines.insert(1, f"# replace each {HIDDEN} with the secret that it stands for")
    return "\n".join([*lines, ")\n"])


def docker_command(
    project: LoadedProject, plan: Plan, job: PlannedJob, secrets: Secrets
) -> str | None:
    """None if the job runs in no container."""
    if job.kind != "command":
        return None
    alone = replace(
        without_secrets(job, secrets), depends_on=None, on_request=True
    )  # no block step
    pipeline = project.renderer.render(replace(plan, entries=(alone,)))
    line = docker_run(
        pipeline.jobs[0].step.fields, pipeline.document, in_docker=_in_docker(project, plan, job)
    )
    return line and f"{line}\n"


def _in_docker(project: LoadedProject, plan: Plan, job: PlannedJob) -> Mapping[str, Any] | None:
    """The step of a job that has only this job's GPUs, under the docker runner."""
    if not job.gpus or job.runner == "docker":
        return None
    spec = JobFields(runner="docker", image="any", commands=("true",), hardware=job.spec.hardware)
    bare = replace(job, spec=spec, depends_on=None)
    try:
        return project.renderer.render(replace(plan, entries=(bare,))).jobs[0].step.fields
    except PipegenError:  # a project's template may not support that runner
        return None


def _exports(env: Mapping[str, str]) -> Iterator[str]:
    for name, value in env.items():
        if value == HIDDEN:
            yield f"# {name!r} is secret: export it before you run this"
        elif _SHELL_NAME.fullmatch(name):
            yield f"export {name}={_quoted(parse(value))}"
        else:
            yield f"# a shell cannot set {name!r}"


def _quoted(parts: Iterable[Part]) -> str:
    parts = ("\\" if part == _ESCAPED_BACKSLASH else part for part in parts)
    words = (
        f'"{_as_shell([part])}"' if isinstance(part, Variable) else shlex.quote(part)
        for part in parts
        if part
    )
    return "".join(words) or "''"


def _as_shell(parts: Iterable[Part]) -> str:
    return "".join(part if isinstance(part, str) else _expansion(part) for part in parts)


def _expansion(variable: Variable) -> str:
    if variable == _ESCAPED_BACKSLASH:
        return "\\"
    if variable.operator != ":":
        return f"${{{variable.name}{variable.operator}{_as_shell(variable.word)}}}"
    length = "" if variable.length is None else f":{variable.length}"
    return f"${{{variable.name}: {variable.offset}{length}}}"
