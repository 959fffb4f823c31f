"""The tests that one pytest command selects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from pipegen.inventory.collection.config import Config
from pipegen.inventory.collection.hooks import Setting
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.commands.filters import Filters, is_in_node, possible
from pipegen.inventory.commands.groups import Nodes, TestGroup, groups_in
from pipegen.inventory.commands.places import PathTarget, Places
from pipegen.inventory.commands.run_hooks import RunHooks, known_options, known_variables
from pipegen.inventory.commands.search import search_of
from pipegen.inventory.model import Case, TestFile, TestFunction
from pipegen.pytest_cli.arguments import Arguments, read_arguments
from pipegen.pytest_cli.expression import Answer, all_of, any_of
from pipegen.shell.calls import Word

_DEPENDS_ON_EARLIER_RUNS = ("--lf", "--last-failed", "--sw", "--stepwise", "--testmon")
_WHOLE_FILE = (("", True),)
_SHARD_OPTIONS = ("--shard-id", "--group")
_NOT_PYTHON_TESTS = (".txt", ".rst")  # pytest runs them as doctests


class SelectedTest(NamedTuple):
    is_certain: bool
    is_skipped: bool
    """Whether every case that may be selected is certain to be skipped."""


class TestSelection:
    """`words` follow `pytest`. With `is_guess`, they follow a program that may run pytest."""

    def __init__(
        self,
        suite: Suite,
        places: Places,
        words: Sequence[Word],
        is_guess: bool = False,
        variables: Mapping[Setting, str | None] = {},
    ) -> None:
        self.suite = suite
        self.places = places
        self._is_guess = is_guess
        self._own_words = words
        self.variables = variables
        """The variables that its hooks read, as far as they are known. None is taken as unset."""
        words = [expanded for word in words for expanded in places.expanded(word)]
        self.own_arguments = read_arguments(words)
        self.config = self._find_config(self.own_arguments)
        added = [] if is_guess else list(map(Word, self.config.words("addopts")))
        self._words = [*added, *words]
        self.arguments = read_arguments(self._words)
        self.search = search_of(suite, places, self.config, self.arguments)
        if self.arguments.perhaps_paths:  # the project's conftest.py may know these options
            known = {n: v for plugin in self.search.plugins for n, v in plugin.takes_value.items()}
            self.own_arguments = read_arguments(words, known)
            self.config = self._find_config(self.own_arguments)
            self.arguments = read_arguments(self._words, known)
            self.search = search_of(suite, places, self.config, self.arguments)

    def with_env(self, env: Mapping[str, Word], assumes_unset: bool) -> TestSelection:
        """The same command, with the variables that its hooks read."""
        if "env" in self.config.values:  # pytest-env sets variables
            return self
        if not (variables := dict(known_variables(self.search.plugins, env, assumes_unset))):
            return self
        return self.suite.shared(
            (self, *variables.items()),
            lambda: TestSelection(self.suite, self.places, self._own_words, variables=variables),
        )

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
        values = {name: value for name, _, value in overrides}
        return self.suite.shared((config, *values.items()), lambda: config.overridden(values))

    @cached_property
    def root(self) -> str:
        """pytest's rootdir, from which node ids start."""
        named = self.arguments.last("--rootdir")
        return (named and self.places.exact(named)) or self.config.folder

    @cached_property
    def filters(self) -> Filters:
        """The filters that apply whatever the unknown words of the command are."""
        if self.knows_options:
            return Filters(self.arguments, self.root)
        if any(plugin.may_change_options for plugin in self.search.plugins):
            return Filters(Arguments(), self.root)
        # The last `-m` and `-k` win. One word that is not known is taken as a path.
        may_be_options = [w for w in self.arguments.unknown if w.may_split or w.prefix]
        after = takewhile(lambda word: word not in may_be_options, reversed(self._words))
        options = read_arguments(list(after)[::-1]).options
        return Filters(Arguments(options=[o for o in options if o.name in ("-m", "-k")]), self.root)

    @cached_property
    def hooks(self) -> RunHooks:
        plugins = self.search.plugins
        is_known = self.knows_options and not self._is_guess
        options = known_options(plugins, self.arguments) if is_known else ()
        settings = {**dict(options), **self.variables}
        key = RunHooks, self.root, *plugins, *settings.items()
        return self.suite.shared(key, lambda: RunHooks(plugins, self.root, settings))

    @cached_property
    def marks_of_installed_plugins(self) -> frozenset[str]:
        """In its `auto` mode, pytest-asyncio marks the async tests itself."""
        modes = [word.text for word in self.arguments.values("--asyncio-mode")]
        return frozenset(
            ["asyncio"] if "auto" in (modes or self.config.words("asyncio_mode")) else []
        )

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
    def is_sure(self) -> bool:
        """Whether a test that passes the paths and the filters is certain to be selected."""
        shards = self.arguments.values(*_SHARD_OPTIONS)
        return self.knows_options and not (
            self._is_guess
            or not all(self._named.values())
            or self.arguments.has(*_DEPENDS_ON_EARLIER_RUNS)
            or any("BUILDKITE_PARALLEL_JOB" not in word.text for word in shards)
        )

    @property
    def files(self) -> list[TestFile]:
        return self.search.test_files

    @cached_property
    def groups(self) -> dict[TestGroup, SelectedTest]:
        """The tests that it selects, or may select. Faster than `tests`."""
        return dict(self._chosen(self.search.groups))

    @cached_property
    def tests(self) -> dict[TestFunction, SelectedTest]:
        return {test: choice for group, choice in self.groups.items() for test in group.tests}

    @cached_property
    def certain_cases(self) -> frozenset[tuple[str, int]]:
        """The cases that surely run, each as its test's id and its number."""
        parts = []
        for group in (group for group, choice in self.groups.items() if choice == (True, False)):
            if all(answer for _, answer in self._cases(group.tests[0], group.nodes)):
                parts.append(group.cases)
                continue
            for test in group.tests:
                cases = enumerate(self._cases(test, group.nodes))
                parts.append(frozenset((test.id, n) for n, (_, answer) in cases if answer))
        return self.suite.shared(frozenset(parts), lambda: frozenset().union(*parts))

    def tests_in(self, file: TestFile) -> dict[TestFunction, SelectedTest]:
        """No other test file is read for this."""
        chosen = self._chosen(groups_in([(file, self.search.reaches(file.path))]))
        return {test: choice for group, choice in chosen for test in group.tests}

    def _chosen(self, groups: Iterable[TestGroup]) -> Iterator[tuple[TestGroup, SelectedTest]]:
        filters, hooks = self.filters, self.hooks
        for whole in groups:
            for part in whole.split(hooks) if hooks else [whole]:
                for group in filters.split(part) if filters.reads_names else [part]:
                    if choice := self._choose(group.tests[0], group.nodes):
                        yield group, choice

    def cases_of(self, test: TestFunction) -> list[tuple[Case, Answer]]:
        """Each case with whether the command selects it, if the test is collected."""
        return self._cases(test, self.search.reaches(test.file))

    def _cases(self, test: TestFunction, nodes: Nodes) -> list[tuple[Case, Answer]]:
        found = []
        for case in test.cases:
            added, may_remove, may_skip = self.hooks.outcome(test, case)
            added |= self.marks_of_installed_plugins
            marked = case._replace(marks=case.marks | possible(added)) if added else case
            answer = self.filters.keeps(test, marked)
            if may_remove or may_skip or not self.knows_options:
                answer = answer and None
            if answer is not False and nodes != _WHOLE_FILE:
                is_named = (
                    all_of([reached, is_in_node(test, case, node)]) for node, reached in nodes
                )
                answer = all_of([answer, any_of(is_named)])
            found.append((case, answer))
        return found

    def _choose(self, test: TestFunction, nodes: Nodes) -> SelectedTest | None:
        cases = [found for found in self._cases(test, nodes) if found[1] is not False]
        if not cases or test.is_collected is False:
            return None
        # Even if no case is certain to exist, one of them does.
        is_certain = any(answer and case.is_certain for case, answer in cases) or (
            len(cases) == len(test.cases) and all(answer for _, answer in cases)
        )
        return SelectedTest(
            is_certain and bool(test.is_collected) and self.is_sure,
            all(case.is_skipped for case, _ in cases),
        )
