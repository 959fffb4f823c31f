"""A diff, ready to be shown. Nothing in it is secret."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipegen.review.diff.fields import FieldChange
from pipegen.review.snapshot import PartName

Kind = Literal["added", "removed", "renamed", "moved", "changed"]


class Place(NamedTuple):
    """One step, group or set of top-level fields in one pipeline."""

    pipeline: str
    part: PartName


class Case(NamedTuple):
    """The places in which a field has the same old value and the same new one."""

    field_change: FieldChange
    places: tuple[Place, ...]


Edit = Sequence[Case]
"""One edit to one field. The text around the edit may differ from case to case."""


@dataclass(frozen=True)
class Change:
    """One thing for a reviewer to read, however many jobs and pipelines it touches."""

    kind: Kind
    places: tuple[Place, ...]
    edits: tuple[Edit, ...] = ()
    """For a job that is added, its main fields."""
    old_name: str | None = None
    follows: PartName | None = None
    """The step that a moved step now follows. None if it comes first."""


class Size(NamedTuple):
    jobs: int
    gpu_minutes: int | None
    """None where no catalogue says how many GPUs the jobs have."""


@dataclass(frozen=True)
class PipelineChange:
    name: str
    before: Size | None
    after: Size | None


@dataclass(frozen=True)
class Diff:
    base: str
    head: str
    pipelines: tuple[PipelineChange, ...]
    """Only those that differ."""
    changes: tuple[Change, ...]
