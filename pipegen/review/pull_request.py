"""What `pipegen review` says about a change: the findings of `check`, and the diff."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pipegen.findings import Finding, PipegenError, counted, in_order, refusal
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError
from pipegen.review.check import LOCK_DRIFT, CheckResult
from pipegen.review.diff.compare import compare
from pipegen.review.diff.formats import as_markdown
from pipegen.review.diff.model import Diff
from pipegen.review.diff.sides import sides_since
from pipegen.rules.tests import checked_suite
from pipegen.selection.change import History
from pipegen.text import markdown
from pipegen.text.budget import first_within
from pipegen.text.secrets import redacted

# A Buildkite annotation and a GitHub job summary each take 1 MiB.
_BYTES_PER_LIST = 100_000
_BYTES_FOR_DIFF = 400_000


@dataclass(frozen=True)
class Review:
    findings: Sequence[Finding]
    fails: bool
    notes: Sequence[str]
    diff: Diff | None
    """If there is none, a note says why."""

    @property
    def style(self) -> str:
        """Of the annotation. A lost test fails no check, but a reviewer must not miss it."""
        if self.fails:
            return "error"
        if self.findings or not self.diff or any(each.is_loss for each in self.diff.tests):
            return "warning"
        return "info" if self.diff.needs_review else "success"

    def to_markdown(self) -> str:
        errors = [finding for finding in self.findings if finding.severity == "error"]
        warnings = [finding for finding in self.findings if finding.severity == "warning"]
        counts = {"error": len(errors), "warning": len(warnings)}
        found = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
        verdict = "failed" if self.fails else "passed"
        parts = [
            f"### pipegen check {verdict}{found and f' with {found}'}\n",
            _bullets(list(map(_finding, self._shortened([*errors, *warnings])))),
            *(
                f"{each}\n"
                for each in first_within(map(markdown.message, self.notes), _BYTES_PER_LIST)
            ),
            as_markdown(self.diff, _BYTES_FOR_DIFF) if self.diff else "",
        ]
        return "\n".join(filter(None, parts))

    def _shortened(self, findings: list[Finding]) -> list[Finding]:
        """One edit makes many pipelines differ from the lock. The diff says how, in fewer lines."""
        drift = [finding for finding in findings if finding.rule == LOCK_DRIFT]
        if not self.diff or len(drift) < 2:
            return findings
        first = replace(drift[0], message=f"{drift[0].message} (and {len(drift) - 1:,} more)")
        return [first, *(finding for finding in findings if finding.rule != LOCK_DRIFT)]


def review(
    checked: CheckResult,
    history_of: Callable[[LoadedProject], History],
    *,
    fails: bool,
) -> Review:
    """Whatever keeps the diff from being made, the findings are still shown."""
    notes, diff = list(checked.notes), None
    if not checked.project:
        notes.append("there is no diff, since the catalogue has errors")
    else:
        try:
            diff = _diff(checked, history_of(checked.project), notes)
        except GitError as error:
            notes.append(f"there is no diff: {error}")
        except PipegenError as error:
            first = error.findings[0]
            place = f"{first.file}:{first.line}: " if first.file else ""
            notes.append(f"there is no diff: {place}{first.message}")
    # A note may quote git, and git may quote a URL with a password.
    hidden = redacted(Finding.unplaced("", note) for note in notes)
    findings = redacted(in_order(checked.findings))
    return Review(findings, fails, [note.message for note in hidden], diff)


def _diff(checked: CheckResult, history: History, notes: list[str]) -> Diff:
    base = history.base
    if not base.commits:
        raise refusal("unknown-base", base.doubt or "the base is unknown")
    notes.append(f"the base is {base.title or base.commits[0][:12]}")
    if base.doubt:
        notes.append(f"the diff may start at the wrong commit: {base.doubt}")
    tree, project = checked.tree or history.tree, history.project
    old, new = sides_since(base.commits[0], tree, project.files, history.schema)
    return compare(old, replace(new, suite=checked_suite(tree, project)))


def _finding(finding: Finding) -> str:
    place = f"{markdown.code(f'{finding.file}:{finding.line}')} " if finding.file else ""
    rule = markdown.code(finding.rule)
    return f"**{finding.severity}** {place}{markdown.message(finding.message)} {rule}"


def _bullets(items: Sequence[str]) -> str:
    kept = first_within((f"- {item}\n" for item in items), _BYTES_PER_LIST)
    missing = len(items) - len(kept)
    notice = f"\n**Cut to fit: {missing:,} more.** Run `pipegen check` to see everything.\n"
    return "".join(kept) + (notice if missing else "")
