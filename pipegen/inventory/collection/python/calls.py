"""Evaluate calls and attributes."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from pipegen.inventory.collection import limits
from pipegen.inventory.collection.python import containers, marks, operators
from pipegen.inventory.collection.python.containers import is_exact, items
from pipegen.inventory.collection.python.declared import declared_marks, find_helper
from pipegen.inventory.collection.python.library import call_library
from pipegen.inventory.collection.python.mentions import marks_in, unknown_from
from pipegen.inventory.collection.python.state import Effect, EvaluatorState
from pipegen.inventory.collection.python.values import (
    CONTAINERS,
    MISSING,
    Args,
    Class,
    Function,
    Kwargs,
    MarkList,
    MarkValue,
    Module,
    Native,
    OneOf,
    Param,
    PartlyKnown,
    Unknown,
    Value,
    as_glob,
    either,
    options,
    present,
)

UNREAD_HOOK = Effect("()", [Unknown("items"), Unknown("config")], {}, is_foreign=True)
"""The effect of a hook that may do anything."""

_BUILT_IN = (str, *CONTAINERS)
_KNOWN_VALUES = {"typing.TYPE_CHECKING": False}


def call_hook(
    state: EvaluatorState,
    hook: Function,
    arguments: Mapping[str, Value] = {},
    known: Mapping[str, Value] = {},
) -> tuple[Value, list[Effect]]:
    """Its result, and what it may do. An argument that is not given is an `Unknown` of its name."""
    names = (each.arg for each in hook.original.node.args.args)
    given = {name: arguments.get(name) or Unknown(name) for name in names}
    effects: list[Effect] = []
    with state.fresh():
        state.effects, state.known = effects, known
        with state.uncertain():
            result = call(state, hook.original, [], given)
        if state.fuel <= 0:
            effects.append(UNREAD_HOOK)
    if state.loading is None:
        state.forget_containers()
    return result, effects


def get_attribute(state: EvaluatorState, owner: Value, name: str) -> Value:
    if isinstance(owner, Unknown):
        if owner.origin == "pytest.mark":
            return marks.mark_named(name)
        if isinstance(owner, PartlyKnown) and (found := owner.attribute(name)) is not MISSING:
            return found
        found = owner.then(f".{name}")
        if state.effects is not None and not found.origin:
            found.origin = f"?.{name}"  # it may be a test, so what is done with it counts
        return state.known.get(found.origin) or _KNOWN_VALUES.get(found.origin, found)
    if isinstance(owner, Module):
        return owner.attribute(owner, name)
    if isinstance(owner, _BUILT_IN):
        return Native(
            lambda args, kwargs: operators.call_method(
                owner, name, args, kwargs, state.surely_changes(owner)
            ),
            holds=owner,
        )
    match owner, name:
        case OneOf(), _:
            return either(get_attribute(state, option, name) for option in owner.options)
        case MarkValue(), "with_args" | "mark":
            return owner
        case MarkValue(), "name" if "*" not in owner.name:
            return owner.name
        case Param(), "values" | "id" | "marks":
            return getattr(owner, name)
        case Class() | Function(), "__dict__":
            return Unknown("vars()")
        case Function(), _:
            return owner.attributes.get(name, Unknown())
        case Class(), _ if (found := owner.inherited(name)) is not MISSING:
            # A base such as `Enum` may have replaced the value, and a method gets `cls`.
            if not owner.unread_bases and not _is_class_method(found):
                return present(found)
            return unknown_from(found, owner if _is_class_method(found) else None)
    return unknown_from(owner)


def call(state: EvaluatorState, callee: Value, args: Args, kwargs: Kwargs) -> Value:
    state.fuel -= 1
    if isinstance(callee, MarkValue):
        return marks.call_mark(state, callee, args, kwargs)
    if state.helpers and (helper := find_helper(state.helpers, _dotted_name(callee))):
        if target := marks.decorated_by(args, kwargs):
            return marks.add_marks(state, target, declared_marks(helper, [], {}))
        return declared_marks(helper, args, kwargs)
    if isinstance(callee, Unknown):
        return _call_unknown(state, callee, args, kwargs)
    if isinstance(callee, Function) and _is_worth_following(state, callee, args):
        return state.run_function(state, callee, args, kwargs)
    if isinstance(callee, Native):
        return callee.run(args, kwargs)
    if isinstance(callee, MarkList) and (target := marks.decorated_by(args, kwargs)):
        return marks.add_marks(state, target, callee)
    if isinstance(callee, OneOf) and state.fuel > 0:
        with state.uncertain():
            return either([call(state, option, args, kwargs) for option in callee.options])
    unread = unknown_from(callee)
    if isinstance(callee, Function):
        unread.is_foreign = state.effects is not None  # in a hook, it may do anything
        for value in (*args, *kwargs.values()):
            containers.mark_unknown(value, unread)
    return _call_unknown(state, unread, args, kwargs)


def _is_worth_following(state: EvaluatorState, function: Function, args: Args) -> bool:
    """Recursion over unknown data would only end at a limit."""
    if function in state.running and all(isinstance(value, Unknown) for value in args):
        return False
    return state.fuel > 0 and len(state.running) < limits.CALL_DEPTH


def _call_unknown(state: EvaluatorState, callee: Unknown, args: Args, kwargs: Kwargs) -> Value:
    if function := marks.FUNCTIONS.get(callee.origin):
        return function(state, args, kwargs)
    if is_exact(args) and "**" not in kwargs:
        for library in (call_library, _call_with_callback):
            if (result := library(state, callee.origin, args, kwargs)) is not MISSING:
                return result
    state.record(Effect(f"{callee.origin}()", args, kwargs, callee.is_foreign))
    if target := marks.decorated_by(args, kwargs):
        marks.add_marks(state, target, marks.possible_marks(marks.marks_of_unknown(callee)))
        return Unknown(f"{callee.origin}()")
    callee.store(given := marks_in((args, kwargs)))  # as in `cases[name].append(case)`
    result = callee.then("()", given)
    if callee.origin in ("list", "sorted", "reversed", "tuple") and args:
        return args[0] if isinstance(args[0], Unknown) else result  # the same items
    return result


def _call_with_callback(state: EvaluatorState, name: str, args: Args, kwargs: Kwargs) -> Value:
    """The library functions that call a function or get an attribute. Else `MISSING`."""
    match name, args:
        case "map", [function, source] if state.fuel > 0 and is_exact(found := items(source)):
            return [call(state, function, [item], {}) for item in found]
        case "functools.reduce", [function, source, result] if state.fuel > 0 and is_exact(
            found := items(source)
        ):
            for item in found:
                result = call(state, function, [result, item], {})
            return result
        case "functools.partial", [callee, *first]:
            return Native(
                lambda more, named: call(state, callee, [*first, *more], {**kwargs, **named}),
                holds=(args, kwargs),
            )
        case "str" | "os.fspath", [PartlyKnown() as path]:
            return path.attribute("strpath")
        case "getattr", [Unknown(origin="pytest.mark"), attribute, *_]:
            return either(marks.mark_named(as_glob(each)) for each in options(attribute))
        case "getattr", [owner, str(attribute), *default]:
            value = get_attribute(state, owner, attribute)
            return either([value, *default]) if isinstance(value, Unknown) else value
    return MISSING


def _dotted_name(callee: Value) -> str:
    if isinstance(callee, Function) and not isinstance(node := callee.original.node, ast.Lambda):
        return f"{callee.scope.module.name}.{node.name}"
    return callee.origin if isinstance(callee, Unknown) else ""


def _is_class_method(value: Value) -> bool:
    decorators = getattr(value.node, "decorator_list", ()) if isinstance(value, Function) else ()
    return any(isinstance(node, ast.Name) and node.id == "classmethod" for node in decorators)
