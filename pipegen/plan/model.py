"""A plan: what one upload holds, before any template has seen it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from pipegen.buildkite.graph import BARRIERS
from pipegen.buildkite.steps import Edge, Kind
from pipegen.catalog.expressions import Scope
from pipegen.catalog.jobs import GroupFields, JobFields
from pipegen.catalog.paths import PathPattern
from pipegen.plan.layers import Layers

Edges = tuple[Edge, ...] | None
"""None leaves the step's place to Buildkite's barriers. Any tuple, even an empty one, does not."""


@dataclass(frozen=True, eq=False)
class Job:
    """A job, or another kind of step, on one platform at one level."""

    name: str
    platform: str
    level: str | None
    """None for a setup step."""
    key: str
    kind: Kind
    spec: JobFields
    """The layers added up, with every expression evaluated."""
    gpus: int
    sources: tuple[PathPattern, ...]
    layers: Layers
    scope: Scope
    depends_on: Edges = None

    @property
    def is_setup(self) -> bool:
        return self.level is None

    @property
    def is_barrier(self) -> bool:
        return self.kind in BARRIERS

    @property
    def runner(self) -> str:
        return self.spec.runner or "shell"


@dataclass(frozen=True, eq=False)
class Group:
    name: str
    level: str | None
    key: str
    spec: GroupFields
    layers: Layers
    jobs: tuple[Job, ...]
    depends_on: Edges = None

    @property
    def is_barrier(self) -> bool:
        return False


Entry = Job | Group


@dataclass(frozen=True)
class Plan:
    platform: str
    levels: tuple[str, ...]
    fields: Mapping[str, Any]
    """The pipeline's top-level fields."""
    layers: Layers
    """Where those come from."""
    entries: tuple[Entry, ...]
    """In order: the setup steps, then each level."""
    external_keys: frozenset[str] = frozenset()

    def jobs(self) -> Iterator[Job]:
        return (entry for entry in walk(self.entries) if isinstance(entry, Job))


def walk(entries: Iterable[Entry]) -> Iterator[Entry]:
    """In the order of the document, a group before its members."""
    for entry in entries:
        yield entry
        if isinstance(entry, Group):
            yield from entry.jobs
