"""A diff, ready to be shown. Nothing in it is secret."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipegen.lock.snapshot import PartName
from pipegen.review.diff.fields import FieldChange

Kind = Literal["added", "removed", "renamed", "moved", "changed"]
TestKind = Literal["unrun", "lost", "lost-cases", "deleted", "unread", "new-unrun", "gained"]
"""What can happen to a test, in the order in which a diff shows it."""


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
    """For an added job, these are its main fields."""
    old_name: str | None = None
    follows: PartName | None = None
    """The step that a moved step now follows. None if it comes first."""


class Amount(NamedTuple):
    known: int
    unknown: tuple[str, ...] = ()
    """The jobs that `known` leaves out, since they have no limit or have not been measured."""


class Size(NamedTuple):
    jobs: Amount
    gpu_minutes: Amount | None
    """The worst case. None where no catalogue says how many GPUs the jobs have."""
    expected_gpu_minutes: Amount | None
    """None if no job has been measured."""
    critical_path_minutes: Amount
    expected_critical_path_minutes: Amount | None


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
    """Why it is lost or may be, or which of its cases are lost."""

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
    compared: tuple[str, ...]
    """The names of all the pipelines that were compared."""
    pipelines: tuple[PipelineChange, ...]
    """Only those that differ."""
    changes: tuple[StepChange, ...]
    rules: RuleChanges
    tests: tuple[TestChange, ...]

    @property
    def needs_review(self) -> bool:
        """False if nothing changes, or if tests are only added."""
        return bool(self.pipelines or self.rules.edits) or any(c.is_loss for c in self.tests)
