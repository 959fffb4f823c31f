"""Keeps a project's secrets out of what `explain` prints."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pipegen.plan.expand import scopes_of
from pipegen.plan.model import PlannedJob
from pipegen.project import LoadedProject
from pipegen.text.secrets import Secrets

HIDDEN = "HIDDEN_SECRET"
"""A plain word, so that a script stays valid inside any quotes."""


def secrets_of(project: LoadedProject) -> Secrets:
    return Secrets(_values(project), HIDDEN)


def without_secrets(job: PlannedJob, secrets: Secrets) -> PlannedJob:
    """Hide secrets before the script is built. After quoting, they would be hard to find."""
    fields = vars(job.spec)
    hidden = {name: value for name, value in secrets.hide(fields).items() if value != fields[name]}
    return replace(job, spec=job.spec.model_copy(update=hidden))


def _values(project: LoadedProject) -> Iterator[Any]:
    for plan in project.plans():
        yield plan.fields
        yield from (s.model.vars for s in scopes_of(project.catalog, plan.platform, plan.level))
        yield from (job.spec.given() for job in plan.jobs())
