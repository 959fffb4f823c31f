"""Whether a change touches the tests that a job runs. Only changed test files are read."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator

from pipegen.buildkite.build_env import BuildEnv
from pipegen.inventory.collection.config import FILE_NAMES, Config
from pipegen.inventory.collection.suite import CONFTEST, Suite
from pipegen.inventory.commands.job_commands import Commands
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.files import TOP, base_name, is_within, parent
from pipegen.jobscript.script import script_of_plan
from pipegen.plan.model import Plan, PlannedJob


class ChangedTests:
    def __init__(self, suite: Suite, changed_paths: Iterable[str]) -> None:
        """`changed_paths` may hold files that were deleted."""
        self._suite = suite
        self._commands = Commands(suite)
        paths = set(changed_paths)
        self._python = {path for path in paths if path.endswith(".py")}
        self._support = sorted(
            path
            for path in paths
            if base_name(path) in (CONFTEST, *FILE_NAMES)
            or path in suite.tree.opaque
            or (path in self._python and suite.tree.is_opaque(path))
        )
        """The changed files that can affect tests elsewhere."""
        self._test_files: dict[Config, list[str]] = {}
        self._touched: dict[TestSelection, str | None] = {}
        self._all_touched: dict[TestSelection, frozenset[str]] = {}

    def file_of(self, job: PlannedJob, plan: Plan) -> str | None:
        """A changed test file that the job runs or may run, or a changed conftest.py above one."""
        for selection in self._selections(job, plan):
            if selection not in self._touched:
                self._touched[selection] = next(self._touching(selection), None)
            if path := self._touched[selection]:
                return path
        return None

    def files_of(self, job: PlannedJob, plan: Plan) -> Iterator[frozenset[str]]:
        """Every such file, for each of the job's commands."""
        for selection in self._selections(job, plan):
            if selection not in self._all_touched:
                self._all_touched[selection] = frozenset(self._touching(selection))
            yield self._all_touched[selection]

    def _selections(self, job: PlannedJob, plan: Plan) -> list[TestSelection]:
        if not (self._python or self._support) or job.kind != "command":
            return []
        scripts = script_of_plan(job, BuildEnv(plan.fields.get("env")).expand)
        return [command.selection for command in self._commands.of(scripts).commands]

    def _touching(self, selection: TestSelection) -> Iterator[str]:
        return (path for path in self._candidates(selection) if self._touches(path, selection))

    def _candidates(self, selection: TestSelection) -> Iterator[str]:
        """Trying every changed file for every command would take quadratic time."""
        if (config := selection.config) not in self._test_files:
            self._test_files[config] = sorted(filter(config.is_test_file, self._python))
        files = self._test_files[config]
        for target in (target.path for target in selection.search.targets):
            if target in self._python:
                yield target
            below = slice(bisect_left(files, f"{target}/"), bisect_left(files, f"{target}0"))
            yield from files if target == TOP else files[below]
        yield from self._support

    def _touches(self, path: str, selection: TestSelection) -> bool:
        search, name = selection.search, base_name(path)
        if self._suite.tree.is_opaque(path):  # its files are not known
            targets = (target.path for target in search.targets)
            return any(is_within(path, each) or is_within(each, path) for each in targets)
        if name == CONFTEST or ("pytest." in name and name in FILE_NAMES):
            below = (*search.files, *(target.path for target in search.targets))
            return any(is_within(each, parent(path)) for each in below)
        if path == selection.config.file:
            return bool(selection.config.values)
        if not path.endswith(".py") or not search.reaches(path):
            return False
        file = self._suite.read(path, selection.config)
        is_named = any(target.path == path for target in search.targets)
        # A file that is deleted or cannot be read is not complete.
        return is_named or not file.is_complete or bool(selection.tests_in(file))
