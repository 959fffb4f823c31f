"""The functions of Python's standard library that lists of marks and parameters are built with."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from functools import partial

from pipegen.inventory.collection import limits
from pipegen.inventory.collection.python import containers, operators
from pipegen.inventory.collection.python.containers import is_exact, items
from pipegen.inventory.collection.python.mentions import unknown_from
from pipegen.inventory.collection.python.state import EvaluatorState
from pipegen.inventory.collection.python.values import (
    CONTAINERS,
    MISSING,
    SCALARS,
    Args,
    Definition,
    Function,
    Kwargs,
    Maybe,
    Native,
    Unknown,
    Value,
    bare,
    truth,
)
from pipegen.pytest_cli.expression import all_of, any_of

_PURE: dict[str, Callable[..., Value]] = {
    function.__name__: function for function in (str, int, float, abs, min, max, sum, sorted)
}
_TYPES = {kind.__name__: kind for kind in (*SCALARS, *CONTAINERS)}


def call_library(state: EvaluatorState, name: str, args: Args, kwargs: Kwargs) -> Value:
    """`MISSING` if the function is not known, or not with these arguments."""
    if name in _PURE:
        result = operators.natively(_PURE[name], *args, **kwargs)
        return MISSING if isinstance(result, Unknown) else result
    for functions in (_collections, _iterators, _objects, _functions):
        if (result := functions(state, name, args, kwargs)) is not MISSING:
            return result
    return MISSING


def _collections(state: EvaluatorState, name: str, args: Args, kwargs: Kwargs) -> Value:
    source = args[0] if args else ()
    if isinstance(source, Unknown):
        return MISSING
    match name:
        case "list" | "iter":
            return state.created(items(source))
        case "tuple":
            return tuple(items(source))
        case "set" | "frozenset":
            return state.created(set(map(containers.as_key, items(source))))
        case "dict" | "collections.OrderedDict":
            mapping: dict[Value, Value] = state.created({})
            operators.call_method(mapping, "update", args, kwargs, is_certain=True)
            return mapping
        case "reversed":
            return items(source)[::-1]
        case "len" if is_exact(found := items(source)):
            return len(found)
        case "bool":
            return operators.from_answer(truth(source))
        case "any" | "all":
            # An item that may be missing cannot decide the result.
            found, decides = items(source), name == "any"
            answers = (
                None if type(item) is Maybe and truth(item.value) is decides else truth(bare(item))
                for item in found
            )
            return operators.from_answer((any_of if name == "any" else all_of)(answers))
    return MISSING


def _iterators(state: EvaluatorState, name: str, args: Args, kwargs: Kwargs) -> Value:
    if state.fuel <= 0:
        return MISSING
    match name:
        case "range":
            most = limits.VALUE_SIZE + 1
            return operators.natively(lambda *bounds: list(range(*bounds)[:most]), *args)
        case "itertools.chain":
            return containers.bounded([item for source in args for item in items(source)])
        case "enumerate" if len(args) == 1 and not kwargs and is_exact(found := items(args[0])):
            return list(enumerate(found))
        case "zip" if all(map(is_exact, columns := list(map(items, args)))):
            return list(zip(*columns, strict=False))
        case "itertools.product" if not kwargs:
            columns = list(map(items, args))
            if math.prod(map(len, columns)) <= limits.VALUE_SIZE:
                rows = itertools.product(*columns)
                return [row if is_exact(row) else Maybe(tuple(map(bare, row))) for row in rows]
    return MISSING


def _objects(state: EvaluatorState, name: str, args: Args, kwargs: Kwargs) -> Value:
    match name, args:
        case "isinstance", [value, kinds] if isinstance(value, SCALARS + CONTAINERS):
            names = [getattr(kind, "origin", "") for kind in _alternatives(kinds)]
            answers = (isinstance(value, _TYPES[n]) if n in _TYPES else None for n in names)
            return operators.from_answer(any_of(answers))
        case "sys.modules.get" | "importlib.import_module" | "__import__", ["pytest", *_]:
            return Unknown("pytest")
        case "setattr", [owner, attribute, value]:
            state.set_attribute(owner, attribute, value)
            return None
        case "exec" | "globals().update" | "locals().update", _ if state.loading:
            state.loading.is_complete = False
    return MISSING


def _alternatives(kinds: Value) -> tuple[Value, ...]:
    return kinds if isinstance(kinds, tuple) else (kinds,)


def _functions(state: EvaluatorState, name: str, args: Args, kwargs: Kwargs) -> Value:
    match name, args:
        case "functools.wraps", [wrapped, *_]:
            return Native(partial(_wrap, state, wrapped))
        case "functools.update_wrapper", [wrapper, wrapped, *_]:
            return _wrap(state, wrapped, [wrapper], {})
        case "staticmethod" | "classmethod" | "functools.cache" | "functools.lru_cache", [
            Function()
        ]:
            return args[0]
        case "property" | "functools.cached_property", [Function()]:
            return None
        case "abc.abstractmethod", [Function() as method]:
            method.attributes["__isabstractmethod__"] = True
            return method
        case "dataclasses.dataclass", [Definition() as target]:
            target.attributes["__init__"] = Unknown()
            return target
        case "dataclasses.dataclass", [] if kwargs.get("init", True) is True:
            return Unknown(name)
    return MISSING


def _wrap(state: EvaluatorState, wrapped: Value, args: Args, kwargs: Kwargs) -> Value:
    if not (args and isinstance(wrapper := args[0], Function)):
        return unknown_from(args)
    if isinstance(wrapped, Function):
        wrapper.attributes.update(wrapped.attributes)
        wrapper.wrapped, wrapper.fixture = wrapped.original, wrapped.fixture
        return wrapper
    return unknown_from(wrapper.attributes, wrapped)
