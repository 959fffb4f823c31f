"""A diff, ready to be shown. Nothing in it is secret."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipegen.lock.snapshot import PartName
from pipegen.review.diff.fields import FieldChange
from pipegen.review.diff.size import Size

Kind = Literal["added", "removed", "renamed", "moved", "changed"]
TestKind = Literal["unrun", "lost", "lost-cases", "deleted", "unread", "new-unrun", "gained"]
"""In the order in which they are shown."""


class StepPlace(NamedTuple):
    """One step, group or set of top-level fields in one pipeline."""

    pipeline: str
    part: PartName


class EditCase(NamedTuple):
    """The places in which a field has the same old value and the same new one."""

    field_change: FieldChange
    places: tuple[StepPlace, ...]


Edit = Sequence[EditCase]
"""One edit to one field. The text around the edit may differ from case to case."""


@dataclass(frozen=True)
class StepChange:
    """One thing for a reviewer to read, however many jobs and pipelines it touches."""

    kind: Kind
    places: tuple[StepPlace, ...]
    edits: tuple[Edit, ...] = ()
    """For a job that is added, its main fields."""
    old_name: str | None = None
    follows: PartName | None = None
    """The step that a moved step now follows. None if it comes first."""


@dataclass(frozen=True)
class PipelineChange:
    name: str
    before: Size | None
    after: Size | None


@dataclass(frozen=True)
class RuleEdit:
    """An edit to a selection rule, such as `when`, `sources` or a path set."""

    field_change: FieldChange
    pipelines: tuple[str, ...] = ()
    """Empty for a path set."""
    jobs: tuple[str, ...] = ()
    """For `sources`."""
    lost_builds: Sequence[str] = ()
    """For a condition: the kinds of build for which it no longer holds."""
    gained_builds: Sequence[str] = ()


@dataclass(frozen=True)
class FileEffect:
    """Jobs that a change to some files now selects, or no longer selects."""

    jobs: tuple[str, ...]
    pipelines: tuple[str, ...]
    is_gain: bool
    files: Sequence[str]


class RuleChanges(NamedTuple):
    edits: tuple[RuleEdit, ...] = ()
    effects: tuple[FileEffect, ...] = ()


class ChangedTest(NamedTuple):
    id: str
    old_id: str | None = None
    """If it was moved or renamed."""
    reason: str | None = None
    """If it runs nowhere, the likely reason. If it runs less than before, in what way."""

    @property
    def file(self) -> str:
        return self.id.partition("::")[0]


@dataclass(frozen=True)
class TestChange:
    kind: TestKind
    certain: bool
    pipelines: tuple[str, ...]
    """Empty for tests that run nowhere."""
    tests: Sequence[ChangedTest]

    @property
    def is_loss(self) -> bool:
        return self.kind not in ("new-unrun", "gained")


@dataclass(frozen=True)
class Diff:
    base: str
    head: str
    pipelines: tuple[PipelineChange, ...]
    """Only those that differ."""
    changes: tuple[StepChange, ...]
    rules: RuleChanges
    tests: tuple[TestChange, ...]

    @property
    def needs_review(self) -> bool:
        """Only adding a test does not."""
        return bool(self.pipelines or self.rules.edits) or any(c.is_loss for c in self.tests)


class Section(NamedTuple):
    """A heading and its lines, for the text and Markdown formats."""

    verb: str
    """The first word of the heading, if it is to stand out."""
    title: str
    lines: Sequence[str] = ()
    """Each starts with "-", "+" or a space, as in a unified diff."""
