"""The shell script that a job runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from pipegen.buildkite.globs import artifact_globs
from pipegen.findings import Finding
from pipegen.plan.document import for_upload, job_fields
from pipegen.plan.model import PlannedJob

if TYPE_CHECKING:
    from pipegen.render.harness.request import HarnessRequest


class PlannedStep(NamedTuple):
    """What a job's step must hold. It is the template's input, and checks its output."""

    fields: dict[str, Any]
    commands: list[str]
    artifact_paths: list[str]

    @classmethod
    def of(cls, job: PlannedJob) -> PlannedStep:
        return cls(job_fields(job), commands_for_upload(job), artifact_paths_for_upload(job))


def script_findings(job: PlannedJob) -> list[Finding]:
    problems = request.problems() if (request := _request(job)) else ()
    return [job.layers.locate(*problem.path).report(problem) for problem in problems]


def commands_for_upload(job: PlannedJob) -> list[str]:
    """The lines of the job's script, with `$` escaped for upload."""
    if job.spec.commands and (request := _request(job)):
        from pipegen.render.harness.compose import compose

        return compose(request)
    return [for_upload(job, command) for command in job.spec.commands or ()]


def artifact_paths_for_upload(job: PlannedJob) -> list[str]:
    """Where the agent finds the job's artifacts after the script has copied them."""
    request = _request(job)
    if request and any(map(request.is_in_container, globs := request.artifact_globs)):
        # The agent drops the slash of an absolute path too, so the artifacts keep their names.
        return [glob.lstrip("/") if request.is_in_container(glob) else glob for glob in globs]
    return list(job.spec.artifact_paths or ())


def _request(job: PlannedJob) -> HarnessRequest | None:
    """None for a plain job, which does not pay for importing the harness."""
    spec = job.spec
    has_absolute_artifacts = job.runner == "docker" and any(
        glob.startswith("/") for glob in artifact_globs(spec.artifact_paths)
    )
    if not spec.asks_for_harness and not has_absolute_artifacts:
        return None
    from pipegen.render.harness.request import HarnessRequest

    return HarnessRequest(job)
