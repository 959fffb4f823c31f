"""A job's inputs: the tests and scripts that it runs, and what the tests import."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Literal, NamedTuple

from pipegen.catalog.changes import ImportDepth
from pipegen.inventory.collection.python.finder import INIT
from pipegen.inventory.collection.suite import CONFTEST, Suite
from pipegen.inventory.commands.job_commands import Commands, TestCommand
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.files import base_name, is_within, joined, parent
from pipegen.inventory.imports import ImportGraph
from pipegen.jobscript.reader import reader_for
from pipegen.jobscript.script import JobScript
from pipegen.shell.calls import Word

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


class JobInputs:
    """Finds the inputs of jobs among some files. It reads only as much as the caller takes."""

    def __init__(
        self, suite: Suite, among: Iterable[str], former_settings: Collection[str] = ()
    ) -> None:
        """`former_settings` are the files that held pytest's settings before a change."""
        self._suite, self._among = suite, frozenset(among)
        self._former_settings = former_settings
        self._commands = Commands(suite, assumes_unset=False)
        self._graph = ImportGraph(suite)
        self._reached = cache(self._reached_from)
        self._runs_tests_in = cache(self._may_run_tests_in)

    def of(self, script: JobScript, depth: ImportDepth, *, guesses: bool = True) -> Iterator[Input]:
        """Each file comes once, and those that the job runs come before those that are imported.

        With `guesses`, a command that cannot be read counts as running all that it may run.
        """
        parts = [script, script.after] if script.after_items else [script]
        commands = (each for part in parts for each in self._commands.of(part).commands)
        selections = dict.fromkeys(c.selection for c in commands if guesses or _is_certain(c))
        seen: set[str] = set()
        for each in chain(
            (Input(path, "test") for own in selections for path in self._loaded(own, depth)),
            (Input(path, "script") for path in self._scripts(script, guesses)),
            (each for own in selections for each in self._imported(own, depth, seen)),
        ):
            if each.path not in seen:
                seen.add(each.path)
                yield each

    def _scripts(self, script: JobScript, guesses: bool) -> Iterator[str]:
        reader = self._commands.reader
        paths = reader.files_run(script)
        traces = list(map(reader.trace, script.for_each_cell()))
        if any(trace.unread for trace in traces):
            # With its variables unset, `${DIR:-ci}/run.sh` can be followed.
            suite = self._suite
            paths |= reader_for(suite.tree.tree, tuple(suite.mounts)).files_run(script)
        yield from sorted(paths & self._among)
        yield from (each for each in self._hidden if any(is_within(p, each) for p in paths))
        programs = (call.words[0] for trace in traces for call in trace.calls if guesses)
        for glob in dict.fromkeys(_possible_paths(word) for word in programs if not word.known):
            yield from fnmatch.filter(sorted(self._among), glob)

    def _loaded(self, selection: TestSelection, depth: ImportDepth) -> Iterator[str]:
        """The files that pytest loads by itself."""
        targets = [target.path for target in selection.search.targets]
        for path in self._hidden:
            if any(is_within(path, each) or is_within(each, path) for each in targets):
                yield path
        yield from (path for path in self._settings if self._configures(path, selection))
        yield from self._among.intersection(targets) - self._python
        if not self._python:
            return
        tests = [path for path in _collected(selection) if path in self._python]
        yield from (path for path in tests if depth == "all" or self._may_fail(selection, path))
        yield from (path for path in self._plugins(selection) if path in self._python)

    def _imported(
        self, selection: TestSelection, depth: ImportDepth, seen: set[str]
    ) -> Iterator[Input]:
        if not self._may_be_imported:
            return
        plugins, tests = self._plugins(selection), _collected(selection)
        if depth == "all":
            # pytest imports these files before `-m` and `-k` apply, and an error fails the run.
            yield from self._reached((*tests, *plugins), depth)
            return
        yield from self._reached(plugins, "none")
        for path in tests:
            found = [each for each in self._reached((path,), depth) if each.path not in seen]
            if found and self._runs_tests_in(selection, path):
                yield from found

    def _reached_from(self, starts: tuple[str, ...], depth: ImportDepth) -> list[Input]:
        """Test support is followed to any depth. `depth` is for the project's other modules."""
        graph = self._graph
        importers: dict[str, tuple[str, ...]] = dict.fromkeys(starts, ())
        for start in starts:
            for package in graph.packages_of(start):
                importers.setdefault(package, (start,))
        pending = [path for path in importers if depth == "all" or graph.is_support(path)]
        pending = list(dict.fromkeys([*starts, *pending]))
        for path in pending:
            for imported in graph.imported_by(path):
                if imported in importers:
                    continue
                if is_followed := depth == "all" or graph.is_support(imported):
                    pending.append(imported)
                if is_followed or (depth == "direct" and not importers[path]):
                    importers[imported] = (*importers[path], path)
        return [
            Input(path, "support" if graph.is_support(path) else "module", way)
            for path, way in importers.items()
            if way and path in self._among and (depth != "none" or graph.is_support(path))
        ]

    def _plugins(self, selection: TestSelection) -> tuple[str, ...]:
        """Each conftest.py that pytest may load, and the plugins that it is told to load."""
        found = [plugin.module.path for plugin in selection.search.plugins]
        conftest = joined(selection.places.folder, CONFTEST)
        names = (*selection.config.plugins, *(w.text for w in selection.arguments.values("-p")))
        named = (path for name in names for path in self._graph.named(name, conftest))
        return (*found, *(path for path in named if base_name(path) != INIT))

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
        is_for_pytest = "pytest." in base_name(path) or path in self._former_settings
        below = chain((target.path for target in search.targets), search.files)
        return is_for_pytest and any(is_within(each, parent(path)) for each in below)

    @cached_property
    def _python(self) -> frozenset[str]:
        return frozenset(path for path in self._among if path.endswith(".py"))

    @cached_property
    def _settings(self) -> list[str]:
        """`pytest -c` may name any such file."""
        return sorted(path for path in self._among if path.endswith((".ini", ".toml", ".cfg")))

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


def _is_certain(command: TestCommand) -> bool:
    targets = command.selection.search.targets
    return bool(command.call) and all(target.is_certain for target in targets)


def _possible_paths(program: Word) -> str:
    """A glob for a name such as `ci/$SUITE.sh`. With no known end, it fits any shell script."""
    below = re.sub(r"^(?:.*\.\./|\./)", "", program.as_glob)
    glob = f"*{below.lstrip('*')}".replace("*/", "*")
    return f"{glob}.sh" if glob.endswith("*") else glob


def _collected(selection: TestSelection) -> Sequence[str]:
    """The Python files in which pytest looks for tests."""
    search = selection.search
    if selection.arguments.has("--doctest-modules"):
        return list(filter(search.covers, selection.suite.tree.python_files))
    return search.files
