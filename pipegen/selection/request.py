"""Everything from outside that selection depends on, read once at the edge."""

from __future__ import annotations

from dataclasses import dataclass, field

from pipegen.buildkite.build import Build
from pipegen.project import Project


@dataclass(frozen=True)
class Change:
    """What a build changes. Unknown, empty and ignorable are three different states."""

    files: tuple[str, ...] | None
    """From the top of the repository. None if they cannot be known."""
    notes: tuple[str, ...] = ()
    """What was compared, or why that failed."""
    before: Project | None = None
    """The project without the change, if there is a base and it loads."""
    doubt: str | None = None
    """Why the files alone cannot be trusted."""


@dataclass(frozen=True)
class Request:
    platform: str
    levels: tuple[str, ...] | None
    """None picks them by the build."""
    build: Build = field(default_factory=Build)
    change: Change | None = None
    """None keeps the jobs whatever has changed."""
    only: tuple[str, ...] = ()
    setup: bool = True
    dedupe: bool = False
    hardware: str | None = None
