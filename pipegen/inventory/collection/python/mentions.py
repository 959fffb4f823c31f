"""The marks that a value may hold, for when the evaluator cannot follow what happens to it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import islice

from pipegen.inventory.collection import limits
from pipegen.inventory.collection.python.values import (
    ANY_MARK,
    MISSING,
    Definition,
    MarkValue,
    Module,
    Namespace,
    Unknown,
    Value,
    parts,
)


def unknown_from(*values: Value) -> Unknown:
    """The result of an operation on these values that the evaluator cannot do."""
    return Unknown(own_marks=marks_in(values))


def marks_in(value: Value) -> frozenset[str]:
    names: set[str] = set()
    seen = parts(value)
    for part in islice(seen, limits.VISITED_PARTS):
        if isinstance(part, MarkValue):
            names.add(part.name)
        elif isinstance(part, Unknown):
            names |= ANY_MARK if part.origin == "pytest.mark" else part.marks
        elif isinstance(part, Definition):
            if part.mentioned_marks is None:
                part.mentioned_marks = frozenset()  # it may call itself
                part.mentioned_marks = frozenset(_mentioned(part.node, part.scope))
            names |= part.mentioned_marks
    return frozenset(names) if next(seen, MISSING) is MISSING else ANY_MARK


def _mentioned(definition: ast.AST, scope: Namespace) -> Iterator[str]:
    """The marks that some code names, itself or through the names that it uses."""
    waiting = [definition]
    while waiting:
        match waiting.pop():
            case ast.Attribute(ast.Attribute(attr="mark") | ast.Name("mark"), name):
                yield name
            case ast.Attribute(ast.Name("pytest"), "mark"):
                yield "*"
            case ast.Attribute(ast.Name(owner), name) if isinstance(
                module := scope.get(owner), Module
            ):
                yield from marks_in(module.attribute(module, name))
            case ast.Name(name, ast.Load()):
                yield from marks_in(scope.get(name))
            case ast.ImportFrom(module=str(source)) if "mark" in source.rpartition(".")[2]:
                yield "*"
            case node:
                waiting += ast.iter_child_nodes(node)
