"""The tests that one pytest command selects."""

from __future__ import annotations

import shlex
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import NamedTuple

from pipegen.inventory.collection.config import Config
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.commands.filters import Filters, is_in_node
from pipegen.inventory.commands.places import PathTarget, Places
from pipegen.inventory.commands.search import Search
from pipegen.inventory.model import Case, TestFile, TestFunction
from pipegen.pytest_cli.arguments import Arguments, read_arguments
from pipegen.pytest_cli.expression import Answer, all_of, any_of
from pipegen.shell.calls import Word

_DEPENDS_ON_EARLIER_RUNS = ("--lf", "--last-failed", "--sw", "--stepwise", "--testmon")
_WHOLE_FILE = [("", True)]
_SHARD_OPTIONS = ("--shard-id", "--group")
_NOT_PYTHON_TESTS = (".txt", ".rst")  # pytest runs them as doctests


class SelectedTest(NamedTuple):
    is_certain: bool
    is_skipped: bool
    """Whether every case that may be selected is certain to be skipped."""


class TestSelection:
    """`words` follow `pytest`. With `is_guess`, they follow a program that may run pytest."""

    def __init__(
        self, suite: Suite, places: Places, words: Sequence[Word], is_guess: bool = False
    ) -> None:
        self.suite = suite
        self.places = places
        self._is_guess = is_guess
        self._choices: dict[Hashable, SelectedTest | None] = {}
        words = [expanded for word in words for expanded in places.expanded(word)]
        self.own_arguments = read_arguments(words)
        self.config = self._find_config(self.own_arguments)
        added = [] if is_guess else list(map(Word, self.config.words("addopts")))
        self.arguments = read_arguments([*added, *words])
        self.search = Search(suite, places, self.config, self.arguments)
        if self.arguments.perhaps_paths:  # the project's conftest.py may know these options
            known = {n: v for plugin in self.search.plugins for n, v in plugin.takes_value.items()}
            self.own_arguments = read_arguments(words, known)
            self.config = self._find_config(self.own_arguments)
            self.arguments = read_arguments([*added, *words], known)
            self.search = Search(suite, places, self.config, self.arguments)

    def _find_config(self, arguments: Arguments) -> Config:
        configs, places = self.suite.configs, self.places
        named = arguments.last("-c", "--config-file")
        if named and (path := places.exact(named)):
            config = configs.named(path)
        else:
            paths = [target.path for word in arguments.paths for target in places.targets(word)]
            config = configs.of_command(places.folder, paths)
        added = read_arguments(list(map(Word, config.words("addopts"))))
        overrides = [
            w.text.partition("=")
            for a in (added, arguments)
            for w in a.values("-o", "--override-ini")
        ]
        return config.overridden({name: value for name, _, value in overrides})

    @cached_property
    def root(self) -> str:
        """pytest's rootdir, from which node ids start."""
        named = self.arguments.last("--rootdir")
        return (named and self.places.exact(named)) or self.config.folder

    @cached_property
    def filters(self) -> Filters:
        added = {name for plugin in self.search.plugins for name in plugin.added_marks}
        modes = [word.text for word in self.arguments.values("--asyncio-mode")]
        if "auto" in (modes or self.config.words("asyncio_mode")):
            added.add("asyncio")  # pytest-asyncio then marks the async tests itself
        return Filters(self.arguments, self.root, added)

    @cached_property
    def knows_options(self) -> bool:
        """If not, `-m` and `-k` may be other than they seem."""
        arguments = self.arguments
        settings = arguments.values("-c", "--config-file", "-o", "--override-ini", "--rootdir")
        return not (
            arguments.unknown
            or self.config.problem
            or not all(word.known for word in settings)
            or any(plugin.may_change_options for plugin in self.search.plugins)
        )

    @cached_property
    def missing(self) -> list[PathTarget]:
        """The paths and nodes that pytest will not find. It then runs nothing."""
        return [target for target, is_found in self._named.items() if is_found is False]

    @cached_property
    def _named(self) -> dict[PathTarget, Answer]:
        """The paths and nodes of the command that are known, each with whether pytest finds it."""
        files = self.places.files
        named = (target for target in self.search.targets if target.written and target.is_certain)
        return {target: self._finds(target) for target in named if not files.is_opaque(target.path)}

    def _finds(self, target: PathTarget) -> Answer:
        files = self.places.files
        if not files.is_file(target.path):
            return files.exists(target.path)
        if not target.path.endswith(".py"):
            return target.path.endswith(_NOT_PYTHON_TESTS) or None  # unless a plugin collects it
        if not target.node:
            return True
        file = self.suite.read(target.path, self.config)
        found = any_of(
            all_of([is_in_node(test, case, target.node), test.is_collected or None])
            for test in file.tests
            for case in test.cases
        )
        return found if file.is_complete else found or None

    @cached_property
    def _is_sure(self) -> bool:
        """Whether a test that passes the paths and the filters is certain to be selected."""
        shards = self.arguments.values(*_SHARD_OPTIONS)
        return self.knows_options and not (
            self._is_guess
            or not all(self._named.values())
            or self.arguments.has(*_DEPENDS_ON_EARLIER_RUNS)
            or any("BUILDKITE_PARALLEL_JOB" not in word.text for word in shards)
            or any(plugin.may_remove_tests for plugin in self.search.plugins)
        )

    @cached_property
    def files(self) -> list[TestFile]:
        return [self.suite.read(path, self.config) for path in self.search.files]

    @cached_property
    def tests(self) -> dict[TestFunction, SelectedTest]:
        """Those that it selects, or may select."""
        return {test: choice for file in self.files for test, choice in self.tests_in(file).items()}

    @cached_property
    def certain_cases(self) -> list[tuple[str, int]]:
        """Those that surely run, each as its test's id and its number."""
        found = []
        for file in self.files:
            nodes = self.search.reaches(file.path)
            for test in (test for test in file.tests if self.tests.get(test) == (True, False)):
                cases = enumerate(self._cases(test, nodes))
                found += [(test.id, number) for number, (_, answer) in cases if answer]
        return found

    def tests_in(self, file: TestFile) -> dict[TestFunction, SelectedTest]:
        nodes = self.search.reaches(file.path)
        if self.filters.reads_names or nodes != _WHOLE_FILE:
            return {test: choice for test in file.tests if (choice := self._choose(test, nodes))}
        chosen = {}
        for kind, tests in file.alike.items():
            if kind not in self._choices:
                self._choices[kind] = self._choose(tests[0], nodes)
            if choice := self._choices[kind]:
                chosen.update(dict.fromkeys(tests, choice))
        return chosen

    def cases_of(self, test: TestFunction) -> list[tuple[Case, Answer]]:
        """Each case with whether the command selects it, if the test is collected."""
        return self._cases(test, self.search.reaches(test.file))

    def _cases(
        self, test: TestFunction, nodes: list[tuple[str, Answer]]
    ) -> list[tuple[Case, Answer]]:
        found = []
        for case in test.cases:
            answer = self.filters.keeps(test, case) if self.knows_options else None
            if answer is not False and nodes != _WHOLE_FILE:
                is_named = (
                    all_of([reached, is_in_node(test, case, node)]) for node, reached in nodes
                )
                answer = all_of([answer, any_of(is_named)])
            found.append((case, answer))
        return found

    def _choose(self, test: TestFunction, nodes: list[tuple[str, Answer]]) -> SelectedTest | None:
        cases = [found for found in self._cases(test, nodes) if found[1] is not False]
        if not cases or test.is_collected is False:
            return None
        # Even if no case is certain to exist, one of them does.
        is_certain = any(answer and case.is_certain for case, answer in cases) or (
            len(cases) == len(test.cases) and all(answer for _, answer in cases)
        )
        return SelectedTest(
            is_certain and bool(test.is_collected) and self._is_sure,
            all(case.is_skipped for case, _ in cases),
        )


def split_options(word: Word | None) -> list[Word]:
    """The words of `PYTEST_ADDOPTS`."""
    try:
        return [Word.of(part) for part in shlex.split(word.value)] if word else []
    except ValueError:
        return [Word.unknown("$PYTEST_ADDOPTS", may_split=True)]
