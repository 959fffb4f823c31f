"""A job's inputs: the tests and scripts that it runs, and what those import."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import chain
from typing import Literal, NamedTuple

from pipegen.catalog.changes import ImportDepth
from pipegen.inventory.collection.config import PROJECT_FILES, may_hold_settings
from pipegen.inventory.collection.suite import CONFTEST, Suite
from pipegen.inventory.commands.job_commands import Commands, TestCommand
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.files import TOP, base_name, is_within, joined, parent, upwards
from pipegen.inventory.imports import ImportGraph
from pipegen.inventory.run_files import RunFiles
from pipegen.jobscript.script import JobScript
from pipegen.shell.calls import Call, Word

InputKind = Literal["test", "script", "support", "module"]
"""`test` is what pytest loads by itself. `support` and `module` are imported."""


class Input(NamedTuple):
    path: str
    kind: InputKind
    importers: tuple[str, ...] = ()
    """The files that lead to it. Each imports the next."""

    @property
    def chain(self) -> str:
        """Such as "tests/test_a.py imports tests/util.py, which imports app/a.py"."""
        first, *others = (*self.importers, self.path)
        return f"{first} imports {', which imports '.join(others)}" if others else first


class _PytestRun(NamedTuple):
    selection: TestSelection
    plugins: tuple[str, ...]
    """The modules in `PYTEST_PLUGINS`."""
    on_path: frozenset[str]

    @classmethod
    def of(cls, command: TestCommand) -> _PytestRun:
        named = command.call and command.call.env.get("PYTEST_PLUGINS")
        plugins = tuple(re.findall(r"[\w.]+", named.text)) if named else ()
        return cls(command.selection, plugins, _folders_on_path(command.call))


class JobInputs:
    """Finds the inputs of jobs among some files. It reads only as much as the caller takes."""

    def __init__(
        self,
        suite: Suite,
        among: Iterable[str],
        deleted: Collection[str] = (),
        changed_settings: Collection[str] = (),
        former_test_code: Collection[str] = (),
    ) -> None:
        """`changed_settings` held pytest's settings before a change, or declared other plugins."""
        self._suite, self._among = suite, frozenset(among)
        self._deleted = {path for path in deleted if path.endswith(".py")}
        self._changed_settings = changed_settings
        self._commands = Commands(suite, assumes_unset=False)
        self._graph = ImportGraph(suite, former_test_code)
        self._run_files = RunFiles(suite, self._commands.reader, self._graph)
        self._doctests = cache(self._named_like)
        self._reached = cache(self._reached_from)
        self._runs_tests_in = cache(self._may_run_tests_in)

    def of(self, script: JobScript, depth: ImportDepth, *, guesses: bool = True) -> Iterator[Input]:
        """Each file comes once, and those that the job runs come before those that are imported.

        With `guesses`, a command that cannot be read counts as running all that it may run.
        """
        seen: set[str] = set()
        for each in self._with_repeats(script, depth, guesses, seen):
            if each.path not in seen:
                seen.add(each.path)
                yield each

    def _with_repeats(
        self, script: JobScript, depth: ImportDepth, guesses: bool, seen: set[str]
    ) -> Iterator[Input]:
        parts = [script, script.after] if script.after_items else [script]
        commands = (each for part in parts for each in self._commands.of(part).commands)
        runs = dict.fromkeys(_PytestRun.of(c) for c in commands if guesses or _is_certain(c))
        yield from (Input(path, "test") for run in runs for path in self._loaded(run, depth))
        scripts = self._run_files.of(script, guesses)
        hidden = (each for each in self._hidden if any(is_within(path, each) for path in scripts))
        yield from (Input(path, "script") for path in (*sorted(scripts & self._among), *hidden))
        if not self._may_be_imported:
            return
        programs = sorted(filter(self._graph.is_python, scripts))
        yield from (each for run in runs for each in self._imported(run, depth, seen))
        calls = self._commands.of(script).calls if programs else ()
        on_path = frozenset().union(*map(_folders_on_path, calls))
        yield from (each for path in programs for each in self._reached((path,), depth, on_path))
        if depth == "direct" and self._deleted:
            # An import of a module that is gone fails, however deep it is.
            loaded = (p for run in runs for p in (*_collected(run.selection), *self._plugins(run)))
            on_path = on_path.union(*map(self._on_path, runs))
            reached = self._reached((*loaded, *programs), "all", on_path)
            yield from (each for each in reached if each.path in self._deleted)

    def _loaded(self, run: _PytestRun, depth: ImportDepth) -> Iterator[str]:
        """The files that pytest loads by itself."""
        selection = run.selection
        targets = [target.path for target in selection.search.targets]
        for path in self._hidden:
            if any(is_within(path, each) or is_within(each, path) for each in targets):
                yield path
        yield from (path for path in self._settings if self._configures(path, selection))
        yield from self._among.intersection(targets) - self._python
        globs = tuple(word.text for word in selection.arguments.values("--doctest-glob"))
        yield from filter(selection.search.covers, self._doctests(globs or ("test*.txt",)))
        if not self._python:
            return
        tests = [path for path in _collected(selection) if path in self._python]
        yield from (path for path in tests if depth == "all" or self._may_fail(selection, path))
        yield from (path for path in self._plugins(run) if path in self._python)

    def _imported(self, run: _PytestRun, depth: ImportDepth, seen: set[str]) -> Iterator[Input]:
        plugins, tests, on_path = self._plugins(run), _collected(run.selection), self._on_path(run)
        if depth == "all":
            # pytest imports these files before `-m` and `-k` apply, and an error fails the run.
            yield from self._reached((*tests, *plugins), depth, on_path)
            return
        yield from self._reached(plugins, "none", on_path)
        for path in tests:
            reached = self._reached((path,), depth, on_path)
            found = [each for each in reached if each.path not in seen]
            if found and self._runs_tests_in(run.selection, path):
                yield from found

    def _on_path(self, run: _PytestRun) -> frozenset[str]:
        return run.on_path.union(*map(self._graph.folders_added_by, self._plugins(run)))

    def _reached_from(
        self, starts: tuple[str, ...], depth: ImportDepth, on_path: frozenset[str]
    ) -> list[Input]:
        """Test support is followed to any depth. `depth` is for the project's other modules."""
        graph = self._graph
        importers: dict[str, tuple[str, ...]] = dict.fromkeys(starts, ())
        for start in starts:
            for package in graph.packages_of(start):
                importers.setdefault(package, (start,))
        pending = [path for path in importers if depth == "all" or graph.is_test_code(path)]
        pending = list(dict.fromkeys([*starts, *pending]))
        for path in pending:
            for imported in graph.imported_by(path, on_path):
                if imported in importers:
                    continue
                if is_followed := depth == "all" or graph.is_test_code(imported):
                    pending.append(imported)
                if is_followed or (depth == "direct" and not importers[path]):
                    importers[imported] = (*importers[path], path)
        return [
            Input(path, "support" if graph.is_test_code(path) else "module", way)
            for path, way in importers.items()
            if way and path in self._among and (depth != "none" or graph.is_test_code(path))
        ]

    def _plugins(self, run: _PytestRun) -> tuple[str, ...]:
        """Each conftest.py that pytest may load, and the plugins that it is told to load."""
        selection = run.selection
        arguments, config = selection.arguments, selection.config
        found = [plugin.module.path for plugin in selection.search.plugins]
        if not config.file or arguments.has("--confcutdir"):
            # Without a settings file, pytest before version 8 looks in every folder above.
            above = (joined(folder, CONFTEST) for folder in upwards(config.folder))
            found += filter(self._suite.tree.is_file, above)
        names = (*config.plugins, *(word.text for word in arguments.values("-p")), *run.plugins)
        found += (
            p for name in names for p in self._graph.module_files(name, selection.places.folder)
        )
        return (*found, *self._installed_plugins)

    @cached_property
    def _installed_plugins(self) -> list[str]:
        """From entry points. Any project of the repository may be installed where a job runs."""
        configs, files = self._suite.configs, self._suite.tree.tree.modes
        return [
            path
            for file in (file for file in files if base_name(file) in PROJECT_FILES)
            for name in configs.plugins_declared_in(file)
            for path in self._graph.module_files(name, parent(file))
        ]

    def _named_like(self, globs: tuple[str, ...]) -> list[str]:
        return sorted(p for p in self._among if any(fnmatchcase(base_name(p), g) for g in globs))

    def _may_run_tests_in(self, selection: TestSelection, path: str) -> bool:
        arguments = selection.arguments
        if not (arguments.has("-m", "-k", "--deselect") and selection.config.is_test_file(path)):
            return True
        if any(target.path == path for target in selection.search.targets):
            return True
        file = self._suite.read(path, selection.config)
        # A file that is deleted or cannot be read is not complete.
        return not file.is_complete or bool(selection.tests_in(file))

    def _may_fail(self, selection: TestSelection, path: str) -> bool:
        """pytest also fails if the change to a test file leaves it with no test to run."""
        others = (self._runs_tests_in(selection, other) for other in _collected(selection))
        return self._runs_tests_in(selection, path) or not any(others)

    def _configures(self, path: str, selection: TestSelection) -> bool:
        config, search = selection.config, selection.search
        if path == config.file and (config.values or config.problem):
            return True
        is_for_pytest = "pytest." in base_name(path) or path in self._changed_settings
        below = chain((target.path for target in search.targets), search.files)
        return is_for_pytest and any(is_within(each, parent(path)) for each in below)

    @cached_property
    def _python(self) -> frozenset[str]:
        return frozenset(path for path in self._among if path.endswith(".py"))

    @cached_property
    def _settings(self) -> list[str]:
        return sorted({*filter(may_hold_settings, self._among), *self._changed_settings})

    @cached_property
    def _hidden(self) -> list[str]:
        """Submodules and links to folders, and Python files in them. Their tests are not known."""
        tree = self._suite.tree
        return sorted(p for p in {*self._python, *tree.opaque & self._among} if tree.is_opaque(p))

    @cached_property
    def _may_be_imported(self) -> bool:
        if found := bool(self._python or self._hidden):
            self._suite.tree.fetch(self._suite.tree.python_files)
        return found


def _folders_on_path(call: Call | None) -> frozenset[str]:
    """The names of the folders in `PYTHONPATH`, and of the one that `python -m` adds."""
    if call is None:
        return frozenset()
    folders = [*call.env.get("PYTHONPATH", Word("")).text.split(":"), call.cwd or ""]
    return frozenset(base_name(folder.rstrip("/")) for folder in folders) - {"", TOP}


def _is_certain(command: TestCommand) -> bool:
    targets = command.selection.search.targets
    return bool(command.call) and all(target.is_certain for target in targets)


def _collected(selection: TestSelection) -> Sequence[str]:
    """The Python files in which pytest looks for tests."""
    search = selection.search
    if selection.arguments.has("--doctest-modules"):
        return list(filter(search.covers, selection.suite.tree.python_files))
    return search.files
