"""What `import` and `lint` ask a dialect."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pipegen.buildkite.steps import Step
from pipegen.data import KeyPath
from pipegen.findings import Finding, Problem
from pipegen.yaml.location import Location


class RunnerScript(NamedTuple):
    """A script that gets a job's commands in a variable."""

    script: str
    variable: str

    @property
    def command(self) -> str:
        return f"bash {self.script}"


class StepFacts(NamedTuple):
    """What `lint` has to know about a step besides its Buildkite fields."""

    private_keys: Collection[str] = ()
    """These never reach Buildkite."""
    added_fields: Mapping[str, Any] = {}
    """Buildkite fields that the private keys stand for."""
    sources: Mapping[KeyPath, str] = {}
    """The paths that select the step, each by its place in the step."""
    commands: Sequence[str] | None = None
    """What really runs, if that is not the step's `commands`."""
    working_dir: str = ""
    stops_on_failure: bool = True
    """False if only the status of the last command counts."""
    runner: RunnerScript | None = None
    """If the repository has this script, it decides what a failure does."""
    gpus: int = 0
    """0 if the step has none, or if the count is not known."""
    copies: Sequence[Step] = ()
    """Other jobs that the step gives, if they have commands of their own."""


class NamedMachine(NamedTuple):
    """A machine that a step asks for by name."""

    name: str
    gpus: int | None
    """None if only `fields` can tell."""
    fields: Mapping[str, Any]
    """The step fields that it gives."""
    catalogue_fields: Mapping[str, Any] = {}
    """More fields for its hardware entry."""
    comment: str = ""
    is_placeholder: bool = False
    """The files do not say what this machine is, so the user has to fill it in."""


class Translation(NamedTuple):
    fields: dict[str, Any]
    """Buildkite's fields."""
    catalogue_fields: dict[str, Any]
    """Job fields that Buildkite does not have, such as `sources`."""
    machine: NamedMachine | None = None
    group: Location | None = None
    """Where the label of the step's group is written, if the file has no group step for it."""


class ToDo(NamedTuple):
    """Something that the user has to do after an import. Equal texts are shown once."""

    subject: str
    """A platform, a level, or a file and line. It may be empty."""
    text: str


class UploadScript(NamedTuple):
    """A project's own program for `buildkite-agent pipeline upload`."""

    program: str
    plain_options: Collection[str]
    run_all_option: str
    """It turns selection by changed files off."""
    advice: Mapping[str, str]
    """What replaces each other option in a catalogue."""


class Dialect(ABC):
    """The meaning of one YAML document."""

    is_partial = False
    """Whether a template or generator adds much to each step, so that the file is no pipeline."""
    is_ordered = True
    """False if the generator sorts the steps."""
    platform = ""
    """The platform of the steps, if the dialect's own files name it."""
    top_level_keys: Collection[str] = ()
    """Private keys beside `steps`."""
    outside_keys: Collection[str] = ()
    """The keys of steps that the template adds."""
    mounts: Sequence[str] = ()
    """Where the jobs find the repository's files."""

    def __init__(self, document: Any, location: Location) -> None:
        self.document = document
        self.location = location

    @abstractmethod
    def facts(self, step: Step) -> StepFacts: ...

    @abstractmethod
    def mistakes(self) -> Iterator[Problem]:
        """What the dialect's own tools refuse, or silently get wrong."""

    @abstractmethod
    def translate(
        self, step: Step, platform: str, level: str, findings: list[Finding]
    ) -> Translation | None:
        """The step on a platform and level, or None if it does not run there."""

    def settings(self, platform: str, level: str) -> dict[str, dict[str, Any]]:
        """What the translated steps need in the platform's file, and under "" in the settings."""
        return {}

    def to_do(self, platform: str) -> Iterator[ToDo]:
        """What the files do not say, and the catalogue needs."""
        return iter(())

    def targets(self, platform: str, level: str) -> list[tuple[str, str]]:
        """The platforms and levels of the steps, if the dialect decides that.

        The arguments are the user's choice, and may be empty.
        """
        return []

    def machines(self) -> Sequence[NamedMachine]:
        """Machines to keep even if no step uses them."""
        return ()

    def computes_condition(self, step: Step) -> bool:
        """Whether the uploader's code, and not the file, has the step's `if`."""
        return False


def is_path(entry: str) -> bool:
    """In a list of paths, a bare word may be the name of a path set."""
    return "/" in entry or "." in entry


def as_path(entry: str) -> str:
    """Spelt so that the catalogue reads a path, and not the name of a set or an exclusion."""
    return entry if is_path(entry) and not entry.startswith("!") else f"./{entry}"
