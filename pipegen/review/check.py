"""Everything that `pipegen check` asks of a project, in one run."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from pipegen.buildkite.schema import Schema
from pipegen.catalog.bundled import BUNDLED
from pipegen.catalog.files import LOCK_FILE
from pipegen.findings import Finding, PipegenError, in_order
from pipegen.lock.drift import drift
from pipegen.lock.model import Lock, keeps_totals
from pipegen.lock.text import read_lock
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.rules.checks.merge_queue import merge_queue_notes
from pipegen.rules.registry import RULE_NOT_RUN
from pipegen.rules.run import check_project
from pipegen.rules.tracked import tree_around, unfinished_rules
from pipegen.selection.cases import check_cases
from pipegen.text.source import read_bytes


def check(
    project: LoadedProject,
    pipelines: Sequence[RenderedPipeline],
    schema: Schema | None = None,
    notes: list[str] | None = None,
    *,
    with_lock: bool = True,
) -> tuple[Finding, ...]:
    """`pipelines` are all of the project's. `notes` takes remarks that never fail the check."""
    findings = list(project.warnings)
    root = project.files.root
    # The paths in the example are made up.
    is_example = root.resolve() == BUNDLED.resolve()
    tree = None if is_example else tree_around(root, findings, project)
    is_unexplained = not (tree or is_example or any(f.rule == RULE_NOT_RUN.name for f in findings))
    if notes is not None and is_unexplained and _is_about_files(project, pipelines):
        notes.append(f"git tracks no files here, so {unfinished_rules()}")
    if notes is not None:
        notes += merge_queue_notes(project, tree)
    return in_order(
        [
            *findings,
            # The lock goes first, so that the rules can reuse its memory.
            *(check_lock(project, pipelines, notes=notes) if with_lock else ()),
            *check_project(project, pipelines, tree, schema, datetime.now(timezone.utc).date()),
            *check_cases(project, tree),
        ]
    )


def _is_about_files(project: LoadedProject, pipelines: Sequence[RenderedPipeline]) -> bool:
    has_sources = any(job.planned and job.planned.sources for p in pipelines for job in p.jobs)
    return has_sources or project.catalog.settings.model.tests is not None


def check_lock(
    project: LoadedProject,
    pipelines: Sequence[RenderedPipeline],
    only: str | None = None,
    notes: list[str] | None = None,
) -> list[Finding]:
    """`only` names the one pipeline whose drift is of interest."""
    try:
        lock = stored_lock(project.files.root)
    except PipegenError as error:
        return list(error.findings)
    file = (project.files.root / LOCK_FILE).as_posix()
    if lock.version == 1 and notes is not None:
        notes.append(f"{file} has format 1, which lacks the selection rules; run `pipegen lock`")
    advice = "see `pipegen diff`, and run `pipegen lock` to accept"
    return [
        Finding(file, found.line, 1, "error", "lock-drift", f"{found}; {advice}")
        for found in drift(project, lock, pipelines, totals=keeps_totals(project))
        if only in (None, found.pipeline)
    ]


def stored_lock(root: Path) -> Lock:
    """A missing lock is an error, or deleting it would be a way to pass."""
    path = root / LOCK_FILE
    if not path.exists():
        message = "there is no lock; run `pipegen lock` and commit the file"
        raise PipegenError([Finding(path.as_posix(), 1, 1, "error", "no-lock", message)])
    return read_lock(path.as_posix(), read_bytes(path))
