"""Evaluate expressions."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from pipegen.inventory.collection import limits
from pipegen.inventory.collection.python import containers, operators
from pipegen.inventory.collection.python.mentions import unknown_from
from pipegen.inventory.collection.python.state import Effect, EvaluatorState
from pipegen.inventory.collection.python.values import (
    CONTAINERS,
    MISSING,
    SCALARS,
    FewerCards,
    Function,
    Maybe,
    Namespace,
    OneOf,
    Unknown,
    Value,
    bare,
    either,
    options,
    parts,
    truth,
)
from pipegen.pytest_cli.expression import all_of, negated


class Expressions(EvaluatorState):
    def value(self, node: ast.expr | None, scope: Namespace) -> Value:
        self.fuel -= 1
        if type(node) is ast.Constant:
            return node.value if type(node.value) in SCALARS else Unknown()
        if node is None:
            return None
        return _BY_TYPE.get(type(node), Expressions._other)(self, node, scope)

    def values(self, nodes: Sequence[ast.expr], scope: Namespace) -> list[Value]:
        found = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                found += containers.items(self.value(node.value, scope))
            else:
                found.append(self.value(node, scope))
        return containers.bounded(found)

    def arguments(self, node: ast.Call, scope: Namespace) -> tuple[list[Value], dict[str, Value]]:
        """Keywords whose names are not known come under `**`."""
        args, kwargs = self.values(node.args, scope), {}
        for keyword in node.keywords:
            value = self.value(keyword.value, scope)
            for name, item in [(keyword.arg, value)] if keyword.arg else containers.pairs(value):
                kwargs[name if isinstance(name, str) else "**"] = (
                    item if isinstance(name, str) else unknown_from(value)
                )
        return args, kwargs

    def assign(self, target: ast.expr, value: Value, scope: Namespace) -> None:
        match target:
            case ast.Name(name):
                self.bind(scope, name, value)
            case ast.Tuple(targets) | ast.List(targets):
                found = containers.items(value)
                is_starred = any(isinstance(each, ast.Starred) for each in targets)
                if is_starred or len(found) != len(targets) or not containers.is_exact(found):
                    found = [either(map(bare, found))] * len(targets)
                    found = [
                        each if isinstance(each, Unknown) else unknown_from(value) for each in found
                    ]
                for each, item in zip(targets, found, strict=True):
                    self.assign(each, item, scope)
            case ast.Starred(inner):
                self.assign(inner, value, scope)
            case ast.Attribute(owner, name):
                self.set_attribute(self.value(owner, scope), name, value)
            case ast.Subscript(owner, index):
                container, key = self.value(owner, scope), self.value(index, scope)
                if isinstance(container, dict):
                    containers.store(container, key, value, self.surely_changes(container))
                elif isinstance(container, Unknown):
                    self.record(Effect(f"{container.origin}[]=", [value], {}))
                    if container.origin in ("globals()", "locals()", "vars()"):
                        scope.module.is_complete = False
                else:
                    containers.blur(container, value)

    def rounds(self, target: ast.expr, iterable: Value, scope: Namespace) -> Iterator[bool]:
        """Set a loop's variable for each round, and say whether that round is certain."""
        found = containers.items(iterable)
        for index, item in enumerate(found):
            is_last = self.fuel <= 0
            item = Maybe(unknown_from(found[index:])) if is_last else item
            # A round may not happen, but within it the variable has just this value.
            born, scope.branch = scope.branch, max(scope.branch, self.branch)
            self.assign(target, bare(item), scope)
            scope.branch = born
            self.fuel -= 1
            yield type(item) is not Maybe
            if is_last:
                return

    def _name(self, node: ast.Name, scope: Namespace) -> Value:
        value = scope.get(node.id)
        if isinstance(value, _LARGE):  # what is done with it takes longer
            self.fuel -= sum(1 for _ in islice(parts(value), 10 * limits.VALUE_SIZE)) // 8
        if value is MISSING:
            return Unknown(
                node.id, is_foreign=not scope.module.is_complete and node.id not in _BUILTINS
            )
        return value

    def _attribute(self, node: ast.Attribute, scope: Namespace) -> Value:
        return self.attribute(self.value(node.value, scope), node.attr)

    def _call(self, node: ast.Call, scope: Namespace) -> Value:
        return self.call(self.value(node.func, scope), *self.arguments(node, scope))

    def _collection(self, node: ast.List | ast.Tuple | ast.Set, scope: Namespace) -> Value:
        found = self.values(node.elts, scope)
        if isinstance(node, ast.Tuple):
            return tuple(found)
        return self.created(found if type(node) is ast.List else set(map(containers.as_key, found)))

    def _dict(self, node: ast.Dict, scope: Namespace) -> Value:
        mapping: dict[Value, Value] = {}
        for key, item in zip(node.keys, node.values, strict=True):
            value = self.value(item, scope)
            for pair in [(self.value(key, scope), value)] if key else containers.pairs(value):
                containers.store(mapping, *pair)
        return self.created(mapping)

    def _comprehension(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp, scope: Namespace
    ) -> Value:
        inner = Namespace(scope.module, scope, self.branch)
        found: list[Value] = []
        element = ast.Tuple([node.key, node.value]) if isinstance(node, ast.DictComp) else node.elt
        self._generate(element, node.generators, inner, found)
        if isinstance(node, ast.DictComp):
            mapping: dict[Value, Value] = {}
            for pair in found:
                key, value = bare(pair)
                containers.store(mapping, key, value, type(pair) is not Maybe)
            return self.created(mapping)
        containers.bounded(found)
        return self.created(
            set(map(containers.as_key, found)) if type(node) is ast.SetComp else found
        )

    def _generate(
        self,
        element: ast.expr,
        loops: Sequence[ast.comprehension],
        scope: Namespace,
        found: list[Value],
    ) -> None:
        if not loops:
            value = self.value(element, scope)
            found.append(value if self.branch == scope.branch else Maybe(value))
            return
        loop = loops[0]
        for is_certain in self.rounds(loop.target, self.value(loop.iter, scope), scope):
            passes = all_of(truth(self.value(test, scope)) for test in loop.ifs)
            if passes is not False:
                with self.uncertain(not (passes and is_certain)):
                    self._generate(element, loops[1:], scope, found)

    def _subscript(self, node: ast.Subscript, scope: Namespace) -> Value:
        container, index = self.value(node.value, scope), self.value(node.slice, scope)
        return either(containers.subscript(each, index) for each in options(container))

    def _slice(self, node: ast.Slice, scope: Namespace) -> Value:
        return slice(*(self.value(part, scope) for part in (node.lower, node.upper, node.step)))

    def _text(self, node: ast.JoinedStr, scope: Namespace) -> Value:
        return operators.text(self.values(node.values, scope))

    def _field(self, node: ast.FormattedValue, scope: Namespace) -> Value:
        is_formatted = node.conversion != -1 or node.format_spec
        return Unknown() if is_formatted else self.value(node.value, scope)

    def _binary(self, node: ast.BinOp, scope: Namespace) -> Value:
        left, right = self.value(node.left, scope), self.value(node.right, scope)
        return operators.binary(node.op, left, right)

    def _unary(self, node: ast.UnaryOp, scope: Namespace) -> Value:
        value = self.value(node.operand, scope)
        if isinstance(node.op, ast.Not):
            return operators.from_answer(negated(truth(value)))
        return operators.unary(node.op, value)

    def _compare(self, node: ast.Compare, scope: Namespace) -> Value:
        sides = [self.value(side, scope) for side in (node.left, *node.comparators)]
        results = list(map(operators.compare, node.ops, sides, sides[1:]))
        return (
            results[0] if len(results) == 1 else operators.from_answer(all_of(map(truth, results)))
        )

    def _and_or(self, node: ast.BoolOp, scope: Namespace) -> Value:
        stops_at = isinstance(node.op, ast.Or)
        found: list[Value] = []
        for operand in node.values:
            with self.uncertain(bool(found)):
                value = self.value(operand, scope)
            if truth(value) is stops_at:
                # The whole is then as true or false as this operand, whichever value it has.
                return stops_at if found and isinstance(value, bool) else either([*found, value])
            if truth(value) is None or operand is node.values[-1]:
                found.append(value)
        cards = (value for value in found if stops_at and isinstance(value, FewerCards))
        return next(cards, None) or either(found)

    def _choice(self, node: ast.IfExp, scope: Namespace) -> Value:
        holds = truth(self.value(node.test, scope))
        if holds is not None:
            return self.value(node.body if holds else node.orelse, scope)
        with self.uncertain():
            return either([self.value(node.body, scope), self.value(node.orelse, scope)])

    def _lambda(self, node: ast.Lambda, scope: Namespace) -> Value:
        return Function(node, scope, self.branch)

    def _named(self, node: ast.NamedExpr, scope: Namespace) -> Value:
        self.assign(node.target, value := self.value(node.value, scope), scope)
        return value

    def _other(self, node: ast.expr, scope: Namespace) -> Value:
        inner = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        return unknown_from(self.values(inner, scope))


_LARGE = (*CONTAINERS, OneOf)
_BUILTINS = frozenset(dir(builtins))
_BY_TYPE: dict[type[ast.AST], Callable[[Expressions, Any, Namespace], Value]] = {
    ast.Name: Expressions._name,
    ast.Attribute: Expressions._attribute,
    ast.Call: Expressions._call,
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), Expressions._collection),
    ast.Dict: Expressions._dict,
    **dict.fromkeys(
        (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), Expressions._comprehension
    ),
    ast.Subscript: Expressions._subscript,
    ast.Slice: Expressions._slice,
    ast.JoinedStr: Expressions._text,
    ast.FormattedValue: Expressions._field,
    ast.BinOp: Expressions._binary,
    ast.UnaryOp: Expressions._unary,
    ast.Compare: Expressions._compare,
    ast.BoolOp: Expressions._and_or,
    ast.IfExp: Expressions._choice,
    ast.Lambda: Expressions._lambda,
    ast.NamedExpr: Expressions._named,
}
