"""A diff, ready to be shown. Nothing in it is secret."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipegen.review.diff.fields import FieldChange
from pipegen.review.snapshot import PartName

Kind = Literal["added", "removed", "renamed", "moved", "changed"]


class Place(NamedTuple):
    pipeline: str
    part: PartName


class Case(NamedTuple):
    """Places that have the same value before, and the same after."""

    change: FieldChange
    places: tuple[Place, ...]


@dataclass(frozen=True)
class Edit:
    """One edit to one field. The text around it may differ from case to case."""

    cases: tuple[Case, ...]

    @property
    def field(self) -> str:
        return self.cases[0].change.field

    @property
    def places(self) -> list[Place]:
        return [place for case in self.cases for place in case.places]


@dataclass(frozen=True)
class Entry:
    """One thing for a reviewer to read, however many jobs and pipelines it touches."""

    kind: Kind
    places: tuple[Place, ...]
    edits: tuple[Edit, ...] = ()
    """For a job that is added, its main fields."""
    old_name: str | None = None
    follows: PartName | None = None
    """What a moved step now comes after, unless it comes first."""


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
    entries: tuple[Entry, ...]
