"""Pipeline files after they have been read, and their dialect translated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from pipegen.buildkite.steps import Kind, Step
from pipegen.data import grouped
from pipegen.dialects.model import Dialect, ToDo
from pipegen.yaml.comments import Comment
from pipegen.yaml.location import Location


class ImportTarget(NamedTuple):
    platform: str
    level: str

    def __str__(self) -> str:
        return f"{self.platform}/{self.level}"


class ImportedMachine(NamedTuple):
    """Where a step runs. The last three fields are those of a dialect's `NamedMachine`."""

    fields: Mapping[str, Any]
    """`agents`, `image` and `plugins`, and whatever else a preset gives."""
    gpus: int
    name: str
    catalogue_fields: Mapping[str, Any] = {}
    comment: str = ""
    is_placeholder: bool = False


@dataclass(frozen=True, eq=False)
class SourceStep:
    kind: Kind
    fields: Mapping[str, Any]
    """Buildkite's fields, in their usual spelling. The render must give these back."""
    values: Mapping[str, Any]
    """The same as fields of a catalogue's job or group."""
    location: Location
    comments: Sequence[Comment] = ()
    machine: ImportedMachine | None = None
    """Only a dialect that names its hardware sets this."""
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
    dialects: Sequence[Dialect] = ()
    """One for each YAML document."""
    comments: Sequence[Comment] = ()
    """The comments on the top-level fields."""
    when: str | None = None
    """The condition under which a bootstrap pipeline uploads it. Only the cut-over sets this."""

    @property
    def is_partial(self) -> bool:
        """Whether the files are the input of a template, which adds to each step."""
        return any(dialect.is_partial for dialect in self.dialects)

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
    presets: Sequence[ImportedMachine] = ()
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What to add to each platform's file, and under "" to the settings."""
    setup: Mapping[str, Mapping[str, SourceStep]] = field(default_factory=dict)
    """The steps that the cut-over takes from bootstrap pipelines, by platform and name."""
    changes: Sequence[str] = ()
    """Each way in which the cut-over makes the render differ from the files."""
    to_do: Sequence[ToDo] = ()
    """What could not be carried over."""

    @cached_property
    def by_platform(self) -> dict[str, list[SourcePipeline]]:
        return grouped(self.pipelines, lambda pipeline: pipeline.target.platform)

    def setup_pipelines(self) -> list[SourcePipeline]:
        """The setup steps of each platform, as a pipeline whose level is empty."""
        return [
            SourcePipeline(ImportTarget(platform, ""), {}, steps, steps[0].location)
            for platform, by_name in self.setup.items()
            if (steps := list(by_name.values()))
        ]
