"""A pipeline file, once it has been read and its dialect translated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pipegen.buildkite.steps import Kind, Step
from pipegen.yaml.comments import Comment
from pipegen.yaml.location import Location


class Machine(NamedTuple):
    """The fields that say where a step runs, and what they tell about that place."""

    fields: Mapping[str, Any]
    gpus: int
    name: str


@dataclass(frozen=True, eq=False)
class SourceStep:
    kind: Kind
    fields: Mapping[str, Any]
    """In Buildkite's words and in one spelling: what the render has to give back."""
    values: Mapping[str, Any]
    """The same in the catalogue's words."""
    location: Location
    comments: Sequence[Comment] = ()
    machine: Machine | None = None
    """Given by a dialect that names its hardware."""
    members: Sequence[SourceStep] = ()

    @property
    def step(self) -> Step:
        return Step((), self.kind, self.fields)


@dataclass(frozen=True)
class SourcePipeline:
    fields: Mapping[str, Any]
    steps: Sequence[SourceStep]
    location: Location
    is_suite: bool
    """An AMD suite is the input of a template, so it says only part of what its steps hold."""
    presets: Sequence[Machine]
    path_sets: Mapping[str, Sequence[str]]
    comments: Sequence[Comment]
    """Those that belong to the top-level fields."""
    closing_comments: Sequence[str]

    def walk(self) -> Iterator[SourceStep]:
        for step in self.steps:
            yield step
            yield from step.members

    def jobs(self) -> list[SourceStep]:
        return [step for step in self.walk() if step.kind != "group"]


class Target(NamedTuple):
    platform: str
    level: str

    def __str__(self) -> str:
        return f"{self.platform}/{self.level}"
