"""The commands of a job that run Python tests."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.commands.places import Places
from pipegen.inventory.commands.selection import TestSelection
from pipegen.inventory.commands.variables import ScriptVariables
from pipegen.inventory.files import TOP, base_name, joined
from pipegen.jobscript.reader import reader_for
from pipegen.jobscript.script import JobScript, ScriptItem
from pipegen.pytest_cli.arguments import pytest_words
from pipegen.shell.calls import (
    CHECKOUT,
    NOT_KNOWN,
    Call,
    Trace,
    Unread,
    Word,
    option_values,
    resolve,
)
from pipegen.shell.programs import is_pytest

_OTHER_RUNNER = re.compile(
    r"(?:tox|nox|unittest|nose2|nosetests)(?: .*)?|setup\.py test.*"
    r"|(?:make|just|invoke|inv|task|hatch|pdm|pixi|poe|bazel|bazelisk|pants)\b.*(?:test|check).*"
    r"|(?:make|just)\b.* (?:ci|verify|unit|e2e|integration|smoke|cov|coverage|nightly)\b.*"
)
_STARTS_TESTS = re.compile(
    rb"""test\.main\(|(?:[\[(=]|-m["'],)\s*f?["']pytest["' ]|-m pytest\b|\n[ \t]*test_\w+\("""
)
_SETS_UP_THE_MACHINE = re.compile(r"(?:ba)?sh|(?:/|~|\$\(|\$\{?HOME).*|.*(?:env|rc)(?:\.sh)?")


_COPY_PROGRAMS = ("cp", "mv", "ln", "rsync", "install")
WRITE_RUNS = "say what the job runs, as in `runs: [pytest tests -m gpu]`"


class Doubt(NamedTuple):
    cause: str
    remedy: str = WRITE_RUNS


class TestCommand(NamedTuple):
    selection: TestSelection
    call: Call | None
    """The call of pytest. None for another program that may run tests."""
    is_certain: bool
    """Whether it runs whenever the commands before it succeed."""
    assumed: tuple[str, ...] = ()
    """The variables that are taken as unset, since neither the pipeline nor a script sets them."""
    is_declared: bool = False
    """Whether it comes from the job's `runs`."""
    doubt: Doubt | None = None
    """What could not be read, so that it may run other tests than is certain."""


class JobCommands(NamedTuple):
    commands: tuple[TestCommand, ...] = ()
    doubts: tuple[str, ...] = ()
    """What could not be read, so that the job may run more tests than is certain."""
    calls: tuple[Call, ...] = ()
    """Every program that the job runs."""


class Commands:
    """Reads each distinct script and command once. Pipelines share most of them."""

    def __init__(self, suite: Suite, assumes_unset: bool = True) -> None:
        """Without `assumes_unset`, a variable that nothing sets makes a command uncertain."""
        self.suite = suite
        self._assumes_unset = assumes_unset
        self.reader = reader_for(suite.tree.tree, tuple(suite.mounts), assumes_unset=assumes_unset)
        self._scripts: dict[JobScript, JobCommands] = {}
        self._selections: dict[tuple[Places, tuple[Word, ...], bool], TestSelection] = {}

    def of(self, script: JobScript) -> JobCommands:
        found = [self._scripts.get(cell) or self._read(cell) for cell in script.for_each_cell()]
        return JobCommands(
            tuple(command for each in found for command in each.commands),
            tuple(dict.fromkeys(doubt for each in found for doubt in each.doubts)),
            tuple(call for each in found for call in each.calls),
        )

    def _read(self, script: JobScript) -> JobCommands:
        traced = self.reader.trace(script)
        commands = list(self._commands(traced, script))
        if script.runs is not None:
            commands = [command for command in commands if not command.doubt]
            declared = self._commands(self.reader.declared(script), script)
            commands += (command._replace(is_declared=True) for command in declared)
        doubts = tuple(command.doubt.cause for command in commands if command.doubt)
        self._scripts[script] = JobCommands(tuple(commands), doubts, traced.calls)
        return self._scripts[script]

    def _commands(self, traced: Trace, script: JobScript) -> Iterator[TestCommand]:
        has_globstar = any(
            call.name == "shopt" and "globstar" in call.texts for call in traced.calls
        )
        variables = ScriptVariables(traced)
        copies: tuple[tuple[str, str], ...] = ()
        for call in traced.calls:
            places = Places(self.suite.tree, call.cwd, call.mounts, has_globstar, copies)
            if is_pytest(call):
                yield from self._pytest(call, places, variables)
            elif call.name in _COPY_PROGRAMS:
                copies += tuple(_copies(call, places))
            elif (paths := self._paths_of_other_runner(call, places)) is not None:
                yield self._guess(places, paths, f"`{_shortened(call.text)}` is not pytest itself")
        for unread in traced.unread:
            if _may_run_tests(unread, [c for c in traced.commands() if c.place == unread.place]):
                cause = f"`{_shortened(unread.text)}` {unread.reason}"
                given = [
                    each._replace(is_certain=False, doubt=Doubt(cause))
                    for each in self._given(traced, unread, script)
                ]
                yield from given or [self._guess(Places(self.suite.tree, TOP, ()), (), cause)]

    def _given(self, traced: Trace, unread: Unread, script: JobScript) -> Iterator[TestCommand]:
        """A script that gets pytest commands as arguments, and runs an unknown text, runs those."""
        calls = [call for call in traced.commands() if call.origin == unread.origin]
        if unread.reason != NOT_KNOWN or any(map(is_pytest, calls)):
            return
        words = (word for call in calls if call.place.file is None for word in call.arguments)
        for text in dict.fromkeys(word.text for word in words if "pytest " in word.text):
            inner = self.reader.trace(script.only([ScriptItem((), text)])._replace(cwd="$PWD"))
            for call in filter(is_pytest, inner.calls):
                places = Places(self.suite.tree, call.cwd, call.mounts)
                yield from self._pytest(call, places, ScriptVariables(inner))

    def _pytest(
        self, call: Call, places: Places, variables: ScriptVariables
    ) -> Iterator[TestCommand]:
        words, assumed = pytest_words(call)
        selection = self._selection(places, variables.narrowed(words))
        if selection.arguments.runs_tests:
            selection = selection.with_env(call.env, self._assumes_unset)
            assumed += tuple(
                each.name for each, value in selection.variables.items() if value is None
            )
            yield TestCommand(selection, call, call.certain, assumed, doubt=_doubt(selection, call))

    def _paths_of_other_runner(self, call: Call, places: Places) -> tuple[Word, ...] | None:
        """None if the call runs no Python tests. Without paths, it may run any."""
        tree = self.suite.tree
        if call.name.endswith(".py") and not _OTHER_RUNNER.fullmatch(" ".join(call.texts)):
            scripts = [target.path for target in places.targets(call.words[0])]
            scripts = [path for path in scripts if _starts_tests(tree.read(path) or b"")]
            if not scripts:
                return None
            if tests := list(filter(self.suite.is_test_file, scripts)):
                return tuple(Word(f"{CHECKOUT}/{path}") for path in tests)
        elif not _OTHER_RUNNER.fullmatch(" ".join(call.texts)):
            return None
        named = [(word, places.exact(word) or "") for word in call.arguments]
        return tuple(
            word
            for word, path in named
            if path in self.suite.files or (tree.is_folder(path) and call.name != "make")
        )

    def _guess(self, places: Places, paths: tuple[Word, ...], cause: str) -> TestCommand:
        selection = self._selection(places, paths or (Word(CHECKOUT),), is_guess=True)
        return TestCommand(selection, None, False, doubt=Doubt(cause))

    def _selection(
        self, places: Places, words: tuple[Word, ...], is_guess: bool = False
    ) -> TestSelection:
        key = places, words, is_guess
        if key not in self._selections:
            self._selections[key] = TestSelection(self.suite, *key)
        return self._selections[key]


def _copies(call: Call, places: Places) -> Iterator[tuple[str, str]]:
    """Where a program such as `cp` may put Python files of the repository, each with its source."""
    words = [word for word in call.arguments if not word.text.startswith("-")]
    destination = next(iter(option_values(call.arguments, "-t") or words[-1:]), None)
    if not (folder := destination and resolve(destination, call.cwd, call.mounts)):
        return
    for word in (each for own in words if own != destination for each in places.expanded(own)):
        for path in (target.path for target in places.targets(word) if word.known):
            if path.endswith(".py") or places.files.python_files_in(path):
                # It is copied into the destination if that is a folder, and else replaces it.
                yield joined(folder, base_name(word.text.rstrip("/"))), path
                yield folder, path


def _starts_tests(python: bytes) -> bool:
    return bool(_STARTS_TESTS.search(python)) and b"--collect-only" not in python


def _may_run_tests(unread: Unread, calls_there: list[Call]) -> bool:
    """Unread code may run tests, unless it looks like an installer or a set-up script."""
    if any(map(is_pytest, calls_there)):
        return False  # it is a wrapper, and the command that it gets was read
    if any("test" in text.lower() for text in (unread.text, *(c.text for c in calls_there))):
        return True
    if any(call.name in ("source", ".") for call in calls_there):
        return False  # it sets variables
    has_known_task = any(not c.name and any(w.known for w in c.arguments) for c in calls_there)
    return not (has_known_task or _SETS_UP_THE_MACHINE.fullmatch(unread.text))


def _doubt(selection: TestSelection, call: Call) -> Doubt | None:
    arguments, places = selection.arguments, selection.places
    filters = arguments.values("-m", "-k", "--ignore", "--ignore-glob", "--deselect", "-c", "-o")
    unknown = (word for word in (*arguments.paths, *filters) if not word.known)
    if word := next(iter(arguments.unknown), None) or next(unknown, None):
        return Doubt(f"the value of `{_shortened(word.text)}` is not known")
    unplaced = [word.text for word in arguments.paths if not places.exact(word)]
    if not unplaced and (arguments.paths or places.knows_cwd):
        return None
    if outside := next((text for text in unplaced if text.startswith(("/", "../"))), call.cwd):
        mount = places.mount_of(outside.partition("::")[0]) if outside.startswith("/") else None
        cause = f"{mount or outside} is outside the repository, and not in `tests.mounts`"
        if mount or outside == call.cwd:
            setting = f"`tests: {{mounts: [{mount or outside}]}}`"
            return Doubt(cause, f"if it is the checkout, write {setting} in the settings")
        return Doubt(cause)
    return Doubt(f"the folder in which `{_shortened(call.text)}` runs is not known")


def _shortened(text: str) -> str:
    line = " ".join(text.split()[:3])
    return line if len(line) <= 60 else f"{line[:59]}…"
