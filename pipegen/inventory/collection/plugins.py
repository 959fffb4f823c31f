"""What a conftest.py, or another of the project's pytest plugins, may do to the tests."""

from __future__ import annotations

import ast
import re
from functools import cached_property
from typing import NamedTuple

from pipegen.findings import some_of
from pipegen.inventory.collection.config import marker_names
from pipegen.inventory.collection.fixtures import Fixtures, visible_names
from pipegen.inventory.collection.hooks import (
    HookOutcome,
    Setting,
    decisions,
    effects_on,
    outcome_of,
    passes,
)
from pipegen.inventory.collection.python.containers import items
from pipegen.inventory.collection.python.state import Effect, EvaluatorState
from pipegen.inventory.collection.python.values import (
    ANY_MARK,
    MISSING,
    Class,
    Function,
    Kwargs,
    Maybe,
    Module,
    Unknown,
    Value,
    as_glob,
    bare,
    options,
)
from pipegen.inventory.files import base_name, is_within, joined, parent

_RUN_HOOKS = ("pytest_collection_modifyitems", "pytest_collection_finish")
_FOLDER_HOOKS = ("pytest_itemcollected", "pytest_runtest_setup", "pytest_runtest_call")
"""pytest calls these only for the tests below their conftest.py."""
_CONFIG_HOOKS = ("pytest_configure", "pytest_cmdline_main", "pytest_sessionstart")
_MAKING_HOOKS = ("pytest_collect_file", "pytest_pycollect_makeitem", "pytest_pycollect_makemodule")
_IGNORE_LISTS = ("collect_ignore", "collect_ignore_glob")
_CHANGES_SELECTION = re.compile(r".*config\.(?:option\.(?:markexpr|keyword)=|args[.=[].*)")
_SETS_VARIABLE = re.compile(
    rb"""environ\[(?:["'](\w+)["']|\w+)\] *=[^=]|environ\.update|dotenv"""
    rb"""|(?:environ\.setdefault|putenv)\(\s*(?:["'](\w+))?"""
)
_SKIPS_BY_MARK = re.compile(r"(?s)request\.node\.(?:\w+_markers?|keywords)\b.*pytest\.skip\(")
_FLAG_ACTIONS = ("store_true", "store_false", "store_const", "append_const", "count")


class ProjectOption(NamedTuple):
    names: tuple[str, ...]
    settings: Kwargs
    """The keyword arguments of `parser.addoption`."""

    @property
    def dest(self) -> str:
        long = next((name for name in self.names if name.startswith("--")), self.names[0])
        return str(self.settings.get("dest", long.lstrip("-").replace("-", "_")))


class Plugin:
    def __init__(self, module: Module, state: EvaluatorState) -> None:
        self.module = module
        self.state = state
        self._decisions: dict[str, set[bool]] = {}
        self._hooks_by_names: dict[tuple[str, ...], list[Value]] = {}
        self._names = visible_names(module.scope.names) if module.scope else {}

    @cached_property
    def fixtures(self) -> Fixtures:
        return Fixtures.among(self._names, self.state)

    @cached_property
    def plugin_names(self) -> list[str]:
        """Its `pytest_plugins`."""
        found = self._names.get("pytest_plugins", ())
        names = found.split(",") if isinstance(found, str) else map(bare, items(found))
        return [name for name in names if isinstance(name, str)]

    def hooks_for(self, path: str) -> list[Value]:
        """The hooks that pytest calls with the tests of a file."""
        own = self.module.path
        is_above = base_name(own) != "conftest.py" or is_within(path, parent(own))
        return self._folder_hooks if is_above else self._hooks(_RUN_HOOKS)

    @cached_property
    def _folder_hooks(self) -> list[Value]:
        """An autouse fixture that looks at its test's marks can skip it, as a hook can."""
        fixtures = [
            value
            for value in self._names.values()
            if isinstance(value, Function) and value.fixture and value.fixture.get("autouse")
            if _SKIPS_BY_MARK.search(ast.unparse(value.original.node))
        ]
        return [*self._hooks((*_RUN_HOOKS, *_FOLDER_HOOKS)), *fixtures]

    @cached_property
    def on_any_test(self) -> HookOutcome:
        """What its hooks may do to some test, in some command."""
        return outcome_of(self._test_effects[0])

    @property
    def settings_read(self) -> list[Setting]:
        return self._test_effects[1]

    @property
    def added_marks(self) -> frozenset[str]:
        return self.on_any_test.marks

    @cached_property
    def may_change_options(self) -> bool:
        """Whether it may set `-m`, `-k` or the paths."""
        effects = (*self._config_effects, *self._test_effects[0])
        return any(_CHANGES_SELECTION.fullmatch(effect.origin) for effect in effects)

    @property
    def may_make_tests(self) -> bool:
        return bool(self.module.problem) or any(hook in self._names for hook in _MAKING_HOOKS)

    @property
    def decides_on_files(self) -> bool:
        return "pytest_ignore_collect" in self._names

    def ignores(self, path: str) -> set[bool]:
        """What `pytest_ignore_collect` may decide. Empty if it leaves the path to pytest."""
        if path not in self._decisions:
            hooks = self._hooks(("pytest_ignore_collect",))
            self._decisions[path] = {d for hook in hooks for d in decisions(self.state, hook, path)}
        return self._decisions[path]

    @cached_property
    def may_ignore_files(self) -> bool:
        return self.decides_on_files or not self._names.keys().isdisjoint(_IGNORE_LISTS)

    @property
    def may_change_ids(self) -> bool:
        return "pytest_make_parametrize_id" in self._names

    @property
    def doubt(self) -> str | None:
        """What its hooks may do that makes a selection uncertain."""
        names = sorted(self.added_marks - {"skip", "skipif", "xfail"})
        marks = "any mark" if "*" in names else f"the marks {some_of(names, 5)}"
        effects = {
            f"add {marks}": bool(names),
            "remove tests": self.on_any_test.may_remove,
            "skip tests": self.on_any_test.may_skip,
            "ignore files": self.decides_on_files,
            "change the options": self.may_change_options,
        }
        possible = [effect for effect, is_possible in effects.items() if is_possible]
        return f"a hook may {' and '.join(possible)}" if possible else None

    def ignored(self, variable: str) -> list[tuple[str | None, bool]] | None:
        """The paths in `collect_ignore` or its `_glob`, each with whether it is certain.

        A path that is not known is None.
        """
        if variable not in self._names:
            return None
        found = [() if each is MISSING else each for each in options(self._names[variable])]
        is_certain, folder = len(found) == 1, parent(self.module.path)
        return [
            (
                joined(folder, path) if isinstance(path := bare(item), str) else None,
                is_certain and type(item) is not Maybe,
            )
            for value in found
            for item in items(value)
        ]

    @cached_property
    def markers(self) -> frozenset[str]:
        """The marks that it registers, as globs."""
        lines = [
            as_glob(line)
            for effect in self._config_effects
            if effect.origin.endswith(".addinivalue_line()") and len(effect.args) == 2
            for line in options(effect.args[1])
            if effect.args[0] == "markers"
        ]
        is_unread = self.module.problem or any(
            effect.is_foreign and passes(effect, "config") for effect in self._config_effects
        )
        return ANY_MARK if is_unread else marker_names(lines)

    @cached_property
    def options(self) -> list[ProjectOption]:
        """The options that it adds to pytest's command line."""
        return [
            ProjectOption(names, effect.kwargs)
            for effect in self._effects(("pytest_addoption",))
            if effect.origin.endswith(".addoption()") and "nargs" not in effect.kwargs
            if (names := tuple(name for name in effect.args if isinstance(name, str)))
        ]

    @property
    def takes_value(self) -> dict[str, bool]:
        """The options that it adds, with whether each takes a value."""
        return {
            name: option.settings.get("action") not in _FLAG_ACTIONS
            for option in self.options
            for name in option.names
        }

    def may_set_option(self, dest: str) -> bool:
        effects = (*self._config_effects, *self._test_effects[0])
        return any(effect.origin.endswith(f"option.{dest}=") for effect in effects)

    def may_set_variable(self, name: str) -> bool:
        return any(found in ("", name) for found in self._variables_set)

    @cached_property
    def _variables_set(self) -> list[str]:
        """An empty name stands for any."""
        found = _SETS_VARIABLE.findall(b"\n".join(self.module.lines))
        return [b"".join(names).decode() for names in found]

    @cached_property
    def _test_effects(self) -> tuple[list[Effect], list[Setting]]:
        read: list[Setting] = []

        def note(setting: Setting) -> Value:
            read.append(setting)
            return MISSING

        return effects_on(self.state, self._folder_hooks, Unknown("item"), note), read

    @cached_property
    def _config_effects(self) -> list[Effect]:
        return self._effects(_CONFIG_HOOKS)

    def _effects(self, names: tuple[str, ...]) -> list[Effect]:
        return effects_on(self.state, self._hooks(names), Unknown("item"), lambda _: MISSING)

    def _hooks(self, names: tuple[str, ...]) -> list[Value]:
        """Methods of its classes count too, since it may register their objects as plugins."""
        if self.module.problem:
            return [Unknown()]
        if names not in self._hooks_by_names:
            classes = (each.attributes for each in self._names.values() if isinstance(each, Class))
            found = (
                each[name] for each in (self._names, *classes) for name in names if name in each
            )
            hooks = [hook for value in found for hook in options(value) if hook is not MISSING]
            self._hooks_by_names[names] = hooks
        return self._hooks_by_names[names]
