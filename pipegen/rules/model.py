"""What a rule is, and what it is given. The same types serve `check` and `lint`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from pipegen.buildkite.build_env import BuildEnv
from pipegen.buildkite.schema import Schema
from pipegen.buildkite.steps import Step
from pipegen.catalog.settings import Settings
from pipegen.data import KeyPath
from pipegen.findings import Severity
from pipegen.jobscript.reader import ScriptReader, reader_for
from pipegen.jobscript.script import JobScript, script_of
from pipegen.plan.model import PlannedJob
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.repository.paths import PathPattern
from pipegen.repository.tree import Tree
from pipegen.text.source import Source
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text


@dataclass(frozen=True, eq=False)
class StepContext:
    """A step or group. Its commands are the ones that the author wrote, before any template."""

    step: Step
    name: str
    locate_in_document: Callable[[KeyPath], Location]
    build_env: BuildEnv
    commands: Sequence[str]
    script_overrides: Mapping[str, Any] = field(default_factory=dict)
    """Fields of the `JobScript` that a dialect decides, such as the folder."""
    interpolated: bool = True
    """Whether upload expands `$X` in `commands`."""
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    """Upload never expands `before` and `after`."""
    sources: Sequence[PathPattern] = ()
    planned: PlannedJob | None = None
    """The catalogue's job, if the step comes from one."""
    gpus: int = 0
    """The GPU count, if a dialect knows it."""

    def locate(self, path: KeyPath) -> Location:
        return self.locate_in_document(self.step.path + path)

    def at(self, *keys: str | int) -> Location:
        """Where a field is written, or else the step."""
        return self.locate((self.step.spelling(str(keys[0])), *keys[1:]) if keys else ())

    def at_command(self, fragment: str) -> Location:
        found = (path for path, line in self.lines.items() if fragment in line)
        return self.at(*next(found, ("commands", 0)))

    @property
    def lines(self) -> dict[KeyPath, str]:
        """All the job's commands, as written and in order, by field and index."""
        fields = {"before": self.before, "commands": self.commands, "after": self.after}
        return {(name, at): line for name in fields for at, line in enumerate(fields[name])}

    def number(self, field: str) -> int | None:
        """A numeric field, if the step has it and its value after upload is known."""
        text = self.build_env.expand(as_text(self.step.fields.get(field)))
        return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else None

    @property
    def is_skipped(self) -> bool:
        """Whether `skip`, its own or its group's, is certain to keep it from running."""
        return self.build_env.skips(self.step)

    @property
    def env(self) -> Mapping[str, Any]:
        env = self.step.fields.get("env")
        return env if isinstance(env, dict) else {}

    @cached_property
    def script(self) -> JobScript:
        commands = None if self.planned else self.commands
        script = script_of(self.step, self.build_env, self.planned, commands)
        return script._replace(**self.script_overrides) if self.script_overrides else script


@dataclass(frozen=True, eq=False)
class Upload:
    """One pipeline."""

    document: Mapping[str, Any]
    locate: Callable[[KeyPath], Location]
    build_env: BuildEnv
    subjects: Sequence[StepContext]
    tree: Tree | None
    """None where the repository's files are not known."""
    other_keys: Callable[[], Collection[str]] = frozenset
    """The step keys that other uploads may add to the build."""

    settings: Settings | None = None
    """None for `lint`."""

    @cached_property
    def jobs(self) -> Sequence[StepContext]:
        return [subject for subject in self.subjects if subject.step.kind == "command"]

    @cached_property
    def scripts(self) -> ScriptReader:
        tests = self.settings and self.settings.tests
        return reader_for(self.tree, tuple(tests.mounts) if tests else ())


@dataclass(frozen=True, eq=False)
class ProjectScope:
    """A whole project, for a rule that needs more than one pipeline."""

    project: LoadedProject
    uploads: Mapping[RenderedPipeline, Upload]
    tree: Tree | None
    schema: Schema
    today: date | None = None
    """The date of the run, for rules about deadlines."""


class Line(NamedTuple):
    """A place in a file that is not YAML, such as a script."""

    source: Source
    line: int
    column: int = 1


class Reporter(Protocol):
    """A rule calls this for each mistake. A waiver on any of `steps` silences the finding.

    `containing` points at some text inside the value, and `on_key` at its key. `severity` takes
    the place of the rule's own and of the project's choice, unless the rule is off.

    `cause` names what several mistakes may have in common, so that one edit mends them all. Of a
    rule's findings in one file with the same cause, only the first is shown, with a count.
    """

    def __call__(
        self,
        place: Location | Line,
        message: str,
        *steps: StepContext,
        containing: str = "",
        on_key: bool = False,
        severity: Severity | None = None,
        cause: str | None = None,
    ) -> None: ...


class Rule(NamedTuple):
    name: str
    severity: Severity
    """For `check`, unless the project chooses another."""
    description: str
    """What the rule finds, in a few words. The manual and `--help` show it."""
    check: Callable[[Upload, Reporter], None] | None = None
    """Called for each pipeline, by `check` and by `lint`."""
    check_project: Callable[[ProjectScope, Reporter], None] | None = None
    """Called once, by `check` only."""
    needs_tree: bool = False
    """Whether the rule misses findings when the repository's files are unknown."""
    stops_upload: bool = False
    """Whether Buildkite refuses such a pipeline. Only then is it an error for `lint`."""
    notes: Callable[[LoadedProject, Tree | None], Iterable[str]] | None = None
    """Remarks of `check` that do not fail it, even with `--strict`."""
