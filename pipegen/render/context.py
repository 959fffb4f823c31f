"""What a step's template sees. These names are public: see docs/reference/templates.md."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from pipegen.buildkite.interpolation import escape, has_variables
from pipegen.buildkite.steps import MATRIX_TOKEN
from pipegen.buildkite.tags import agent_tags
from pipegen.catalog.expressions import Scope
from pipegen.catalog.model import Model
from pipegen.catalog.runners import Docker, Kubernetes
from pipegen.data import copied
from pipegen.plan.model import PlannedJob
from pipegen.render.script import PlannedStep
from pipegen.yaml.scalars import as_text

# The fields that templates see as `job.NAME`, and their values when a job does not set them.
_NAMED_FIELDS: dict[str, Any] = {
    "label": None,
    "key": None,
    "timeout_in_minutes": None,
    "parallelism": None,
    "image": None,
    "agents": {},
    "env": {},
    "plugins": [],
    "artifact_paths": [],
}


def step_context(
    job: PlannedJob, planned: PlannedStep, pipeline: Mapping[str, Any]
) -> dict[str, Any]:
    """Everything in it is a copy, because templates can call the methods of lists and maps."""
    fields = copied(planned.fields)
    fields.pop("commands", None)
    commands = list(planned.commands)
    spec = job.spec
    own = {
        name: fields.pop(name) if name in fields else copied(v) for name, v in _NAMED_FIELDS.items()
    }
    own |= {
        "name": job.name,
        "kind": job.kind,
        "group": spec.group,
        "is_setup": job.is_setup,
        "hardware": spec.hardware,
        "gpus": job.gpus,
        "queue": agent_tags(pipeline, planned.fields).get("queue"),
        "runner": job.runner,
        "artifact_paths": list(planned.artifact_paths),
        "commands": commands,
        "script": "\n".join([*_exports(job, pipeline), *commands]),
        "fields": fields,
        "docker": _options(spec.docker or Docker()) if job.runner == "docker" else None,
        "kubernetes": _options(spec.kubernetes or Kubernetes())
        if job.runner == "kubernetes"
        else None,
        "wrapper": _wrapper(job),
    }
    return {
        "job": own,
        "platform": job.platform,
        "level": job.level,
        "vars": Variables(job.scope),
        "pipeline": {"env": {}, **copied(pipeline)},
    }


class Variables(Mapping[str, Any]):
    """Evaluates each var on use. An unused var may need `level`, which a setup step lacks."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __getitem__(self, name: str) -> Any:
        return copied(self._scope.variable(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._scope.variable_names)

    def __len__(self) -> int:
        return len(self._scope.variable_names)

    def __repr__(self) -> str:
        """For `vars | string`."""
        return repr(dict(self))


def _wrapper(job: PlannedJob) -> dict[str, Any] | None:
    if wrapper := job.wrapper:
        return _options(wrapper) | {"command": escape(wrapper.command or "")}
    return None


def _exports(job: PlannedJob, pipeline: Mapping[str, Any]) -> Iterator[str]:
    """Shell lines that set the job's `env` again, behind a wrapper that forwards no variables."""
    if not (job.spec.wrapper and job.spec.wrapper.export_env):
        return
    env = {**(pipeline.get("env") or {}), **(job.spec.env or {})}
    for name, value in env.items():
        if value is None or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            continue  # a shell cannot have such a variable
        if has_variables(text := as_text(value)) or MATRIX_TOKEN.search(text):
            # Buildkite pastes in text that we cannot know, and it may hold quotes.
            yield f"{name}=$(cat <<'PIPEGEN_VALUE'\n{text}\nPIPEGEN_VALUE\n); export {name}"
        else:
            yield f"export {name}={shlex.quote(text)}"


def _options(options: Model) -> dict[str, Any]:
    return options.model_dump(mode="json")
