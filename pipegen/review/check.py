"""Everything that `pipegen check` asks of a project, in one run."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pipegen.buildkite.schema import Schema
from pipegen.bundled import BUNDLED
from pipegen.findings import Finding, PipegenError, in_order
from pipegen.project import Project
from pipegen.render.pipeline import Pipeline
from pipegen.review.lock.drift import drift
from pipegen.review.lock.model import LOCK_FILE, Lock, keeps_totals
from pipegen.review.lock.text import read_lock
from pipegen.rules.project import check_project
from pipegen.rules.tracked import tree_around
from pipegen.secrets import redacted
from pipegen.selection.cases import check_cases
from pipegen.source import read_bytes


def check(
    project: Project, pipelines: Sequence[Pipeline], schema: Schema | None = None
) -> tuple[Finding, ...]:
    """`pipelines` are all of the project's."""
    root = project.files.root
    # The paths in the example are made up.
    tree = None if root.resolve() == BUNDLED.resolve() else tree_around(root)
    return in_order(
        [
            *redacted(project.warnings),
            *check_project(project, pipelines, tree, schema),
            *check_cases(project),
            *check_lock(project, pipelines),
        ]
    )


def check_lock(
    project: Project, pipelines: Sequence[Pipeline], only: str | None = None
) -> list[Finding]:
    """`only` names the one pipeline whose drift is of interest."""
    try:
        lock = stored_lock(project.files.root)
    except PipegenError as error:
        return list(error.findings)
    file = (project.files.root / LOCK_FILE).as_posix()
    advice = "see `pipegen diff`, and run `pipegen lock` to accept"
    return [
        Finding(file, found.line, 1, "error", "lock-drift", f"{found}; {advice}")
        for found in drift(lock, pipelines, totals=keeps_totals(project))
        if only in (None, found.pipeline)
    ]


def stored_lock(root: Path) -> Lock:
    """A missing lock is an error, or deleting it would be a way to pass."""
    path = root / LOCK_FILE
    if not path.exists():
        message = "there is no lock; run `pipegen lock` and commit the file"
        raise PipegenError([Finding(path.as_posix(), 1, 1, "error", "no-lock", message)])
    return read_lock(path.as_posix(), read_bytes(path))
