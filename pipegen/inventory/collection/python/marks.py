"""What pytest's own decorators and functions do while a file is imported."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

from pipegen.inventory.collection.python import containers
from pipegen.inventory.collection.python.state import Effect, EvaluatorState
from pipegen.inventory.collection.python.values import (
    ANY_MARK,
    Args,
    Definition,
    Function,
    Kwargs,
    MarkValue,
    Maybe,
    Native,
    Param,
    Unknown,
    Value,
    maybe,
    options,
    truth,
)
from pipegen.pytest_cli.expression import Answer, all_of, negated

_REFLECTION = ("vars()", "globals()", "locals()", "getattr()", "inspect.getmembers()")
SKIP_WITHOUT_MARK = "<skip>"
"""The name of a skip that `-m` cannot see, such as `unittest.skip`."""
UNKNOWN_CASES = "<cases>"
"""The name of a mark which says that a library makes several tests of the function."""


def decorated_by(args: Args, kwargs: Kwargs) -> Definition | None:
    """The function or class, if these are the arguments with which a decorator is called."""
    if len(args) == 1 and not kwargs and isinstance(args[0], Definition):
        return None if isinstance(args[0].node, ast.Lambda) else args[0]
    return None


def add_marks(state: EvaluatorState, target: Definition, marks: Iterable[Value]) -> Definition:
    own = target.attributes.get("pytestmark", [])
    is_certain = target.branch >= state.branch
    target.attributes["pytestmark"] = containers.bounded(
        [*(own if isinstance(own, list) else [own]), *(marks if is_certain else map(maybe, marks))]
    )
    return target


@lru_cache(maxsize=1024)
def mark_named(name: str) -> MarkValue:
    """One object for each name, so that what is derived from it can be cached."""
    return MarkValue(name)


def possible_marks(names: Iterable[str]) -> list[Value]:
    return [Maybe(MarkValue(name, kwargs={"**": Unknown()})) for name in sorted(names)]


def marks_of_unknown(value: Unknown) -> frozenset[str]:
    """The marks that an unknown value may add, as a mark or as a decorator."""
    return ANY_MARK if value.is_foreign else value.marks


def call_mark(state: EvaluatorState, mark: MarkValue, args: Args, kwargs: Kwargs) -> Value:
    if target := decorated_by(args, kwargs):
        return add_marks(state, target, [mark])
    is_reflected = args and isinstance(args[0], Unknown) and args[0].origin.startswith(_REFLECTION)
    if is_reflected and state.loading:
        state.loading.stray_marks |= {mark.name}
    if len(args) == 1 and not kwargs and len(choices := options(args[0])) > 1:
        with state.uncertain():
            for target in filter(None, (decorated_by([choice], {}) for choice in choices)):
                add_marks(state, target, [mark])
    return replace(mark, args=(*mark.args, *args), kwargs={**mark.kwargs, **kwargs})


def _param(state: EvaluatorState, args: Args, kwargs: Kwargs) -> Value:
    unknown = kwargs.get("**")
    return Param(tuple(args), kwargs.get("marks", unknown or ()), kwargs.get("id", unknown))


def _fixture(state: EvaluatorState, args: Args, kwargs: Kwargs) -> Value:
    if args and isinstance(args[0], Function):
        return replace(args[0], fixture=kwargs)
    return Native(lambda target, _: _fixture(state, target, kwargs) if target else Unknown())


def _stops_import(state: EvaluatorState, goes_on: Answer) -> None:
    state.record(Effect("pytest.skip()", [], {}))
    if module := state.loading:
        module.is_imported = all_of([module.is_imported, None if state.branch else goes_on])
        module.may_skip = True


def _skip(state: EvaluatorState, args: Args, kwargs: Kwargs) -> Value:
    _stops_import(state, False)
    return Unknown()


def _import_or_skip(state: EvaluatorState, args: Args, kwargs: Kwargs) -> Value:
    _stops_import(state, None)
    return Unknown(args[0] if args and isinstance(args[0], str) else "")


def _unittest_skip(state: EvaluatorState, args: Args, kwargs: Kwargs) -> Value:
    mark = MarkValue(SKIP_WITHOUT_MARK, (True,))
    return call_mark(state, mark, args, kwargs) if decorated_by(args, kwargs) else mark


def _skip_if(state: EvaluatorState, args: Args, kwargs: Kwargs) -> Value:
    return MarkValue(SKIP_WITHOUT_MARK, tuple(args[:1]) or (Unknown(),))


def _skip_unless(state: EvaluatorState, args: Args, kwargs: Kwargs) -> Value:
    skips = negated(truth(args[0])) if args else None
    return MarkValue(SKIP_WITHOUT_MARK, (Unknown() if skips is None else skips,))


def _hypothesis_given(state: EvaluatorState, args: Args, kwargs: Kwargs) -> Value:
    """Hypothesis brings a plugin that marks these tests, but a run may turn it off."""
    return Unknown("hypothesis.given()", frozenset(["hypothesis"]))


FUNCTIONS: dict[str, Callable[[EvaluatorState, Args, Kwargs], Value]] = {
    "pytest.param": _param,
    "pytest.fixture": _fixture,
    "pytest.yield_fixture": _fixture,
    "pytest_asyncio.fixture": _fixture,
    "hypothesis.given": _hypothesis_given,
    "pytest.skip": _skip,
    "unittest.SkipTest": _skip,
    "pytest.importorskip": _import_or_skip,
    "unittest.skip": _unittest_skip,
    "unittest.skipIf": _skip_if,
    "unittest.skipUnless": _skip_unless,
}
