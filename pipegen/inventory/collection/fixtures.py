"""Fixtures with parameters, and `pytest_generate_tests`. Both give a test cases and marks."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pipegen.inventory.collection.cases import (
    Axis,
    arguments_of,
    axis_of,
    parameter_names,
    unknown_axis,
)
from pipegen.inventory.collection.python.calls import call_hook
from pipegen.inventory.collection.python.modules import TEST_CODE
from pipegen.inventory.collection.python.state import EvaluatorState
from pipegen.inventory.collection.python.values import (
    MISSING,
    Function,
    ImportedName,
    MarkValue,
    OneOf,
    Value,
    either,
    options,
    truth,
)
from pipegen.inventory.model import UNKNOWN_TEXT


def visible_names(names: Mapping[str, Value]) -> dict[str, Value]:
    """A module's names. An import is loaded only if its name or source suggests test code."""

    def loaded(name: str, value: Value) -> Value:
        if type(value) is not ImportedName:
            return value
        is_test_code = value.module.startswith(".") or TEST_CODE.search(f"{value.module} {name}")
        return value.load() if value.module and is_test_code else None

    return {
        name: either(loaded(name, each) for each in value.options)
        if type(value) is OneOf
        else loaded(name, value)
        for name, value in list(names.items())
    }


class Fixture(NamedTuple):
    requests: list[str]
    is_autouse: bool
    axis: Axis | None


class Fixtures(NamedTuple):
    """The fixtures of one class, file or plugin."""

    by_name: dict[str, Fixture]
    generated: list[tuple[list[str] | None, Axis]]
    """What `pytest_generate_tests` may add, each with its parameters if they are known."""
    makes_cases: bool

    @classmethod
    def among(cls, names: Mapping[str, Value], state: EvaluatorState) -> Fixtures:
        by_name = {}
        for name, value in names.items():
            for function in options(value):
                if isinstance(function, Function) and (given := function.fixture) is not None:
                    name = given["name"] if isinstance(given.get("name"), str) else name
                    is_autouse = truth(given.get("autouse", False)) is not False
                    axis = _fixture_axis(name, given, state)
                    by_name[name] = Fixture(requests_of(function), is_autouse, axis)
        hooks = options(names.get("pytest_generate_tests", MISSING))
        generated = [found for hook in hooks for found in _generated(hook, state)]
        return cls(by_name, generated, bool(generated or any(f.axis for f in by_name.values())))


def _fixture_axis(name: str, given: Mapping[str, Value], state: EvaluatorState) -> Axis | None:
    if given.get("params") is None:
        return unknown_axis(given["**"]) if "**" in given else None
    arguments = {"argnames": name, "argvalues": given["params"], "ids": given.get("ids")}
    with state.fresh():
        return axis_of(state, arguments)


def _generated(hook: Value, state: EvaluatorState) -> Iterator[tuple[list[str] | None, Axis]]:
    if not isinstance(hook, Function):
        if hook is not MISSING:
            yield None, unknown_axis(hook)
        return
    for effect in call_hook(state, hook)[1]:
        if effect.origin.endswith(".parametrize()"):
            given = arguments_of(MarkValue("parametrize", tuple(effect.args), effect.kwargs))
            yield parameter_names(given.get("argnames")), unknown_axis(given)


def requests_of(function: Function) -> list[str]:
    declared: ast.arguments = function.original.node.args
    positional = declared.args[: len(declared.args) - len(declared.defaults)]
    named = zip(declared.kwonlyargs, declared.kw_defaults, strict=True)
    return [each.arg for each in (*positional, *(each for each, default in named if not default))]


def fixture_axes(
    visible: Sequence[Fixtures], requested: Iterable[str], parametrized: Mapping[str, bool]
) -> list[Axis]:
    """The cases that fixtures give a test. `visible` starts with the nearest fixtures.

    `parametrized` has the names that the test gives values itself. They replace the fixture
    (True), or with `indirect` only its parameters (False).
    """
    autouse = (name for each in visible for name, f in each.by_name.items() if f.is_autouse)
    waiting, used, axes = [*requested, *autouse], set(), []
    while waiting:
        if (name := waiting.pop()) in used:
            continue
        used.add(name)
        for fixture in (each.by_name[name] for each in visible if name in each.by_name):
            waiting += () if parametrized.get(name) else fixture.requests
            if fixture.axis and name not in parametrized:
                axes.append(fixture.axis)
            if fixture.axis or name not in fixture.requests:  # else it extends the next one
                break
    for names, axis in (found for each in visible for found in each.generated):
        if names is None or used.issuperset(names):
            axes.append(axis)
    if len(axes) > 1:  # their order in the id depends on much that is not read here
        return [[case._replace(id=UNKNOWN_TEXT) for case in axis] for axis in axes]
    return axes
