"""A rendered pipeline as named parts. The lock, `diff` and `--changed` all compare these."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from pipegen.buildkite.steps import walk
from pipegen.data import grouped, without
from pipegen.lock.differences import canonical
from pipegen.plan.model import Group, PlanStep
from pipegen.plan.model import walk as walk_plan
from pipegen.render.pipeline import RenderedJob, RenderedPipeline

H = TypeVar("H", bound=Hashable)

Role = Literal["pipeline", "setup", "group", "job"]


class PartName(NamedTuple):
    role: Role
    name: str = ""

    @classmethod
    def of(cls, step: PlanStep) -> PartName:
        role: Role = "group" if isinstance(step, Group) else "setup" if step.is_setup else "job"
        return cls(role, step.name)

    def __str__(self) -> str:
        if self.role == "pipeline":
            return "the top-level fields"
        return self.name if self.role == "job" else f"{self.role} {self.name}"


TOP_LEVEL = PartName("pipeline")


@dataclass(frozen=True, eq=False)
class Part:
    """A step, a group without its members, or a pipeline without its steps."""

    name: PartName
    fields: Mapping[str, Any]
    group: PartName | None = None
    job: RenderedJob | None = None

    @cached_property
    def canonical(self) -> str:
        """Locks hold hashes of this text. A change to it needs a new lock version."""
        env = self.fields.get("env")
        # Upload expands the top-level variables in order.
        order = list(env) if self.name == TOP_LEVEL and isinstance(env, dict) else None
        group = self.group and self.group.name
        return canonical([self.fields, group, order])


Snapshot = dict[PartName, Part]


def snapshot_of(pipeline: RenderedPipeline) -> Snapshot:
    """In the order of the document, a group before its members."""
    parts = {TOP_LEVEL: Part(TOP_LEVEL, without(pipeline.document, "steps"))}
    planned = walk_plan(pipeline.plan.entries if pipeline.plan else ())
    jobs = iter(pipeline.jobs)
    groups: dict[object, PartName] = {}
    taken: Counter[PartName] = Counter()
    for step in walk(pipeline.document):
        entry = next(planned, None)
        job = None if step.kind == "group" else next(jobs)
        role: Role = "job" if job else "group"
        name = wanted = PartName.of(entry) if entry else PartName(role, step.key or step.title)
        # Steps without keys may share a title, as every `wait` does.
        while name in parts:
            taken[wanted] += 1
            name = PartName(role, f"{wanted.name} ({taken[wanted] + 1})")
        if job is None:
            groups[step.path] = name
        fields = step.fields if job else without(step.fields, "steps")
        parts[name] = Part(name, fields, groups[step.group.path] if step.group else None, job)
    return parts


def group_fields(part: Part, parts: Snapshot) -> Mapping[str, Any]:
    return parts[part.group].fields if part.group else {}


def displaced(before: Iterable[H], after: Iterable[H]) -> list[H]:
    """The fewest items that must move to turn the old order into the new one."""
    old_place = {item: place for place, item in enumerate(before)}
    shared = [item for item in after if item in old_place]
    # The items that stay are a longest increasing subsequence of their old positions.
    run_ends: list[int] = []
    predecessor: dict[int, int | None] = {}
    for place in map(old_place.__getitem__, shared):
        length = bisect_left(run_ends, place)
        predecessor[place] = run_ends[length - 1] if length else None
        run_ends[length : length + 1] = [place]
    staying = set()
    link = run_ends[-1] if run_ends else None
    while link is not None:
        staying.add(link)
        link = predecessor[link]
    return [item for item in shared if old_place[item] not in staying]


def reordered(before: Iterable[PartName], after: Snapshot) -> list[PartName]:
    """The steps and groups that have moved among their siblings. A group moves as one."""
    old_order: dict[PartName | None, dict[PartName, None]] = {}
    for name in before:
        if name in after and name != TOP_LEVEL:
            part = after[name]
            if part.job and part.job.on_request:
                continue  # it names all that it waits for, so its place means nothing
            old_order.setdefault(part.group, {})[name] = None
            if part.group:  # a group stands where its first member does
                old_order.setdefault(after[part.group].group, {})[part.group] = None
    return [
        name
        for group, members in siblings(after).items()
        for name in displaced(old_order.get(group, ()), members)
    ]


def siblings(parts: Snapshot) -> dict[PartName | None, list[PartName]]:
    """The members of each group in order. None stands for the pipeline itself."""
    return grouped((name for name in parts if name != TOP_LEVEL), lambda name: parts[name].group)
