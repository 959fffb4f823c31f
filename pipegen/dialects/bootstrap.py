"""The conditions that vLLM-Omni's uploader puts on the steps of a bootstrap pipeline.

They are in its Python code. The file has a placeholder for them, or nothing at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

UPLOADER = "upload_pipeline"
STEPS_FILE = "bootstrap-upload-steps.yml"
"""The uploader adds an `if` to the steps of a file with this name."""

_PLACEHOLDER = re.compile(r"__[A-Z_]+_IF__")
_LABEL = re.compile(r'labels\s+includes\s+"([\w.:/-]+)"')
_ON_MAIN = {
    "merge": 'build.env("NIGHTLY") != "1" && build.env("WEEKLY") != "1"',
    "nightly": 'build.env("NIGHTLY") == "1"',
    "weekly": '(build.env("WEEKLY") == "1" || build.env("NON_CRITICAL") == "1")',
}


def is_placeholder(condition: object) -> bool:
    return isinstance(condition, str) and bool(_PLACEHOLDER.fullmatch(condition))


def usual_condition(level: str, conditions: Iterable[str]) -> str | None:
    """When vLLM-Omni runs a level: for a label on a pull request, or for a build of main.

    `conditions` are those of the level's steps. A label that they ask for starts the level too.
    """
    if level != "ready" and level not in _ON_MAIN:
        return None
    own = level if level == "ready" else f"{level}-test"
    labels = dict.fromkeys([own, *_LABEL.findall(" ".join(conditions))])
    tests = " ||\n  ".join(f'build.pull_request.labels includes "{label}"' for label in labels)
    by_label = 'build.branch != "main" && ' + (f"(\n  {tests})" if len(labels) > 1 else tests)
    if level not in _ON_MAIN:
        return by_label
    return f'(build.branch == "main" && {_ON_MAIN[level]}) ||\n({by_label})'
