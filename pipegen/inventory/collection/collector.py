"""Find the tests in an evaluated file, by pytest's rules."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pipegen.inventory.collection import cases, limits
from pipegen.inventory.collection.bodies import skips_in
from pipegen.inventory.collection.config import Naming
from pipegen.inventory.collection.fixtures import Fixtures, fixture_axes, requests_of, visible_names
from pipegen.inventory.collection.plugins import Plugin
from pipegen.inventory.collection.python.marks import (
    UNKNOWN_CASES,
    marks_of_unknown,
    possible_marks,
)
from pipegen.inventory.collection.python.mentions import marks_in
from pipegen.inventory.collection.python.state import EvaluatorState
from pipegen.inventory.collection.python.values import (
    ANY_MARK,
    CONTAINERS,
    MISSING,
    Class,
    Definition,
    Function,
    MarkValue,
    Module,
    Native,
    Unknown,
    Value,
    options,
    truth,
)
from pipegen.inventory.model import UNKNOWN_TEXT, Case, TestFile, TestFunction
from pipegen.pytest_cli.expression import Answer, all_of, any_of

_TEST_CASE = re.compile(r".*TestCase")
_WITHOUT_TESTS = ("TestCase", "TestClient", "TestServer")  # often imported from libraries
_ABSTRACT = ("abc.ABC", "abc.ABCMeta")
_DEEPEST_CLASS = 8


class _Place(NamedTuple):
    """A file or a class, with what it hands down to its tests."""

    prefix: str
    line: int
    is_collected: Answer
    marks: list[tuple[MarkValue, bool]]
    fixtures: list[Fixtures]
    classes: tuple[Class, ...] = ()


def collect(
    module: Module, naming: Naming, plugins: Sequence[Plugin], state: EvaluatorState
) -> TestFile:
    """`plugins` starts with the nearest conftest.py."""
    if module.scope is None:
        return TestFile(module.path, is_complete=False, problem=module.problem)
    collector = _Collector(module, naming, plugins, state)
    names = visible_names(module.scope.names)
    fixtures = [Fixtures.among(names, state), *(plugin.fixtures for plugin in plugins)]
    marks = list(cases.mark_values(names.get("pytestmark", ())))
    marks += cases.mark_values(possible_marks(module.stray_marks))
    if (is_wanted := _is_wanted(names)) is not False:
        is_collected = all_of([module.is_imported, is_wanted])
        collector.search(names, _Place("", 1, is_collected, marks, fixtures))
    is_complete = module.is_complete and collector.is_complete
    return TestFile(module.path, tuple(collector.tests.values()), is_complete)


class _Collector:
    def __init__(
        self, module: Module, naming: Naming, plugins: Sequence[Plugin], state: EvaluatorState
    ) -> None:
        self.tests: dict[str, TestFunction] = {}
        self.is_complete = not any(plugin.may_make_tests for plugin in plugins)
        self._fuel = limits.FILE_FUEL
        self._module = module
        self._naming = naming
        self._state = state
        self._knows_ids = not any(plugin.may_change_ids for plugin in plugins)

    def search(self, names: Mapping[str, Value], place: _Place, is_unittest: bool = False) -> None:
        self._fuel -= len(names)
        for name, value in names.items():
            if self._fuel <= 0:
                self.is_complete = False
                return
            is_named = name.startswith("test") if is_unittest else self._naming.is_function(name)
            choices = options(value)
            here = (
                place
                if len(choices) == 1
                else place._replace(is_collected=place.is_collected and None)
            )
            for found in choices:
                if isinstance(found, (Unknown, Native)):
                    may_be_class = self._naming.is_class(name) and name not in _WITHOUT_TESTS
                    self.is_complete &= not (is_named or may_be_class)
                elif not isinstance(found, Definition) or self._is_left_out(found, place):
                    continue
                elif isinstance(found, Class) and not is_unittest:
                    self._class(name, found, here)
                elif isinstance(found, Function) and found.fixture is None:
                    asks_for_it = found.attributes.get("__test__") is True and not is_unittest
                    if is_named or asks_for_it:
                        self._function(name, found, here)

    def _is_left_out(self, found: Definition, place: _Place) -> bool:
        original = found.original if isinstance(found, Function) else found
        is_imported = not place.prefix and original.scope.module is not self._module
        return is_imported and not self._naming.collects_imported

    def _class(self, name: str, found: Class, place: _Place) -> None:
        if found in place.classes or len(place.classes) == _DEEPEST_CLASS:
            return
        names: dict[str, Value] = {}
        for ancestor in reversed(found.ancestors):
            names.update(ancestor.attributes)
        is_unittest = _is_unittest(found)
        is_named = self._naming.is_class(name) or names.get("__test__") is True
        is_plain_class = is_named and _lacks_constructor(found, names)
        is_found = all_of(
            [any_of([is_plain_class, is_unittest]), _is_wanted(names), _is_concrete(found, names)]
        )
        if is_found is False:
            return
        unread = [
            base for base in found.unread_bases if base.is_foreign or base.marks or not base.origin
        ]
        hooks = [names[hook] for hook in ("__init_subclass__",) if hook in names]
        self.is_complete &= not (is_found and (unread or hooks))
        marks = [
            ancestor.attributes.get("pytestmark", ()) for ancestor in reversed(found.ancestors)
        ]
        marks += (
            possible_marks(marks_of_unknown(b))
            for b in unread
            if not _TEST_CASE.fullmatch(b.origin)
        )
        marks.append(possible_marks(marks_in(hooks)))
        names = visible_names(names)
        if "pytest_generate_tests" in names or any(each.generated for each in place.fixtures):
            # The hook may take its cases from the class.
            data = [v for n, v in names.items() if n != "pytestmark" and isinstance(v, CONTAINERS)]
            marks.append(possible_marks(marks_in(data)))
        inside = _Place(
            f"{place.prefix}{name}::",
            found.node.lineno if found.scope.module is self._module else place.line,
            place.is_collected and is_found,
            [*cases.mark_values(marks), *place.marks],
            [Fixtures.among(names, self._state), *place.fixtures],
            (*place.classes, found),
        )
        count = len(self.tests)
        self.search(names, inside, bool(is_unittest or is_plain_class is False))
        if is_unittest and len(self.tests) == count and isinstance(names.get("runTest"), Function):
            self._function("runTest", names["runTest"], inside)

    def _function(self, name: str, found: Function, place: _Place) -> None:
        if (is_wanted := _is_wanted(found.attributes)) is False:
            return
        node, home = found.original.node, found.original.scope.module
        source = b"\n".join(home.lines[node.lineno - 1 : node.end_lineno])
        marks = [*cases.mark_values(found.attributes.get("pytestmark", ())), *place.marks]
        if b"skip" in source:
            marks += ((mark, True) for mark in skips_in(found.original, self._state))
        test = TestFunction(
            f"{self._module.path}::{place.prefix}{name}",
            self._module.path,
            place.prefix + name,
            node.lineno if home is self._module else place.line,
            self._cases(found, marks, place),
            place.is_collected and is_wanted,
            source,
        )
        self._fuel -= len(marks) + len(test.cases) + len(source) // 1000
        if other := self.tests.get(test.name):  # defined in two branches
            both = tuple(case._replace(is_certain=False) for case in (*other.cases, *test.cases))
            test = replace(other, cases=both)
        self.tests[test.name] = test

    def _cases(
        self, function: Function, marks: list[tuple[MarkValue, bool]], place: _Place
    ) -> tuple[Case, ...]:
        axes, parametrized, requested = [], dict[str, bool](), list[str]()
        for mark, is_certain in marks:
            if self._fuel <= 0:
                axes.append(cases.unknown_axis(Unknown(own_marks=ANY_MARK)))
                break
            if mark.name == "parametrize" and is_certain:
                given = cases.arguments_of(mark)
                with self._state.fresh():
                    self._state.fuel = share = min(self._fuel, limits.STATEMENT_FUEL)
                    axes.append(cases.axis_of(self._state, given))
                    self._fuel -= share - self._state.fuel + len(axes[-1])
                is_direct = given.get("indirect", False) is False
                names = cases.parameter_names(given.get("argnames")) or ()
                parametrized |= dict.fromkeys(names, is_direct)
            elif mark.name in ("parametrize", UNKNOWN_CASES, "*"):
                axes.append(cases.unknown_axis(mark.args))
            elif mark.name == "usefixtures":
                requested += (name for name in mark.args if isinstance(name, str))
        if any(fixtures.makes_cases for fixtures in place.fixtures):
            axes[:0] = fixture_axes(
                place.fixtures, [*requests_of(function), *requested], parametrized
            )
        if not self._knows_ids:
            axes = [[case._replace(id=UNKNOWN_TEXT) for case in axis] for axis in axes]
        return cases.combined(frozenset([cases.to_mark(*mark) for mark in marks]), axes)


def _is_wanted(names: Mapping[str, Value]) -> Answer:
    """`__test__ = False` hides a file, a class or a function."""
    value = names.get("__test__", MISSING)
    return True if value is MISSING else truth(value)


def _is_unittest(found: Class) -> Answer:
    if any(_TEST_CASE.fullmatch(base.origin) for base in found.unread_bases):
        return True
    return None if any(base.is_foreign or not base.origin for base in found.unread_bases) else False


def _lacks_constructor(found: Class, names: Mapping[str, Value]) -> Answer:
    if "__init__" in names or "__new__" in names:
        return False
    # Most classes of the standard library have one, such as `Exception` and `NamedTuple`.
    known = (base.origin for base in found.unread_bases if base.origin and not base.is_foreign)
    return all(origin in _ABSTRACT for origin in known) or None


def _is_concrete(found: Class, names: Mapping[str, Value]) -> Answer:
    methods = (value for value in names.values() if isinstance(value, Function))
    if not any("__isabstractmethod__" in method.attributes for method in methods):
        return True
    if any(base.origin in _ABSTRACT for base in found.unread_bases):
        return False
    return all(_TEST_CASE.fullmatch(base.origin) for base in found.unread_bases) or None
