"""What a project asks of `check`: rule severities, waivers, contracts and the lock."""

from __future__ import annotations

from pipegen.catalog.layered import StepModel
from pipegen.catalog.model import Flag, Model, TextMap, field


class WaiverFields(StepModel):
    waive: TextMap | None = field("Rules that do not apply to this job, each with the reason.")


class LockSettings(Model):
    totals: Flag = field("Keep each pipeline's job count and render hash in the lock.", True)


class PolicySettings(Model):
    lock: LockSettings | None = field("What the lock holds.")
