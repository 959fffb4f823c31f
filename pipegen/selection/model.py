"""What selection is asked, and what it answers. Every decision keeps its reason."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from pipegen.buildkite.build import Build
from pipegen.plan.model import Plan, PlannedJob
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline

if TYPE_CHECKING:
    from pipegen.lock.snapshot import PartName
    from pipegen.repository.tree import Tree

ONLY_VARIABLE = "PIPEGEN_ONLY"
FAILED_IN_VARIABLE = "PIPEGEN_FAILED_IN"


@dataclass(frozen=True)
class BaseProject:
    """The project as it was before the change."""

    projects: tuple[LoadedProject, ...] = ()
    """One for each base commit at which the project's files differ from today's."""
    has_all_rules: bool = True
    """False if the base's `when` and `parts` could not be read, and may have changed."""
    changed_in_lock: frozenset[tuple[str, PartName]] = frozenset()
    """Each pipeline and part whose hash in the lock differs from the base's."""


@dataclass(frozen=True)
class Change:
    """A complete list of what a build changes."""

    files: tuple[str, ...]
    """From the top of the repository, under each name that links give them."""
    folders: tuple[str, ...] = ()
    """The files that are submodules or links to folders. Anything in them may have changed."""
    before: BaseProject = BaseProject()
    has_exact_base: bool = False
    """Whether the list is known to start at the commit that `before` is from."""
    tree: Tree | None = None
    """The checkout. Without it, no job has inputs."""
    old_trees: tuple[Tree, ...] = ()
    """The files at each base commit."""
    notes: tuple[str, ...] = ()


class UnknownChange(NamedTuple):
    """Anything may have changed."""

    because: str
    before: BaseProject = BaseProject()


EarlierResult = Literal["passed", "failed", "changed", "absent"]
"""`failed` also covers a job that was due but never finished. A `changed` job passed with other
commands, agents or shards."""


class EarlierBuild(NamedTuple):
    title: str
    commit: str
    results: Callable[[RenderedPipeline], Mapping[str, EarlierResult]]
    """By key, for each command and trigger step."""


@dataclass(frozen=True)
class Request:
    """All that selection needs from the command line, the environment and git."""

    platform: str
    levels: tuple[str, ...] | None
    """None stands for `--level auto`."""
    build: Build = field(default_factory=Build)
    change: Change | UnknownChange | None = None
    """None without `--changed`."""
    only: tuple[str, ...] = ()
    setup: bool = True
    dedupe: bool = False
    hardware: str | None = None
    build_only: tuple[str, ...] = ()
    """The names in `PIPEGEN_ONLY`."""
    failed_in: EarlierBuild | None = None
    """Leaves out the jobs that passed there."""

    @property
    def narrowed_by(self) -> tuple[str, ...]:
        names = [f"{ONLY_VARIABLE}={','.join(self.build_only)}"] if self.build_only else []
        earlier = (
            [f"rerunning what did not pass in {self.failed_in.title}"] if self.failed_in else []
        )
        return (*names, *earlier)


Runs = Literal["in-level", "named", "run-all", "unknown-changes", "needed", "no-dependants"]
Changed = Literal[
    "definition-changed", "setup-changed", "sources-changed", "no-sources", "unwatched-file"
]
InputChanged = Literal["tests-changed", "script-changed", "import-changed"]
Unchanged = Literal["ignored-changes", "sources-unchanged", "on-request"]
LeftOut = Literal["other-part", "not-named", "not-needed", "no-setup", "duplicate", "optional"]
Earlier = Literal["not-passed", "passed-earlier"]
Code = Runs | Changed | InputChanged | Unchanged | LeftOut | Earlier


class Reason(NamedTuple):
    code: Code
    """For programs. Unlike the text, it stays the same from one version to the next."""
    text: str


IGNORABLE = Reason("ignored-changes", "every changed file is under changes.ignore")
UNNEEDED = Reason("not-needed", "no job that runs needs it")


class Decision(NamedTuple):
    job: PlannedJob
    runs: bool
    code: Code
    reason: str


class Selection(NamedTuple):
    plan: Plan
    """What is left to render."""
    notes: tuple[str, ...]
    decisions: tuple[Decision, ...]


class Choice(NamedTuple):
    """A selection, rendered."""

    pipeline: RenderedPipeline
    """With `steps: []` if there is nothing to do."""
    levels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """One line each: why these levels, what was compared, why everything or nothing runs."""
    decisions: tuple[Decision, ...] = ()
    """One for each step of the levels, setup steps included, in order."""
    narrowed_by: tuple[str, ...] = ()
    """The settings that run only some jobs. With any, the build is not a full test."""


class Overview(NamedTuple):
    """What one request selects on several platforms, for `list`, `explain` and `check`."""

    request: Request
    platforms: Sequence[str]
    decisions: Mapping[tuple[str, str], Sequence[Decision]]
    """By platform and level, setup steps included. Levels that are not picked are missing."""
    notes: tuple[str, ...]
