"""Job fields that put a harness around the commands."""

from __future__ import annotations

from pipegen.catalog.layered import StepModel


class HarnessFields(StepModel):
    pass
