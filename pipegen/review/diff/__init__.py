"""What changes between two sets of pipelines, job by job and field by field."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from pipegen.buildkite.schema import Schema
from pipegen.review.diff.compare import compare
from pipegen.review.diff.formats import COMMENT_BYTES, as_markdown
from pipegen.review.diff.sides import project_sides


def markdown_diff(
    start: Path,
    base: str,
    schema: Schema,
    most_bytes: int = COMMENT_BYTES,
    base_title: str | None = None,
) -> str:
    """How the work tree of the project around `start` differs from the revision `base`.

    `base_title` is what the headline calls the base, such as the branch that a commit came from.
    """
    old, new = project_sides(start, base, None, schema)
    return as_markdown(compare(replace(old, title=base_title or old.title), new), most_bytes)
