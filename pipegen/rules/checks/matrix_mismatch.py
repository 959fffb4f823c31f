"""The parts of a matrix disagree, so other jobs run than the author meant."""

from __future__ import annotations

from pipegen.buildkite.steps import (
    MATRIX_TOKEN,
    matrix_adjustments,
    matrix_dimensions,
    matrix_token,
)
from pipegen.data import strings_with, without
from pipegen.findings import suggest
from pipegen.rules.model import Reporter, Rule, StepContext, Upload


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        if job.step.fields.get("matrix"):
            _check_adjustments(job, report)
            _check_dimensions_are_used(job, upload, report)


def _check_adjustments(job: StepContext, report: Reporter) -> None:
    dimensions = matrix_dimensions(job.step.fields["matrix"])
    adjustments = list(matrix_adjustments(job.step.fields["matrix"]))
    added = {item for cell, skipped in adjustments if not skipped for item in cell.items()}
    for index, (cell, skipped) in enumerate(adjustments):
        for name, value in cell.items() if skipped else ():
            values = dimensions.get(name, [value])
            is_open = "$" in "".join((value, *values))
            if value not in values and (name, value) not in added and not is_open:
                message = f'this skips nothing, since no cell has "{value}"{suggest(value, values)}'
                report(job.at("matrix", "adjustments", index, "with", name), message, job)


def _check_dimensions_are_used(job: StepContext, upload: Upload, report: Reporter) -> None:
    """A job gets its matrix values only through tokens. One in the label marks a wanted repeat."""
    fields = [without(job.step.fields, "matrix"), upload.document.get("agents")]
    texts = (text for _, text in strings_with("{{", fields))
    used = {name for text in texts for name in MATRIX_TOKEN.findall(text)}
    dimensions = matrix_dimensions(job.step.fields["matrix"])
    if not used <= dimensions.keys():
        return  # unreplaced-token reports the misspelt name
    for name, values in dimensions.items():
        if name not in used and len(values) > 1:
            token = matrix_token(name)
            message = f'"{job.name}" never uses {token}, so it repeats the same work for each value'
            report(job.at("matrix", "setup", name), message, job, on_key=True)


RULE = Rule(
    "matrix-mismatch",
    "warning",
    "A matrix dimension that nothing uses, or a `skip` for a cell that does not exist",
    check,
)
