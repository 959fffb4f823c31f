"""The tests of one side, and its test commands in a form that two sides can compare."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import takewhile

from pipegen.data import grouped
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.commands.job_commands import Commands, TestCommand
from pipegen.inventory.model import TestFunction
from pipegen.inventory.runs import Inventory, ScriptJob, TestJob
from pipegen.jobscript.script import JobScript
from pipegen.review.diff.lost_tests.affected_files import settings_of
from pipegen.review.diff.lost_tests.definitions import Definitions, Parser
from pipegen.review.diff.lost_tests.skip_conditions import SkipConditions


class SideTests:
    def __init__(self, suite: Suite, changed_files: Collection[str], parse: Parser) -> None:
        self.suite, self.changed_files = suite, changed_files
        self.jobs: list[ScriptJob] = []
        self._commands = Commands(suite)
        self.inventory = Inventory(suite, commands=self._commands)
        self.definitions = Definitions(suite, parse)
        self.conditions = SkipConditions(self.definitions)
        self._ids = cache(lambda selection: {test.id for test in selection.tests})

    def share_traces(self, other: SideTests) -> None:
        self._commands.reader = other._commands.reader

    def changed_scripts(self, script: JobScript) -> list[str]:
        """The changed files, other than tests, that hold some of a job's commands."""
        if not self.changed_files:
            return []
        paths = self._commands.reader.files_run(script).intersection(self.changed_files)
        return sorted(path for path in paths if not self.suite.is_test_file(path))

    @cached_property
    def commands(self) -> list[JobCommand]:
        """Add every job to the inventory before you ask."""
        jobs = self.inventory.jobs
        return [JobCommand(self, job, command) for job in jobs for command in job.found.commands]

    def commands_of(self, test: TestFunction, pipeline: str) -> list[JobCommand]:
        """Those that run the test, or may."""
        jobs = dict.fromkeys(
            run.job for run in self.inventory.runs(test) if run.pipeline == pipeline
        )
        commands = (each for job in jobs for each in self._by_job[pipeline, job])
        return [each for each in commands if test.id in self._ids(each.command.selection)]

    @cached_property
    def _by_job(self) -> dict[tuple[str, str], list[JobCommand]]:
        return grouped(self.commands, lambda each: (each.job.pipeline, each.job.name))


@dataclass(frozen=True, eq=False)
class JobCommand:
    side: SideTests
    job: TestJob
    command: TestCommand

    @property
    def gpus(self) -> int:
        return self.job.gpus

    @cached_property
    def key(self) -> Hashable:
        """Commands with equal keys do the same with a test file that is not affected."""
        selection = self.command.selection
        return (
            (self.job.pipeline, self.gpus, self.settings, self.unread, self.command.is_certain),
            (selection.places.cwd, repr(settings_of(selection.config))),
            (*selection.arguments.options, *selection.arguments.unknown),
            (*selection.search.targets, None, *selection.missing),
            tuple(plugin.module.path for plugin in selection.search.plugins),
        )

    @cached_property
    def settings(self) -> frozenset[tuple[str, str]]:
        """Its variables, options and pytest's settings, which a skip condition may read."""
        call, selection = self.command.call, self.command.selection
        values = {name: str(value) for name, value in selection.config.values.items()}
        values |= {name: word.text for name, word in call.env.items()} if call else {}
        for line in selection.config.words("env"):  # of pytest-env
            name, _, value = line.partition("=")
            values[name.rpartition(":")[2]] = value
        for option in selection.arguments.options:
            if option.name.startswith("--"):
                value = option.value.text if option.value else ""
                values[option.name] = f"{values.get(option.name, '')} {value}"
        return frozenset(values.items())

    @cached_property
    def unread(self) -> Hashable:
        """All that may decide what it runs, where reading cannot tell. None if reading can."""
        call, selection = self.command.call, self.command.selection
        if self.command.is_certain and selection.knows_options and not self.job.found.doubts:
            return None
        if self._changed_scripts:
            return self  # equal to no command of the other side
        if call is None:
            return self.job.script, *map(selection.config.words, ("addopts", "testpaths"))
        earlier = takewhile(lambda other: other is not call, self.job.found.calls)
        own = (word for word in call.words if not (word.known and selection.knows_options))
        return (*own, *(other.words for other in earlier if other.name not in ("echo", "printf")))

    @property
    def why_it_differs(self) -> str:
        settings = [p for p in self.side.changed_files if p == self.command.selection.config.file]
        what = next(iter((*self._changed_scripts, *settings)), f"the job {self.job.name}")
        doubts = (*self.job.found.doubts, "pytest runs only under a condition")
        return f"{what} changed, and {doubts[0]}"

    @cached_property
    def _changed_scripts(self) -> list[str]:
        return self.side.changed_scripts(self.job.script)
