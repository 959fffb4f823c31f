"""Every `if` of a pipeline."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipegen.data import KeyPath, listed
from pipegen.rules.model import StepContext, Upload
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text


class StepCondition(NamedTuple):
    text: str
    """As written, before upload expands it."""
    location: Location
    of_notification: bool
    steps: Sequence[StepContext]
    """The step that has it. Empty for a notification about the whole build."""


def conditions_of(upload: Upload) -> Iterator[StepCondition]:
    for subject in (None, *upload.subjects):
        fields = subject.step.fields if subject else {"notify": upload.document.get("notify")}
        written: dict[KeyPath, object] = {("if",): fields.get("if")}
        for index, entry in enumerate(listed(fields.get("notify"))):
            written["notify", index, "if"] = entry.get("if") if isinstance(entry, dict) else None
        for path, value in written.items():
            if not isinstance(value, dict | list | None):
                location = subject.locate(path) if subject else upload.locate(path)
                yield StepCondition(
                    as_text(value), location, len(path) > 1, [subject] if subject else []
                )
