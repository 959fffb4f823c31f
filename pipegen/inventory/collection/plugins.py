"""What a conftest.py, or another of the project's pytest plugins, may do to the tests."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

from pipegen.findings import some_of
from pipegen.inventory.collection.cases import mark_values
from pipegen.inventory.collection.config import marker_names
from pipegen.inventory.collection.fixtures import Fixtures, visible_names
from pipegen.inventory.collection.python.calls import effects_of
from pipegen.inventory.collection.python.containers import items
from pipegen.inventory.collection.python.state import Effect, EvaluatorState
from pipegen.inventory.collection.python.values import (
    ANY_MARK,
    MISSING,
    Function,
    Maybe,
    Module,
    PartialText,
    Unknown,
    Value,
    as_glob,
    bare,
    options,
)
from pipegen.inventory.files import joined, parent

_ITEM_HOOKS = ("pytest_collection_modifyitems", "pytest_itemcollected", "pytest_collection_finish")
_CONFIG_HOOKS = ("pytest_configure", "pytest_cmdline_main", "pytest_sessionstart")
_MAKING_HOOKS = ("pytest_collect_file", "pytest_pycollect_makeitem", "pytest_pycollect_makemodule")
_IGNORE_LISTS = ("collect_ignore", "collect_ignore_glob")
_ITEMS = re.compile(r"(?:session\.)?items")
_REMOVAL = re.compile(r"(?:session\.)?items(?:\[\]=|=|\.(?:remove|pop|clear)\(\))")
_ADDS_MARK = re.compile(r".*\.(?:add_marker|own_markers\.(?:append|extend|insert))\(\)")
_CHANGES_SELECTION = re.compile(r".*config\.(?:option\.(?:markexpr|keyword)=|args[.=[].*)")
_FLAG_ACTIONS = ("store_true", "store_false", "store_const", "append_const", "count")


class Plugin:
    def __init__(self, module: Module, state: EvaluatorState) -> None:
        self.module = module
        self._state = state
        self._names = visible_names(module.scope.names) if module.scope else {}

    @cached_property
    def fixtures(self) -> Fixtures:
        return Fixtures.among(self._names, self._state)

    @cached_property
    def plugin_names(self) -> list[str]:
        """Its `pytest_plugins`."""
        found = self._names.get("pytest_plugins", ())
        names = found.split(",") if isinstance(found, str) else map(bare, items(found))
        return [name for name in names if isinstance(name, str)]

    @cached_property
    def added_marks(self) -> frozenset[str]:
        """The marks that its hooks may add to any test of the run, as globs."""
        names = set(ANY_MARK if self.module.problem else ())
        for effect in self._item_effects:
            if _ADDS_MARK.fullmatch(effect.origin):
                for value in (*effect.args[-1:], effect.kwargs.get("marker", ())):
                    names.update(_mark_names(value))
            elif effect.is_foreign and _passes(effect, r"(?:session\.)?items?(?:\[\])?"):
                names |= ANY_MARK
        return frozenset(names)

    @cached_property
    def may_remove_tests(self) -> bool:
        def removes(effect: Effect) -> bool:
            is_reordered = effect.args and _is_all_items(effect.args[0])
            if _REMOVAL.fullmatch(effect.origin) and not is_reordered:
                return True
            return effect.is_foreign and _passes(effect, _ITEMS.pattern)

        return bool(self.module.problem) or any(map(removes, self._item_effects))

    @cached_property
    def may_change_options(self) -> bool:
        """Whether it may set `-m`, `-k` or the paths."""
        effects = (*self._config_effects, *self._item_effects)
        return any(_CHANGES_SELECTION.fullmatch(effect.origin) for effect in effects)

    @property
    def may_make_tests(self) -> bool:
        return bool(self.module.problem) or any(hook in self._names for hook in _MAKING_HOOKS)

    @property
    def decides_on_files(self) -> bool:
        """Whether a hook may ignore any file below it, or keep one that would be ignored."""
        return "pytest_ignore_collect" in self._names

    @cached_property
    def may_ignore_files(self) -> bool:
        return self.decides_on_files or not self._names.keys().isdisjoint(_IGNORE_LISTS)

    @property
    def may_change_ids(self) -> bool:
        return "pytest_make_parametrize_id" in self._names

    @property
    def doubts(self) -> list[str]:
        """What its hooks may do that makes a selection uncertain."""
        names = sorted(self.added_marks - {"skip", "skipif", "xfail"})
        marks = "any mark" if "*" in names else f"the marks {some_of(names, 5)}"
        effects = {
            f"add {marks}": bool(names),
            "remove tests": self.may_remove_tests,
            "ignore files": self.decides_on_files,
            "change the options": self.may_change_options,
        }
        return [effect for effect, is_possible in effects.items() if is_possible]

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
            effect.is_foreign and _passes(effect, "config") for effect in self._config_effects
        )
        return ANY_MARK if is_unread else marker_names(lines)

    @cached_property
    def takes_value(self) -> dict[str, bool]:
        """The options that it adds to pytest, with whether each takes a value."""
        return {
            name: effect.kwargs.get("action") not in _FLAG_ACTIONS
            for effect in self._effects(("pytest_addoption",))
            if effect.origin.endswith(".addoption()") and "nargs" not in effect.kwargs
            for name in effect.args
            if isinstance(name, str)
        }

    @cached_property
    def _item_effects(self) -> list[Effect]:
        return self._effects(_ITEM_HOOKS)

    @cached_property
    def _config_effects(self) -> list[Effect]:
        return self._effects(_CONFIG_HOOKS)

    def _effects(self, hooks: tuple[str, ...]) -> list[Effect]:
        effects = []
        for hook in (each for name in hooks for each in options(self._names.get(name, MISSING))):
            if isinstance(hook, Function):
                effects += effects_of(self._state, hook)
            elif hook is not MISSING:
                effects.append(Effect("()", [Unknown("items"), Unknown("config")], {}, True))
        return effects


def _mark_names(value: Value) -> Iterator[str]:
    """The names that the argument of `add_marker` may have."""
    for each in options(value):
        if isinstance(each, (str, PartialText)):
            yield as_glob(each)
        elif isinstance(each, Unknown):
            yield from each.marks or ANY_MARK
        else:
            yield from (mark.name for mark, _ in mark_values(each))


def _passes(effect: Effect, origin: str) -> bool:
    values = (*effect.args, *effect.kwargs.values())
    return any(isinstance(v, Unknown) and re.fullmatch(origin, v.origin) for v in values)


def _is_all_items(value: Value) -> bool:
    return isinstance(value, Unknown) and bool(_ITEMS.fullmatch(value.origin))
