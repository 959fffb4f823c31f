"""What a step's `skip` and `{{matrix}}` come to."""

from __future__ import annotations

import re
from collections.abc import Mapping

from pipegen.buildkite.scalars import as_text
from pipegen.buildkite.steps import Step

_MATRIX_TOKEN = re.compile(r"\{\{\s*matrix(?:\.(\w+))?\s*\}\}")


def skip_of(step: Step) -> str | bool:
    """Why the step or its group is skipped; True if no reason is given, False if it runs."""
    own = as_text(step.fields.get("skip"))
    if own in ("", "false"):
        return skip_of(step.group) if step.group else False
    return own == "true" or own


def with_cell(text: str, cell: Mapping[str, str]) -> str:
    """`text` as the job of one matrix cell has it."""
    return _MATRIX_TOKEN.sub(lambda token: cell.get(token[1] or "", token[0]), text)
