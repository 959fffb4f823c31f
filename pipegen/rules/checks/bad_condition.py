"""An `if` that Buildkite cannot evaluate. Its schema takes any text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pipegen.buildkite.conditions import condition_fault
from pipegen.data import KeyPath, listed
from pipegen.rules.model import Report, Rule, Upload
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text


def check(upload: Upload, report: Report) -> None:
    notify = {"notify": upload.document.get("notify")}
    for location, fault in _faults(notify, upload.locate, upload):
        report(location, fault)
    for subject in upload.subjects:
        for location, fault in _faults(subject.step.fields, subject.locate, upload):
            report(location, fault, subject)


def _faults(
    fields: Mapping[str, Any], locate: Callable[[KeyPath], Location], upload: Upload
) -> Iterator[tuple[Location, str]]:
    conditions: dict[KeyPath, Any] = {("if",): fields.get("if")}
    for index, entry in enumerate(listed(fields.get("notify"))):
        conditions["notify", index, "if"] = entry.get("if") if isinstance(entry, dict) else None
    for path, written in conditions.items():
        if written is None or isinstance(written, dict | list):
            continue
        text = upload.build_env.settle(as_text(written))
        if text is not None and (fault := condition_fault(text, notification=len(path) > 1)):
            yield locate(path), f"if: {fault}"


RULE = Rule(
    "bad-condition",
    "error",
    "An `if` or `when` that Buildkite cannot evaluate",
    check,
    stops_upload=True,
)
