"""The conditions that vLLM-Omni's uploader puts on the steps of a bootstrap pipeline.

They are in its Python code. The file has a placeholder for them, or nothing at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

UPLOADER = "upload_pipeline"
STEPS_FILE = "bootstrap-upload-steps.yml"
"""The uploader adds an `if` to the steps of a file with this name."""

_PLACEHOLDER = re.compile(r"__[A-Z_]+_IF__")
_SWITCH = re.compile(r'[\w.]*labels\s+includes\s+"([\w.:/-]+)"|[\w.]*env\("\w+"\)\s*==\s*"1"')
_ON_MAIN = {
    "merge": 'build.env("NIGHTLY") != "1" && build.env("WEEKLY") != "1"',
    "nightly": 'build.env("NIGHTLY") == "1"',
    "weekly": '(build.env("WEEKLY") == "1" || build.env("NON_CRITICAL") == "1")',
}


def is_placeholder(condition: object) -> bool:
    return isinstance(condition, str) and bool(_PLACEHOLDER.fullmatch(condition))


def unfiltered_condition(script: str) -> str | None:
    """When an upload step passes `--all`, which keeps every job whatever has changed.

    A longer script decides that in shell code, and vLLM-Omni's do so off pull requests.
    """
    if UPLOADER not in script or not re.search(r"--all(?![\w-])", script):
        return None
    return "build.pull_request.id == null" if "\n" in script.strip() else "true"


def with_each_label_alone(condition: str) -> Iterator[tuple[str, str]]:
    """Each label of a condition, and the condition in a build with no other label or variable."""
    for label in filter(None, _SWITCH.findall(condition)):
        yield label, _SWITCH.sub(lambda found: str(found[1] == label).lower(), condition)  # noqa: B023


def usual_condition(level: str, more_labels: Iterable[str]) -> str | None:
    """When vLLM-Omni runs a level: for a label on a pull request, or for a build of main."""
    if level != "ready" and level not in _ON_MAIN:
        return None
    own = level if level == "ready" else f"{level}-test"
    labels = dict.fromkeys([own, *more_labels])
    tests = " ||\n  ".join(f'build.pull_request.labels includes "{label}"' for label in labels)
    by_label = 'build.branch != "main" && ' + (f"(\n  {tests})" if len(labels) > 1 else tests)
    if level not in _ON_MAIN:
        return by_label
    return f'(build.branch == "main" && {_ON_MAIN[level]}) ||\n({by_label})'
