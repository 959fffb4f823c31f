"""Operators and the methods of built-in types. Python's own do the work on small known values."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable

from pipegen.inventory.collection import limits
from pipegen.inventory.collection.python import containers
from pipegen.inventory.collection.python.mentions import marks_in, unknown_from
from pipegen.inventory.collection.python.values import (
    SCALARS,
    FewerGpus,
    Maybe,
    OneOf,
    PartialText,
    Unknown,
    Value,
    bare,
    is_plain,
    maybe,
    options,
    size_of,
)
from pipegen.pytest_cli.expression import Answer, negated

_OPERATORS: dict[type[ast.AST], Callable[..., Value]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.Pow: operator.pow,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_TEXT_METHODS = frozenset(
    {"lower", "upper", "title", "capitalize", "strip", "lstrip", "rstrip", "replace", "join"}
    | {"split", "rsplit", "splitlines", "partition", "rpartition", "startswith", "endswith"}
    | {"removeprefix", "removesuffix", "isdigit", "format"}
)
_CHANGES = frozenset(
    {"append", "extend", "insert", "add", "update", "setdefault", "pop", "popitem", "remove"}
    | {"discard", "clear", "sort", "reverse", "difference_update", "intersection_update"}
)


def natively(function: Callable[..., Value], *args: Value, **kwargs: Value) -> Value:
    """Call one of Python's own pure functions, if all its arguments are known."""
    if is_plain((args, kwargs) if kwargs else args):
        try:
            result = function(*args, **kwargs)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            return Unknown()
        if _size(result) <= limits.VALUE_SIZE and is_plain(result):
            return result
    return unknown_from(args, kwargs)


def is_small(constant: Value) -> bool:
    return type(constant) in SCALARS and _size(constant) <= limits.VALUE_SIZE


def _size(value: Value) -> int:
    if isinstance(value, int):
        return value.bit_length()
    return len(value) if isinstance(value, (str, bytes, list, tuple)) else 0


def unary(node: ast.unaryop, value: Value) -> Value:
    return natively(_OPERATORS[type(node)], value) if type(node) in _OPERATORS else Unknown()


def binary(node: ast.operator, left: Value, right: Value) -> Value:
    kind, sides = type(node), (*options(left), *options(right))
    if kind is ast.Add and any(isinstance(side, (list, tuple)) for side in sides):
        found = containers.bounded([*containers.items(left), *containers.items(right)])
        return tuple(found) if isinstance(left, tuple) else found
    if kind is ast.Add and any(isinstance(side, (str, PartialText)) for side in sides):
        return text([left, right])
    if kind not in _OPERATORS or _may_be_huge(kind, left, right):
        return unknown_from(left, right)
    return natively(_OPERATORS[kind], left, right)


def _may_be_huge(kind: type[ast.operator], left: Value, right: Value) -> bool:
    if kind is ast.Mod:
        return isinstance(left, (str, bytes))  # a format can ask for any width
    if kind is ast.Pow:
        return isinstance(right, int) and abs(right) * max(_size(left), 1) > limits.VALUE_SIZE
    if kind is not ast.Mult or isinstance(left, (int, float)) == isinstance(right, (int, float)):
        return False
    count, repeated = (left, right) if isinstance(left, int) else (right, left)
    return isinstance(count, int) and count * max(_size(repeated), 1) > limits.VALUE_SIZE


def text(pieces: list[Value]) -> Value:
    """The pieces of an f-string or a sum, joined."""
    known = [str(piece) if type(piece) in SCALARS else None for piece in pieces]
    joined = "".join(
        getattr(piece, "glob", "*") if word is None else word
        for piece, word in zip(pieces, known, strict=True)
    )
    if len(joined) > limits.VALUE_SIZE:
        return Unknown()
    return PartialText(glob=joined) if None in known else joined


def compare(node: ast.cmpop, left: Value, right: Value) -> Value:
    if isinstance(node, (ast.In, ast.NotIn, ast.Is, ast.IsNot)):
        is_in = isinstance(node, (ast.In, ast.NotIn))
        answer = containers.contains(right, left) if is_in else _is(left, right)
        return from_answer(negated(answer) if isinstance(node, (ast.NotIn, ast.IsNot)) else answer)
    if isinstance(node, (ast.Gt, ast.GtE)):
        return compare(ast.Lt() if isinstance(node, ast.Gt) else ast.LtE(), right, left)
    counts_cards = isinstance(left, Unknown) and left.origin.endswith("device_count()")
    if counts_cards and isinstance(node, (ast.Lt, ast.LtE)) and type(right) is int:
        return FewerGpus(than=right + isinstance(node, ast.LtE))
    result = natively(_OPERATORS[type(node)], left, right)
    return result if isinstance(result, bool) else Unknown()


def _is(left: Value, right: Value) -> Answer:
    if isinstance(left, (Unknown, OneOf)) or isinstance(right, (Unknown, OneOf)):
        return None
    if left is right or any(side is None or isinstance(side, bool) for side in (left, right)):
        return left is right
    return None


def from_answer(answer: Answer) -> Value:
    return Unknown() if answer is None else answer


def call_method(
    owner: Value, name: str, args: list[Value], kwargs: dict[str, Value], is_certain: bool
) -> Value:
    """A method of text or of a container. `is_certain` says whether the call surely happens."""
    if isinstance(owner, str):
        has_width = name == "format" and ":" in owner
        may_be_huge = name in ("replace", "join", "format") and (
            len(owner) * size_of([args, kwargs]) > limits.VISITED_PARTS
        )
        if name not in _TEXT_METHODS or has_width or may_be_huge:
            return Unknown()
        return natively(getattr(str, name), owner, *args, **kwargs)
    if name in _CHANGES:
        return _change(owner, name, args, kwargs, is_certain)
    match owner, name, args:
        case list() | dict() | set(), "copy", []:
            return owner.copy()
        case dict(), "get", [key, *default]:
            return containers.lookup(owner, key, next(iter(default), None))
        case dict(), "keys", []:
            return list(owner)
        case dict(), "values" | "items", []:
            found = [(k, v if name == "values" else (bare(k), v)) for k, v in owner.items()]
            return [Maybe(item) if type(key) is Maybe else item for key, item in found]
    return unknown_from(owner, args)


def _change(
    owner: Value, name: str, args: list[Value], kwargs: dict[str, Value], is_certain: bool
) -> Value:
    match owner, name, args:
        case list(), "append" | "extend", [value]:
            added = [value] if name == "append" else containers.items(value)
            owner.extend(added if is_certain else map(maybe, added))
            containers.bounded(owner)
        case list(), "insert", [int(index), value] if abs(index) <= len(owner):
            owner.insert(index, value if is_certain else maybe(value))
        case set(), "add", [value]:
            owner.add(containers.as_key(value) if is_certain else maybe(value))
        case dict(), "update", _:
            for key, value in (*containers.pairs(args[0] if args else {}), *kwargs.items()):
                containers.store(owner, key, value, is_certain)
        case dict(), "setdefault", [key, default]:
            found = containers.lookup(owner, key, default)
            containers.store(owner, key, found, is_certain)
            return found
        case _ if is_certain and is_plain([owner, args, kwargs]) and hasattr(owner, name):
            return natively(getattr(owner, name), *args, **kwargs)
        case _:
            containers.mark_unknown(owner, args)
            return Unknown(own_marks=marks_in(owner))
    return None
