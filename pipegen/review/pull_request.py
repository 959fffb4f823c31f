"""What `pipegen review` says about a change: the findings of `check`, and the diff."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from pipegen.buildkite.schema import Schema
from pipegen.findings import Finding, PipegenError, counted, in_order, refusal
from pipegen.inventory.collection.suite import Suite
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError
from pipegen.review.check import LOCK_DRIFT, CheckResult, check, tracked_files
from pipegen.review.diff.compare import compare
from pipegen.review.diff.formats import as_markdown
from pipegen.review.diff.model import Diff
from pipegen.review.diff.sides import sides_since
from pipegen.rules.facts.tests import checked_suite
from pipegen.selection.change import History
from pipegen.text import markdown
from pipegen.text.budget import first_within
from pipegen.text.secrets import redacted, redacted_texts
from pipegen.workers import cores, in_background

# A Buildkite annotation and a GitHub job summary each take 1 MiB.
_BYTES_PER_LIST = 100_000
_BYTES_FOR_DIFF = 400_000


class _ShownDiff(NamedTuple):
    notes: list[str]
    markdown: str = ""
    """Empty if there is no diff. A note then says why."""
    style: str = "warning"


@dataclass(frozen=True)
class Review:
    findings: Sequence[Finding]
    notes: Sequence[str]
    diff: str
    """As Markdown."""
    style: str
    """Of the annotation, if the check passes."""

    @classmethod
    def of(cls, checked: CheckResult, diff: _ShownDiff) -> Review:
        # A note may quote git, and git may quote a URL with a password.
        notes = redacted_texts([*checked.notes, *diff.notes])
        style = "warning" if checked.findings else diff.style
        return cls(redacted(in_order(checked.findings)), notes, diff.markdown, style)

    @classmethod
    def of_errors(cls, findings: Sequence[Finding]) -> Review:
        note = "there is no diff, since the catalogue has errors"
        return cls.of(CheckResult(findings), _ShownDiff([note]))

    def to_markdown(self, has_failed: bool) -> str:
        errors = [finding for finding in self.findings if finding.severity == "error"]
        warnings = [finding for finding in self.findings if finding.severity == "warning"]
        counts = {"error": len(errors), "warning": len(warnings)}
        found = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
        verdict = "failed" if has_failed else "passed"
        parts = [
            f"### pipegen check {verdict}{found and f' with {found}'}\n",
            _bullets(list(map(_finding, self._shortened([*errors, *warnings])))),
            *(
                f"{each}\n"
                for each in first_within(map(markdown.message, self.notes), _BYTES_PER_LIST)
            ),
            self.diff,
        ]
        return "\n".join(filter(None, parts))

    def _shortened(self, findings: list[Finding]) -> list[Finding]:
        """One edit makes many pipelines differ from the lock. The diff says how, in fewer lines."""
        drift = [finding for finding in findings if finding.rule == LOCK_DRIFT]
        if not self.diff or len(drift) < 2:
            return findings
        first = replace(drift[0], message=f"{drift[0].message} (and {len(drift) - 1:,} more)")
        return [first, *(finding for finding in findings if finding.rule != LOCK_DRIFT)]


def review(project: LoadedProject, schema: Schema, history: Callable[[], History]) -> Review:
    """Another process makes the diff while the rules run. Both use one reading of the tests."""
    pipelines, tree = project.pipelines(compact=True), tracked_files(project, [])
    diff = partial(_shown_diff, history, checked_suite(tree, project) if tree else None)
    with in_background(diff) if cores() > 1 else nullcontext(diff) as wait_for_diff:
        return Review.of(check(project, pipelines, schema, tree=tree), wait_for_diff())


def _shown_diff(history: Callable[[], History], suite: Suite | None) -> _ShownDiff:
    """Whatever keeps the diff from being made, the findings are still shown."""
    notes: list[str] = []
    try:
        diff = _diff(history(), suite, notes)
    except GitError as error:
        return _ShownDiff([*notes, f"there is no diff: {error}"])
    except PipegenError as error:
        first = error.findings[0]
        place = f"{first.file}:{first.line}: " if first.file else ""
        return _ShownDiff([*notes, f"there is no diff: {place}{first.message}"])
    # A lost test fails no check, but a reviewer must not miss it.
    has_loss = any(each.is_loss for each in diff.tests)
    style = "warning" if has_loss else "info" if diff.needs_review else "success"
    return _ShownDiff(notes, as_markdown(diff, _BYTES_FOR_DIFF), style)


def _diff(history: History, suite: Suite | None, notes: list[str]) -> Diff:
    base = history.base
    if not base.commits:
        raise refusal("unknown-base", base.doubt or "the base is unknown")
    notes.append(f"the base is {base.title or base.commits[0][:12]}")
    if base.doubt:
        notes.append(f"the diff may start at the wrong commit: {base.doubt}")
    tree = suite.tree.tree if suite else history.tree
    old, new = sides_since(base.commits[0], tree, history.project.files, history.schema)
    return compare(old, replace(new, suite=suite))


def _finding(finding: Finding) -> str:
    place = f"{markdown.code(f'{finding.file}:{finding.line}')} " if finding.file else ""
    rule = markdown.code(finding.rule)
    return f"**{finding.severity}** {place}{markdown.message(finding.message)} {rule}"


def _bullets(items: Sequence[str]) -> str:
    kept = first_within((f"- {item}\n" for item in items), _BYTES_PER_LIST)
    missing = len(items) - len(kept)
    notice = f"\n**Cut to fit: {missing:,} more.** Run `pipegen check` to see everything.\n"
    return "".join(kept) + (notice if missing else "")
