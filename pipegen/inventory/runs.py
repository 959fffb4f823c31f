"""Which jobs run each test."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from pipegen.data import grouped
from pipegen.findings import some_of
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.commands.groups import TestGroup
from pipegen.inventory.commands.job_commands import Commands, JobCommands
from pipegen.inventory.commands.reasons import Reasons
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.model import TestFile, TestFunction
from pipegen.jobscript.script import JobScript
from pipegen.render.pipeline import RenderedJob, RenderedPipeline
from pipegen.text.secrets import redacted_texts

_MOST_NAMED = 20


class TestRun(NamedTuple):
    pipeline: str
    job: str
    certain: bool
    skipped: bool = False
    """Whether the job selects the test, but is certain to skip it."""


TestState = Literal["run", "may run", "are skipped", "run in no job"]


def state_of(runs: Sequence[TestRun]) -> TestState:
    if any(run.certain and not run.skipped for run in runs):
        return "run"
    if any(not run.skipped for run in runs):
        return "may run"
    return "are skipped" if runs else "run in no job"


class ScriptJob(NamedTuple):
    """What the inventory needs to know of a rendered job."""

    pipeline: str
    name: str
    script: JobScript
    gpus: int
    is_optional: bool


def script_jobs(
    pipeline: RenderedPipeline, wanted: Callable[[RenderedJob], bool] = bool
) -> Iterator[ScriptJob]:
    for job in pipeline.jobs:
        if job.step.kind == "command" and not pipeline.build_env.skips(job.step) and wanted(job):
            yield ScriptJob(pipeline.name, job.name, pipeline.script(job), job.gpus, job.on_request)


class TestJob(NamedTuple):
    """A job that runs Python tests, or may."""

    pipeline: str
    name: str
    found: JobCommands
    script: JobScript
    gpus: int


class Inventory:
    """Add every pipeline before you ask anything."""

    def __init__(
        self,
        suite: Suite,
        pipelines: Iterable[RenderedPipeline] = (),
        commands: Commands | None = None,
    ) -> None:
        self.suite = suite
        self.jobs: list[TestJob] = []
        self._optional: dict[str, JobScript] = {}
        self._runs: dict[tuple[TestGroup, ...], list[TestRun]] = {}
        self._commands = commands or Commands(suite)
        for pipeline in pipelines:
            self.add(pipeline)

    def add(self, pipeline: RenderedPipeline, wanted: Callable[[RenderedJob], bool] = bool) -> None:
        if self.suite.tree.python_files:
            self.add_jobs(script_jobs(pipeline, wanted))

    def add_jobs(self, jobs: Iterable[ScriptJob]) -> None:
        for pipeline, name, script, gpus, is_optional in jobs:
            if is_optional:
                self._optional[name] = script
            elif (found := self._commands.of(script)).commands:
                self.jobs.append(TestJob(pipeline, name, found, script, gpus))

    @cached_property
    def tests(self) -> list[TestFunction]:
        """In the order of their files and lines."""
        by_id = {test.id: test for file in reversed(self.files) for test in file.tests}
        return sorted(by_id.values(), key=lambda test: (test.file, test.line, test.name))

    def runs(self, test: TestFunction) -> Sequence[TestRun]:
        groups = tuple(self._groups.get(test.id, ()))
        if groups not in self._runs:
            self._runs[groups] = self._runs_of(groups)
        return self._runs[groups]

    def _runs_of(self, groups: Sequence[TestGroup]) -> list[TestRun]:
        """One run for each job, even if several of its commands select the test."""
        by_job: dict[int, TestRun] = {}
        for number, run in (each for group in groups for each in self._group_runs[group]):
            if other := by_job.get(number):
                run = run._replace(
                    certain=run.certain or other.certain, skipped=run.skipped and other.skipped
                )
            by_job[number] = run
        return [by_job[number] for number in sorted(by_job)]

    def state(self, test: TestFunction) -> TestState:
        return state_of(self.runs(test))

    def reason(self, test: TestFunction) -> str:
        """The likely reason why no job runs a test."""
        if name := self._optional_jobs.get(test.id):
            return f"is only in the optional job {name}"
        return self._reasons.of(test)

    @cached_property
    def _optional_jobs(self) -> dict[str, str]:
        """By the id of each test that one of them is certain to select."""
        return {
            test.id: name
            for name, script in self._optional.items()
            for command in self._commands.of(script).commands
            for test, choice in command.selection.tests.items()
            if choice.is_certain
        }

    @property
    def unread_files(self) -> list[str]:
        """The test files whose tests are not known."""
        return sorted({file.path for file in self.files if file.problem})

    @cached_property
    def unread(self) -> list[str]:
        """What could not be read, in words. Each makes some answers uncertain."""
        problems = {file.path: file.problem for file in self.files}
        problems |= {module.path: module.problem for module in self.suite.unread_support}
        problems |= {s.config.file or "": s.config.problem for s in self._selections}
        found = [f"{path}: {problem}" for path, problem in sorted(problems.items()) if problem]
        if not self.files:
            return found
        if incomplete := sorted(
            {f.path for f in self.files if not f.is_complete and not f.problem}
        ):
            found.append(f"{some_of(incomplete, _MOST_NAMED)}: more tests may be made at import")
        jobs: dict[str, dict[str, None]] = {}
        for job in self.jobs:
            for doubt in job.found.doubts:
                jobs.setdefault(doubt, {})[job.name] = None
        found += (f"{some_of(list(names), 3)}: {doubt}" for doubt, names in jobs.items())
        return redacted_texts([*found, *self._hooks()])

    @cached_property
    def assumptions(self) -> list[str]:
        """The variables that the answers take as unset, in words."""
        jobs: dict[str, dict[str, None]] = {}
        for job in self.jobs:
            for name in (name for command in job.found.commands for name in command.assumed):
                jobs.setdefault(name, {})[job.name] = None
        names = grouped(sorted(jobs), lambda name: tuple(jobs[name]))
        return [
            f"{some_of(own, 3)}: {some_of([f'${name}' for name in variables], _MOST_NAMED)} "
            f"{'is' if len(variables) == 1 else 'are'} taken as unset"
            for own, variables in names.items()
        ]

    def _hooks(self) -> Iterator[str]:
        plugins = {plugin: None for each in self._selections for plugin in each.search.plugins}
        for plugin in (plugin for plugin in plugins if not plugin.module.problem):
            if plugin.doubt:
                yield f"{plugin.module.path}: {plugin.doubt}"

    @cached_property
    def _selections(self) -> list[TestSelection]:
        return list(dict.fromkeys(c.selection for job in self.jobs for c in job.found.commands))

    @cached_property
    def files(self) -> list[TestFile]:
        """The files that pytest finds by their names, then others that a command names."""
        found = self.suite.read_all(self.suite.wanted(self.suite.files))
        return list(dict.fromkeys([*found, *(f for each in self._selections for f in each.files)]))

    @cached_property
    def _group_runs(self) -> dict[TestGroup, list[tuple[int, TestRun]]]:
        """Each run comes with the number of its job."""
        runs: dict[TestGroup, list[tuple[int, TestRun]]] = {}
        for number, job in enumerate(self.jobs):
            for command in job.found.commands:
                for group, (is_certain, is_skipped) in command.selection.groups.items():
                    is_certain &= command.is_certain
                    run = TestRun(job.pipeline, job.name, is_certain, is_skipped)
                    runs.setdefault(group, []).append((number, run))
        return runs

    @cached_property
    def _groups(self) -> dict[str, list[TestGroup]]:
        """By the id of each test that a job selects."""
        groups: dict[str, list[TestGroup]] = {}
        for group in self._group_runs:
            for test in group.tests:
                groups.setdefault(test.id, []).append(group)
        return groups

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self._selections)
