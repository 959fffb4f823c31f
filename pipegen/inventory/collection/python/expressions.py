"""Evaluate expressions."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pipegen.inventory.collection import limits
from pipegen.inventory.collection.python import containers, operators
from pipegen.inventory.collection.python.calls import call, get_attribute
from pipegen.inventory.collection.python.mentions import marks_in, unknown_from
from pipegen.inventory.collection.python.state import Effect, EvaluatorState
from pipegen.inventory.collection.python.values import (
    ANY_MARK,
    CONTAINERS,
    MISSING,
    FewerGpus,
    Function,
    Maybe,
    Namespace,
    OneOf,
    Unknown,
    Value,
    bare,
    either,
    options,
    size_of,
    truth,
)
from pipegen.pytest_cli.expression import all_of, negated


def evaluate(state: EvaluatorState, node: ast.expr | None, scope: Namespace) -> Value:
    state.fuel -= 1
    if type(node) is ast.Constant:
        return node.value if operators.is_small(node.value) else Unknown()
    if node is None:
        return None
    value = _BY_TYPE.get(type(node), _other)(state, node, scope)
    if isinstance(value, _SIZED):  # building it took longer, and so does what is done with it
        if state.fuel < -limits.STATEMENT_FUEL and not isinstance(value, str):
            return Unknown(own_marks=ANY_MARK)
        state.fuel -= (len(value) // 8 if type(value) is str else size_of(value)) // 8
    return value


def evaluate_all(state: EvaluatorState, nodes: Sequence[ast.expr], scope: Namespace) -> list[Value]:
    found = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            found += containers.items(evaluate(state, node.value, scope))
        else:
            found.append(evaluate(state, node, scope))
    return containers.bounded(found)


def evaluate_arguments(
    state: EvaluatorState, node: ast.Call, scope: Namespace
) -> tuple[list[Value], dict[str, Value]]:
    """Keywords whose names are not known come under `**`."""
    args, kwargs = evaluate_all(state, node.args, scope), {}
    for keyword in node.keywords:
        value = evaluate(state, keyword.value, scope)
        for name, item in [(keyword.arg, value)] if keyword.arg else containers.pairs(value):
            kwargs[name if isinstance(name, str) else "**"] = (
                item if isinstance(name, str) else unknown_from(value)
            )
    return args, kwargs


def assign(state: EvaluatorState, target: ast.expr, value: Value, scope: Namespace) -> None:
    match target:
        case ast.Name(name):
            state.bind(scope, name, value)
        case ast.Tuple(targets) | ast.List(targets):
            found = containers.items(value)
            is_starred = any(isinstance(each, ast.Starred) for each in targets)
            if is_starred or len(found) != len(targets) or not containers.is_exact(found):
                found = [either(map(bare, found))] * len(targets)
                found = [
                    each if isinstance(each, Unknown) else unknown_from(value) for each in found
                ]
            for each, item in zip(targets, found, strict=True):
                assign(state, each, item, scope)
        case ast.Starred(inner):
            assign(state, inner, value, scope)
        case ast.Attribute(owner, name):
            state.set_attribute(evaluate(state, owner, scope), name, value)
        case ast.Subscript(owner, index):
            container, key = evaluate(state, owner, scope), evaluate(state, index, scope)
            if isinstance(container, dict):
                containers.store(container, key, value, state.surely_changes(container))
            elif isinstance(container, Unknown):
                container.store(marks_in(value))
                state.record(Effect(f"{container.origin}[]=", [value], {}))
                if container.origin in ("globals()", "locals()", "vars()"):
                    scope.module.is_complete = False
            else:
                containers.mark_unknown(container, value)


def loop_rounds(
    state: EvaluatorState, target: ast.expr, iterable: Value, scope: Namespace
) -> Iterator[bool]:
    """Set a loop's variable for each round, and say whether that round is certain."""
    found = containers.items(iterable)
    for index, item in enumerate(found):
        is_last = state.fuel <= 0
        item = Maybe(unknown_from(found[index:])) if is_last else item
        # A round may not happen, but within it the variable has just this value.
        born, scope.branch = scope.branch, max(scope.branch, state.branch)
        assign(state, target, bare(item), scope)
        scope.branch = born
        state.fuel -= 1
        yield type(item) is not Maybe
        if is_last:
            return


def _name(state: EvaluatorState, node: ast.Name, scope: Namespace) -> Value:
    value = scope.get(node.id)
    if value is MISSING:
        return Unknown(
            node.id, is_foreign=not scope.module.is_complete and node.id not in _BUILTINS
        )
    return value


def _attribute(state: EvaluatorState, node: ast.Attribute, scope: Namespace) -> Value:
    return get_attribute(state, evaluate(state, node.value, scope), node.attr)


def _call(state: EvaluatorState, node: ast.Call, scope: Namespace) -> Value:
    return call(state, evaluate(state, node.func, scope), *evaluate_arguments(state, node, scope))


def _collection(
    state: EvaluatorState, node: ast.List | ast.Tuple | ast.Set, scope: Namespace
) -> Value:
    found = evaluate_all(state, node.elts, scope)
    if isinstance(node, ast.Tuple):
        return tuple(found)
    return state.created(found if type(node) is ast.List else set(map(containers.as_key, found)))


def _dict(state: EvaluatorState, node: ast.Dict, scope: Namespace) -> Value:
    mapping: dict[Value, Value] = {}
    for key, item in zip(node.keys, node.values, strict=True):
        value = evaluate(state, item, scope)
        for pair in [(evaluate(state, key, scope), value)] if key else containers.pairs(value):
            containers.store(mapping, *pair)
    return state.created(mapping)


def _comprehension(
    state: EvaluatorState,
    node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp,
    scope: Namespace,
) -> Value:
    inner = Namespace(scope.module, scope, state.branch)
    found: list[Value] = []
    element = ast.Tuple([node.key, node.value]) if isinstance(node, ast.DictComp) else node.elt
    _generate(state, element, node.generators, inner, found)
    if isinstance(node, ast.DictComp):
        mapping: dict[Value, Value] = {}
        for pair in found:
            key, value = bare(pair)
            containers.store(mapping, key, value, type(pair) is not Maybe)
        return state.created(mapping)
    containers.bounded(found)
    return state.created(set(map(containers.as_key, found)) if type(node) is ast.SetComp else found)


def _generate(
    state: EvaluatorState,
    element: ast.expr,
    loops: Sequence[ast.comprehension],
    scope: Namespace,
    found: list[Value],
) -> None:
    if not loops:
        value = evaluate(state, element, scope)
        found.append(value if state.branch == scope.branch else Maybe(value))
        return
    loop = loops[0]
    for is_certain in loop_rounds(state, loop.target, evaluate(state, loop.iter, scope), scope):
        passes = all_of(truth(evaluate(state, test, scope)) for test in loop.ifs)
        if passes is not False:
            with state.uncertain(not (passes and is_certain)):
                _generate(state, element, loops[1:], scope, found)


def _subscript(state: EvaluatorState, node: ast.Subscript, scope: Namespace) -> Value:
    container, index = evaluate(state, node.value, scope), evaluate(state, node.slice, scope)
    return either(containers.subscript(each, index) for each in options(container))


def _slice(state: EvaluatorState, node: ast.Slice, scope: Namespace) -> Value:
    return slice(*(evaluate(state, part, scope) for part in (node.lower, node.upper, node.step)))


def _text(state: EvaluatorState, node: ast.JoinedStr, scope: Namespace) -> Value:
    return operators.text(evaluate_all(state, node.values, scope))


def _field(state: EvaluatorState, node: ast.FormattedValue, scope: Namespace) -> Value:
    is_formatted = node.conversion != -1 or node.format_spec
    return Unknown() if is_formatted else evaluate(state, node.value, scope)


def _binary(state: EvaluatorState, node: ast.BinOp, scope: Namespace) -> Value:
    left, right = evaluate(state, node.left, scope), evaluate(state, node.right, scope)
    return operators.binary(node.op, left, right)


def _unary(state: EvaluatorState, node: ast.UnaryOp, scope: Namespace) -> Value:
    value = evaluate(state, node.operand, scope)
    if isinstance(node.op, ast.Not):
        return operators.from_answer(negated(truth(value)))
    return operators.unary(node.op, value)


def _compare(state: EvaluatorState, node: ast.Compare, scope: Namespace) -> Value:
    sides = [evaluate(state, side, scope) for side in (node.left, *node.comparators)]
    results = list(map(operators.compare, node.ops, sides, sides[1:]))
    return results[0] if len(results) == 1 else operators.from_answer(all_of(map(truth, results)))


def _and_or(state: EvaluatorState, node: ast.BoolOp, scope: Namespace) -> Value:
    stops_at = isinstance(node.op, ast.Or)
    found: list[Value] = []
    for operand in node.values:
        with state.uncertain(bool(found)):
            value = evaluate(state, operand, scope)
        if truth(value) is stops_at:
            # The whole is then as true or false as this operand, whichever value it has.
            return stops_at if found and isinstance(value, bool) else either([*found, value])
        if truth(value) is None or operand is node.values[-1]:
            found.append(value)
    too_few = (value for value in found if stops_at and isinstance(value, FewerGpus))
    return next(too_few, None) or either(found)


def _choice(state: EvaluatorState, node: ast.IfExp, scope: Namespace) -> Value:
    holds = truth(evaluate(state, node.test, scope))
    if holds is not None:
        return evaluate(state, node.body if holds else node.orelse, scope)
    with state.uncertain():
        return either([evaluate(state, node.body, scope), evaluate(state, node.orelse, scope)])


def _lambda(state: EvaluatorState, node: ast.Lambda, scope: Namespace) -> Value:
    return Function(node, scope, state.branch)


def _named(state: EvaluatorState, node: ast.NamedExpr, scope: Namespace) -> Value:
    assign(state, node.target, value := evaluate(state, node.value, scope), scope)
    return value


def _other(state: EvaluatorState, node: ast.expr, scope: Namespace) -> Value:
    inner = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    return unknown_from(evaluate_all(state, inner, scope))


_SIZED = (str, *CONTAINERS, OneOf)
_BUILTINS = frozenset(dir(builtins))
_BY_TYPE: dict[type[ast.AST], Callable[[EvaluatorState, Any, Namespace], Value]] = {
    ast.Name: _name,
    ast.Attribute: _attribute,
    ast.Call: _call,
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), _collection),
    ast.Dict: _dict,
    **dict.fromkeys((ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), _comprehension),
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.JoinedStr: _text,
    ast.FormattedValue: _field,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.Compare: _compare,
    ast.BoolOp: _and_or,
    ast.IfExp: _choice,
    ast.Lambda: _lambda,
    ast.NamedExpr: _named,
}
