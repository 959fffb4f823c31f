"""A plan: what one upload holds, before any template has seen it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pipegen.buildkite.graph import BARRIERS, Graph, Node
from pipegen.buildkite.steps import Edge, Kind
from pipegen.catalog.expressions import Scope
from pipegen.catalog.jobs import GroupFields, JobFields
from pipegen.catalog.runners import Wrapper
from pipegen.plan.layers import Layers
from pipegen.repository.paths import PathPattern

if TYPE_CHECKING:
    from pipegen.catalog.timings import Timing

Edges = tuple[Edge, ...] | None
"""With None, the step waits for the barriers before it. With any tuple, even (), it does not."""


class _Step:
    kind: Kind
    spec: JobFields | GroupFields

    @property
    def is_barrier(self) -> bool:
        return self.kind in BARRIERS

    def field(self, name: str) -> Any:
        """The value of one of Buildkite's fields, or None."""
        values = vars(self.spec)
        return (self.spec.passthrough or {}).get(name, values.get(name, values.get(f"{name}_")))


@dataclass(frozen=True, eq=False)
class PlannedJob(_Step):
    """A job, or another kind of step, on one platform at one level."""

    name: str
    family: str
    """The name of its definition. It differs from `name` only for a variant."""
    platform: str
    level: str | None
    """None for a setup step."""
    key: str
    kind: Kind
    spec: JobFields
    """The merged layers, with every expression evaluated."""
    gpus: int
    sources: tuple[PathPattern, ...]
    layers: Layers
    scope: Scope
    depends_on: Edges = None
    timing: Timing | None = None
    on_request: bool = False
    """Whether it has been put behind a block step. Only a rendered plan has such jobs."""

    @property
    def is_setup(self) -> bool:
        return self.level is None

    @property
    def runner(self) -> str:
        return self.spec.runner or "shell"

    @property
    def wrapper(self) -> Wrapper | None:
        """What gets the job's commands in a variable. Its `command` is always set."""
        own = self.spec.wrapper or (Wrapper() if self.runner == "script" else None)
        if own is None or self.runner == "shell":
            return None
        return own.model_copy(update={"command": own.command or f'bash -c "${own.variable}"'})

    @property
    def does_work(self) -> bool:
        """Whether it is a command or trigger step, and not a setup step."""
        return self.level is not None and self.kind in ("command", "trigger")

    def waits_for(self, setup: PlannedJob) -> bool:
        """Wait and block steps need no edge to a setup step, since they come after it anyway."""
        return self.does_work and (self.spec.setup is None or setup.name in self.spec.setup)


@dataclass(frozen=True, eq=False)
class Group(_Step):
    name: str
    level: str | None
    key: str
    spec: GroupFields
    layers: Layers
    jobs: tuple[PlannedJob, ...]
    depends_on: Edges = None
    kind: Kind = "group"


PlanStep = PlannedJob | Group
E = TypeVar("E", bound=PlanStep)


@dataclass(frozen=True, eq=False)
class Plan:
    platform: str
    levels: tuple[str, ...]
    fields: Mapping[str, Any]
    """The pipeline's top-level fields."""
    layers: Layers
    """Where the top-level fields are written."""
    entries: tuple[PlanStep, ...]
    """In order: the setup steps, then each level."""
    external_keys: frozenset[str] = frozenset()
    level_env: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By level, the top-level variables that the plan's other levels do not have."""
    requested: frozenset[str] = frozenset()
    """The keys of jobs that somebody has asked for. They run at once even if they are optional."""

    @property
    def level(self) -> str:
        """The level of a plan that has only one."""
        [level] = self.levels
        return level

    def jobs(self) -> Iterator[PlannedJob]:
        return (job for entry in self.entries for job in members(entry))

    def is_optional(self, job: PlannedJob) -> bool:
        """Whether the job still has to be put behind a block step."""
        return bool(job.spec.optional) and not job.on_request and job.key not in self.requested

    @cached_property
    def graph(self) -> Graph[PlanStep]:
        return self.new_graph()

    def new_graph(self) -> Graph[PlanStep]:
        """Like `graph`, but not cached, to save memory."""
        setup = [job for job in self.jobs() if job.is_setup]

        def node(step: PlanStep, group: Group | None = None) -> Node[PlanStep]:
            found: Node[PlanStep] = Node(
                step, step.key, step.kind, step.depends_on, step.field, group, level=step.level
            )
            if isinstance(step, PlannedJob):
                found.setup = [own.key for own in setup if step.waits_for(own)]
                found.optional = self.is_optional(step)
            return found

        nodes = []
        for entry in self.entries:
            nodes.append(node(entry))
            if isinstance(entry, Group):
                nodes += (node(job, entry) for job in entry.jobs)
        return Graph(nodes)


def with_fields(step: E, **fields: Any) -> E:
    """The step with other values for some of its fields."""
    spec: Any = step.spec.model_copy(update=fields)
    return replace(step, spec=spec)


def members(entry: PlanStep) -> Sequence[PlannedJob]:
    return entry.jobs if isinstance(entry, Group) else (entry,)


def walk(entries: Iterable[PlanStep]) -> Iterator[PlanStep]:
    """In the order of the document, a group before its members."""
    for entry in entries:
        yield entry
        if isinstance(entry, Group):
            yield from entry.jobs


class _Rewrite(Protocol):
    def __call__(self, step: E, /) -> E: ...


def rewritten(plan: Plan, rewrite: _Rewrite) -> Plan:
    """The plan with each job and group replaced by what `rewrite` makes of it."""
    entries = (
        replace(rewrite(entry), jobs=tuple(map(rewrite, entry.jobs)))
        if isinstance(entry, Group)
        else rewrite(entry)
        for entry in plan.entries
    )
    return replace(plan, entries=tuple(entries))
