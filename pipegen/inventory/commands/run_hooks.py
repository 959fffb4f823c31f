"""What the project's hooks may do to each test of a command."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial

from pipegen.inventory.collection.hooks import (
    HookOutcome,
    Setting,
    TestFact,
    effects_on,
    outcome_of,
    pytest_item,
)
from pipegen.inventory.collection.plugins import Plugin, ProjectOption
from pipegen.inventory.collection.python.values import MISSING, SCALARS, Value
from pipegen.inventory.commands.filters import has_mark, possible, with_id
from pipegen.inventory.files import is_within
from pipegen.inventory.model import Case, TestFunction, is_known_id
from pipegen.pytest_cli.arguments import Arguments
from pipegen.pytest_cli.expression import PytestTerm
from pipegen.shell.calls import Word
from pipegen.shell.state import SET_BY_THE_MACHINE

NOTHING = HookOutcome()
_PYTESTS_OPTIONS = (
    ProjectOption(("-m",), {"dest": "markexpr", "default": ""}),
    ProjectOption(("-k",), {"dest": "keyword", "default": ""}),
)


class RunHooks:
    """Commands with the same plugins, root and settings share one."""

    def __init__(
        self, plugins: Sequence[Plugin], root: str, settings: Mapping[Setting, Value]
    ) -> None:
        self._plugins = [plugin for plugin in plugins if plugin.on_any_test != NOTHING]
        self._root = root
        self._settings = settings
        self._any_marks = frozenset().union(*(plugin.added_marks for plugin in plugins))
        self._facts_read: dict[TestFact, None] = {}
        self._outcomes: dict[Hashable, HookOutcome] = {}

    def __bool__(self) -> bool:
        return bool(self._plugins)

    def __call__(self, test: TestFunction) -> Hashable:
        """Equal for tests that the hooks treat alike."""
        return frozenset((case.kind, self.outcome(test, case)) for case in test.cases)

    def outcome(self, test: TestFunction, case: Case) -> HookOutcome:
        if not self._plugins:
            return NOTHING
        # A hook may look for a mark that a hook adds. Start with all those, then narrow them.
        added = self._any_marks
        while (outcome := self._evaluated(test, case, added)).marks < added:
            added = outcome.marks
        return outcome

    def _evaluated(self, test: TestFunction, case: Case, added: frozenset[str]) -> HookOutcome:
        """Tests that agree in all that the hooks have read so far are evaluated once."""
        hooks = tuple(hook for plugin in self._plugins for hook in plugin.hooks_for(test.file))
        answer = partial(self._answer, test, case, added)

        def key() -> Hashable:
            return hooks, *map(answer, self._facts_read)

        def ask(fact: TestFact) -> Value:
            self._facts_read[fact] = None
            return answer(fact)

        if (outcome := self._outcomes.get(key())) is None:
            effects = effects_on(
                self._plugins[0].state,
                hooks,
                pytest_item(ask),
                lambda setting: self._settings.get(setting, MISSING),
            )
            outcome = self._outcomes[key()] = outcome_of(effects)
        return outcome

    def _answer(
        self, test: TestFunction, case: Case, added: frozenset[str], fact: TestFact
    ) -> Value:
        """None if it is not known."""
        marks = case.marks | possible(added) if added else case.marks
        is_open = not is_known_id(case.id)
        match fact.kind:
            case "mark":
                return has_mark(marks, PytestTerm(fact.name))
            case "marks":
                return tuple(sorted({(mark.name, mark.is_certain) for mark in marks if mark.name}))
            case "keyword":
                names = (*test.file.split("/"), *with_id(test, case).split("::"), case.id)
                has_it = has_mark(marks, PytestTerm(fact.name))
                return has_it or (None if fact.name in names else has_it)
            case "file":
                return test.file
            case "originalname":
                return test.name.rpartition("::")[2]
            case "name" if not is_open:
                return with_id(test, case).removeprefix("".join(test.name.rpartition("::")[:2]))
            case "nodeid" if not is_open and is_within(test.file, self._root):
                return f"{test.file.removeprefix(f'{self._root}/')}::{with_id(test, case)}"
        return None


def known_options(
    plugins: Sequence[Plugin], arguments: Arguments
) -> Iterator[tuple[Setting, Value]]:
    """The options that the hooks read, as far as their values are known."""
    for setting in _read(plugins, "option"):
        for option in (*_PYTESTS_OPTIONS, *(each for p in plugins for each in p.options)):
            if setting.name in (*option.names, option.dest):
                value = _value(option, arguments)
                if type(value) in SCALARS and not any(
                    p.may_set_option(option.dest) for p in plugins
                ):
                    yield setting, value


def known_variables(
    plugins: Sequence[Plugin], env: Mapping[str, Word], assumes_unset: bool
) -> Iterator[tuple[Setting, str | None]]:
    """The variables that the hooks read, as far as they are known. None means unset."""
    for setting in _read(plugins, "variable"):
        word = env.get(setting.name)
        is_known = word.known if word else assumes_unset and not _is_set_anyway(setting.name)
        if is_known and not any(plugin.may_set_variable(setting.name) for plugin in plugins):
            yield setting, word.text if word else None


def _is_set_anyway(name: str) -> bool:
    return name.startswith("PYTEST_") or bool(SET_BY_THE_MACHINE.fullmatch(name))


def _read(plugins: Sequence[Plugin], kind: str) -> list[Setting]:
    active = (plugin for plugin in plugins if plugin.on_any_test != NOTHING)
    return sorted({each for plugin in active for each in plugin.settings_read if each.kind == kind})


def _value(option: ProjectOption, arguments: Arguments) -> Value:
    action, given = option.settings.get("action", "store"), arguments.has(*option.names)
    if "**" in option.settings or "type" in option.settings:
        return MISSING
    if action in ("store_true", "store_false"):
        when_given = action == "store_true"
        return when_given if given else option.settings.get("default", not when_given)
    if not given:
        return option.settings.get("default")
    word = arguments.last(*option.names)
    return word.text if action == "store" and word and word.known else MISSING
