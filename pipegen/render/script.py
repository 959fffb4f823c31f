"""The shell script that a job runs."""

from __future__ import annotations

from pipegen.findings import Finding
from pipegen.plan.document import for_upload
from pipegen.plan.model import Job


def script_findings(job: Job) -> list[Finding]:
    """What is wrong with the fields that shape the script."""
    return []


def commands_for_upload(job: Job) -> list[str]:
    """The lines of the job's script, so spelt that upload turns them into what the shell runs."""
    return [for_upload(job, command) for command in job.spec.commands or ()]
