"""Everything that `pipegen check` asks of a project, in one run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

from pipegen.buildkite.schema import Schema
from pipegen.catalog.bundled import is_example
from pipegen.catalog.files import LOCK_FILE
from pipegen.findings import Finding, PipegenError, in_order
from pipegen.lock.drift import drift
from pipegen.lock.model import Lock, keeps_totals
from pipegen.lock.text import read_lock
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.repository.tree import Tree
from pipegen.rules.facts.tracked import tree_around, unfinished_rules
from pipegen.rules.registry import RULE_NOT_RUN, all_rules
from pipegen.rules.run import check_project
from pipegen.selection.cases import check_cases
from pipegen.text.source import read_bytes

LOCK_DRIFT = "lock-drift"


@dataclass(frozen=True)
class CheckResult:
    findings: Sequence[Finding]
    notes: Sequence[str] = ()
    """Remarks that never fail the check."""


def check(
    project: LoadedProject,
    pipelines: Sequence[RenderedPipeline],
    schema: Schema | None = None,
    *,
    with_lock: bool = True,
    tree: Tree | None = None,
) -> CheckResult:
    """`pipelines` are all of the project's. `tree` is its `tracked_files`, if they are at hand."""
    findings, notes = list(project.warnings), []
    tree = tree or tracked_files(project, findings)
    git_failed = any(finding.rule == RULE_NOT_RUN.name for finding in findings)
    if not (tree or git_failed) and _is_about_files(project, pipelines):
        notes.append(f"git tracks no files here, so {unfinished_rules()}")
    notes += (note for rule in all_rules() if rule.notes for note in rule.notes(project, tree))
    if with_lock:  # before the rules, which can then reuse its memory
        findings += check_lock(project, pipelines, notes=notes)
    findings += check_project(project, pipelines, tree, schema, datetime.now(timezone.utc).date())
    findings += check_cases(project, tree)
    return CheckResult(in_order(findings), notes)


def tracked_files(project: LoadedProject, findings: list[Finding]) -> Tree | None:
    root = project.files.root
    return None if is_example(root) else tree_around(root, findings, project)


def _is_about_files(project: LoadedProject, pipelines: Sequence[RenderedPipeline]) -> bool:
    if is_example(project.files.root):
        return False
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
        Finding(file, found.line, 1, "error", LOCK_DRIFT, f"{found}; {advice}")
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
