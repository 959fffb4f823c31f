"""What the rules about Python tests share: one reading of the tests, and each job's commands."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from pipegen.catalog.tests import TestSettings
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.commands.job_commands import Commands, JobCommands
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.runs import Inventory
from pipegen.project import LoadedProject
from pipegen.repository.text_files import read_source
from pipegen.repository.tree import Tree
from pipegen.rules.facts.scripts import may_be_made, position
from pipegen.rules.model import Line, ProjectScope, Reporter, StepContext, Upload
from pipegen.shell.calls import Call
from pipegen.text.source import Source
from pipegen.yaml.location import Location


class PytestCall(NamedTuple):
    upload: Upload
    job: StepContext
    call: Call
    selection: TestSelection
    job_calls: tuple[Call, ...]

    def report(self, report: Reporter, message: str, about: str = "") -> None:
        """`about` is the word of the command that the finding points at."""
        place, containing = position(self.call, self.job, self.upload)
        if isinstance(place, Location) and not any(
            about in line for line in self.job.lines.values()
        ):
            about = ""
        report(place, message, self.job, containing=about or containing)

    def may_be_made(self, path: str) -> bool:
        """Whether the job may find files there that the repository does not have."""
        return may_be_made(path, self.selection.suite.tree, self.job_calls)


@lru_cache(maxsize=2)
def _commands(tree: Tree, settings: TestSettings | None, needs_all: bool) -> Commands:
    """`check` needs all the tests. `lint` needs only those that its commands name."""
    suite = Suite(tree, settings)
    if needs_all:
        suite.read_all(suite.files)
    return Commands(suite)


def checked_suite(tree: Tree, project: LoadedProject) -> Suite:
    """The tests that `check` has read from this tree, for a caller that needs them afterwards."""
    return _commands(tree, project.catalog.settings.model.tests, True).suite


def commands_of(job: StepContext, upload: Upload) -> JobCommands:
    """Empty if the repository is not known, or has no Python tests."""
    settings = upload.settings.tests if upload.settings else None
    commands = upload.tree and _commands(upload.tree, settings, upload.settings is not None)
    if not (commands and commands.suite.files) or job.is_skipped:
        return JobCommands()
    return commands.of(job.script)


def pytest_calls(upload: Upload) -> Iterator[PytestCall]:
    for job in upload.jobs:
        found = commands_of(job, upload)
        for command in found.commands:
            if command.call:
                yield PytestCall(upload, job, command.call, command.selection, found.calls)


@lru_cache(maxsize=1)
def inventory_of(scope: ProjectScope) -> Inventory | None:
    if scope.tree is None:
        return None
    commands = _commands(scope.tree, scope.project.catalog.settings.model.tests, True)
    return Inventory(commands.suite, scope.uploads, commands)


def line_in(suite: Suite, path: str, line: int = 1, word: str = "") -> Line:
    """A place in a test file. With `word`, the first line that has it, if any does."""
    source = read_source(suite.tree.tree, path) or Source(path, "")
    if word and (offset := source.text.find(word)) >= 0:
        return Line(source, *source.position(offset))
    return Line(source, line)
