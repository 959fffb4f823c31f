"""Buildkite runs a matrix whose adjustment leaves out a dimension. Signed pipelines do not."""

from __future__ import annotations

from pipegen.buildkite.steps import matrix_adjustments, matrix_dimensions
from pipegen.rules.model import Reporter, Rule, Upload


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        matrix = job.step.fields.get("matrix")
        for index, (cell, _) in enumerate(matrix_adjustments(matrix)):
            if cell and cell.keys() < (names := matrix_dimensions(matrix).keys()):
                missing = ", ".join(name for name in names if name not in cell)
                message = (
                    f"this adjustment gives no value for {missing}; "
                    "an agent that verifies signatures refuses the step's jobs"
                )
                place = job.at("matrix", "adjustments", index, "with")
                report(place, message, job, cause="signed pipelines")
                break


RULE = Rule(
    "partial-adjustment",
    "warning",
    "A matrix adjustment that leaves out a dimension, which breaks signing",
    check,
)
