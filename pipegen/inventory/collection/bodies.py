"""The skips that a test's body starts with."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from pipegen.inventory.collection.python.expressions import evaluate
from pipegen.inventory.collection.python.marks import SKIP_WITHOUT_MARK
from pipegen.inventory.collection.python.state import EvaluatorState
from pipegen.inventory.collection.python.values import (
    Function,
    MarkValue,
    Namespace,
    Unknown,
    Value,
)


def skips_in(function: Function, state: EvaluatorState) -> Iterator[MarkValue]:
    """`pytest.skip()` as the first statement, and `if CONDITION: pytest.skip()` as any."""
    node = function.node
    if isinstance(node, ast.Lambda):
        return
    body = node.body[1:] if ast.get_docstring(node, clean=False) is not None else node.body
    if body and _is_skip(body[0]):
        yield MarkValue(SKIP_WITHOUT_MARK, (True,))
    for statement in body:
        if isinstance(statement, ast.If) and _is_skip(statement.body[0]):
            with state.fresh():
                state.fuel = 0  # so that no function is followed
                condition = evaluate(state, statement.test, _own_scope(function))
            if isinstance(condition, Unknown):  # fixtures may change what a known one is made of
                yield MarkValue(SKIP_WITHOUT_MARK, (condition,))


def _is_skip(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("pytest"), "skip"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("self"), "skipTest"))):
            return True
    return False


def _own_scope(function: Function) -> Namespace:
    """Its parameters and variables hide the file's."""
    names: dict[str, Value] = {}
    for node in ast.walk(function.node):
        if isinstance(node, ast.arg):
            names[node.arg] = Unknown()
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names[node.id] = Unknown()
    return Namespace(function.scope.module, function.scope, 0, names)
