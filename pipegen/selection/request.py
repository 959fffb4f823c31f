"""Everything from outside that selection depends on, read once at the edge."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from pipegen.buildkite.build import Build
from pipegen.project import LoadedProject

if TYPE_CHECKING:
    from pipegen.repository.tree import Tree

ONLY_VARIABLE = "PIPEGEN_ONLY"


class LockLine(NamedTuple):
    pipeline: str
    role: str
    name: str


@dataclass(frozen=True)
class BaseProject:
    """What is known about the project without the change."""

    projects: tuple[LoadedProject, ...] = ()
    """The project at each base commit at which it was different."""
    has_all_rules: bool = True
    """False if the base may have had selection rules that neither these nor the new project has."""
    relocked: frozenset[LockLine] = frozenset()
    """The lines of the lock whose hashes have changed."""


@dataclass(frozen=True)
class Change:
    """A complete list of what a build changes."""

    files: tuple[str, ...]
    """From the top of the repository, under each name that links give them."""
    folders: tuple[str, ...] = ()
    """The files that are submodules or links to folders. Anything in them may have changed."""
    before: BaseProject = BaseProject()
    is_compared: bool = False
    """Whether `before` is from exactly the commit that the list starts at."""
    tree: Tree | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class UnknownChange:
    """Anything may have changed."""

    because: str
    before: BaseProject = BaseProject()


@dataclass(frozen=True)
class Request:
    platform: str
    levels: tuple[str, ...] | None
    """None picks them by the build."""
    build: Build = field(default_factory=Build)
    change: Change | UnknownChange | None = None
    """None keeps the jobs whatever has changed."""
    only: tuple[str, ...] = ()
    setup: bool = True
    dedupe: bool = False
    hardware: str | None = None
    build_only: tuple[str, ...] = ()
    """As `only`, but from the build's variable, which all of the build's uploads see."""
