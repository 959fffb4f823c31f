"""Pipeline files, once they have been read and their dialect translated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pipegen.buildkite.steps import Kind, Step
from pipegen.yaml.comments import Comment
from pipegen.yaml.location import Location


class ImportTarget(NamedTuple):
    platform: str
    level: str

    def __str__(self) -> str:
        return f"{self.platform}/{self.level}"


class ImportedMachine(NamedTuple):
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
    machine: ImportedMachine | None = None
    """Given by a dialect that names its hardware."""
    members: Sequence[SourceStep] = ()

    @property
    def step(self) -> Step:
        return Step((), self.kind, self.fields)

    @property
    def script(self) -> str:
        return "\n".join(self.values.get("commands", ()))


@dataclass(frozen=True, eq=False)
class SourcePipeline:
    target: ImportTarget
    fields: Mapping[str, Any]
    steps: Sequence[SourceStep]
    location: Location
    is_suite: bool = False
    """An AMD suite is the input of a template, so it says only part of what its steps hold."""
    comments: Sequence[Comment] = ()
    """Those that belong to the top-level fields."""
    when: str | None = None
    """The condition under which a bootstrap pipeline uploads it. Only the cut-over sets this."""
    runs_whole_when: str | None = None
    """The condition under which the bootstrap uploads all its jobs, whatever has changed."""

    def walk(self) -> Iterator[SourceStep]:
        for step in self.steps:
            yield step
            yield from step.members

    def jobs(self) -> list[SourceStep]:
        return [step for step in self.walk() if step.kind != "group"]

    @cached_property
    def groups(self) -> dict[SourceStep, SourceStep]:
        """The group of each step that is in one."""
        return {member: step for step in self.steps for member in step.members}

    def as_document(self) -> dict[str, Any]:
        def fields(step: SourceStep) -> dict[str, Any]:
            if step.kind != "group":
                return dict(step.fields)
            return {"group": None, **step.fields, "steps": list(map(fields, step.members))}

        return {**self.fields, "steps": list(map(fields, self.steps))}


@dataclass(frozen=True)
class Sources:
    """Everything that one import has read."""

    pipelines: Sequence[SourcePipeline]
    presets: Mapping[str, ImportedMachine] = field(default_factory=dict)
    path_sets: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Only those that the steps use."""
    run_all: Sequence[str] = ()
    setup: Mapping[str, Mapping[str, SourceStep]] = field(default_factory=dict)
    """The steps that the cut-over takes from bootstrap pipelines, by platform and name."""
    changes: Sequence[str] = ()
    """Each way in which the cut-over makes the render differ from the files."""
    to_do: Sequence[str] = ()
    """What the cut-over could not carry over."""

    @cached_property
    def by_platform(self) -> dict[str, list[SourcePipeline]]:
        found: dict[str, list[SourcePipeline]] = {}
        for pipeline in self.pipelines:
            found.setdefault(pipeline.target.platform, []).append(pipeline)
        return found

    def setup_pipelines(self) -> list[SourcePipeline]:
        """The setup steps of each platform, as a pipeline whose level is empty."""
        return [
            SourcePipeline(ImportTarget(platform, ""), {}, steps, steps[0].location)
            for platform, by_name in self.setup.items()
            if (steps := list(by_name.values()))
        ]
