"""Finds the skips in a piece of test code, each with the code that decides on it.

Nothing here asks what that code does. The diff asks only whether it has changed.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from pipegen.data import CACHE_SIZE, grouped
from pipegen.review.diff.lost_tests.definitions import (
    FUNCTIONS,
    CodeBlock,
    Definitions,
    Statement,
    code_of,
    dotted_name,
)

SkipKind = Literal["call", "mark", "cases", "hook", "twice"]
"""A call such as `pytest.skip`, a mark such as `skipif`, a list of cases that may be empty, a
hook that picks tests, or a second definition that replaces the first."""

_SKIP_MARK = re.compile(r"(?:.*\.)?mark\.skip(?:if)?|unittest\.(?:case\.)?skip(?:If)?")
_SKIP_CALL = re.compile(
    r"pytest\.(?:skip|xfail|importorskip|exit)|(?:.*\.)?(?:[sS]kipTest|skipUnless)"
)
_DECIDING_ARGUMENTS = ("condition", "minversion", "run", "argvalues")
_QUOTED = re.compile(r"""(?<=['"])[\w-]+(?=\\?['"])|(?<=option\.)\w+|(?<=\.)[A-Z]\w+""")
_COMPUTED_VARIABLE = re.compile(r"(?:getenv\(|environ(?:\.get\(|\[))f?'(\w+)(?:\{|' *\+)")
_SELF = ("self", "cls")
_PARAMETER = "parameter "  # in a condition's code, before the name of a parameter that it reads
_MOST_CONDITIONS = 20  # of one statement; more are joined, or chains of helpers multiply them


class SkipCondition(NamedTuple):
    kind: SkipKind
    code: frozenset[str]
    """The conditions, with the definitions of the variables and functions that they read."""
    holder: str = ""
    """Where a reader finds it, such as "the fixture `server` in tests/conftest.py"."""
    marks: frozenset[str] = frozenset()
    """The marks of the test that it looks for, with their arguments."""
    only_for: frozenset[str] = frozenset()
    """It cannot skip a test that lacks one of these marks."""

    @property
    def quoted(self) -> frozenset[str]:
        """The names of the variables, options and marks that it may read."""
        return self.find(_QUOTED)

    def reads(self, setting: str) -> bool:
        """`setting` is a variable or an option. The code may call `--run-slow` `run_slow`."""
        if setting.startswith(tuple(self.find(_COMPUTED_VARIABLE))):
            return True
        return not self.quoted.isdisjoint({setting, setting.lstrip("-").replace("-", "_")})

    def reads_parameter(self, name: str) -> bool:
        return _PARAMETER + name in self.code

    def find(self, pattern: re.Pattern[str]) -> frozenset[str]:
        return _matches(pattern, self.code)

    def adding(self, code: Iterable[str]) -> SkipCondition:
        return self._replace(code=self.code.union(code))


class SkipSearch:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._found: dict[Statement, list[SkipCondition]] = {}
        self.code = cache(self._code_read_by)

    def skips_in_body(self, function: CodeBlock) -> list[SkipCondition]:
        return [each for statement in function.statements for each in self.skips_in(statement)]

    def skips_in(self, statement: Statement) -> list[SkipCondition]:
        """The skips in a statement and in all the test code that it names."""
        if statement not in self._found:
            self._found[statement] = []  # it may name itself
            node, guards, scope = statement
            is_function = isinstance(node, FUNCTIONS)
            found = (
                self.skips_in_body(scope.inside(node))
                if is_function
                else self._in_expression(node, scope)
            )
            conditions = list(dict.fromkeys(found))
            if len(conditions) > _MOST_CONDITIONS:
                by_kind = grouped(conditions, lambda each: each.kind).items()
                codes = ((kind, [each.code for each in alike]) for kind, alike in by_kind)
                conditions = [SkipCondition(kind, frozenset().union(*code)) for kind, code in codes]
            if conditions and guards:
                code = self.code(guards, scope)
                marks = {name for guard in guards for name in _marks_required(guard, scope)}
                conditions = [
                    each.adding(code)._replace(only_for=each.only_for | marks)
                    for each in conditions
                ]
            self._found[statement] = conditions
        return self._found[statement]

    def _in_expression(self, start: ast.AST, scope: CodeBlock) -> Iterator[SkipCondition]:
        pending: list[tuple[ast.AST, tuple[ast.AST, ...]]] = [(start, ())]
        while pending:
            node, guards = pending.pop()
            callee, arguments = node, list[ast.AST]()
            if isinstance(node, ast.Call):
                callee, arguments = node.func, [*node.args, *node.keywords]
            if names := dotted_name(callee):
                for condition, read in self._skips_behind(names, arguments, scope):
                    yield condition.adding(self.code((*read, *guards), scope))
                pending += ((child, guards) for child in arguments)
            elif not isinstance(node, ast.ClassDef):
                guards += (node.test,) if isinstance(node, ast.IfExp) else ()
                guards += tuple(node.values[:-1]) if isinstance(node, ast.BoolOp) else ()
                pending += ((child, guards) for child in ast.iter_child_nodes(node))

    def _skips_behind(
        self, names: Sequence[str], arguments: list[ast.AST], scope: CodeBlock
    ) -> Iterator[tuple[SkipCondition, Sequence[ast.AST]]]:
        """The skips that a name stands for, each with the arguments that it depends on."""
        if own := _skip_of_pytest(scope.full_name(names), arguments):
            yield own
            return
        for helper in self._definitions.of(names, scope):
            # The statement that sets a local variable is searched anyway.
            if not (helper.scope is scope and isinstance(scope.node, FUNCTIONS)):
                yield from (_as_called(each, helper, arguments) for each in self.skips_in(helper))

    def _code_read_by(self, nodes: tuple[ast.AST, ...], scope: CodeBlock) -> frozenset[str]:
        """The nodes as text, with the definitions of all that they read."""
        code: set[str] = set()
        around = list(scope.outwards())
        pending, seen = [(node, scope) for node in nodes], set()
        while pending:
            node, where = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            code.add(code_of(node))
            inside = where.inside(node) if isinstance(node, FUNCTIONS) else where
            for names, is_called in _names_read(node):
                holder = inside.holder(names[0])
                if holder in around and names[0] in holder.parameters:
                    code.add(_PARAMETER + names[0])
                for each in self._values_of(names, is_called, inside):
                    if inside is where or each.scope is not inside:
                        pending += ((part, each.scope) for part in (each.node, *each.guards))
        return frozenset(code)

    def _values_of(
        self, names: Sequence[str], is_called: bool, scope: CodeBlock
    ) -> Iterator[Statement]:
        """Without the rest of a class, or a function that is only passed on: they rarely decide."""
        for each in self._definitions.of(names, scope):
            if isinstance(each.node, ast.ClassDef):
                classes = self._definitions.ancestors(each.scope.inside(each.node))
                yield from self._definitions.member(names[-1], classes)
            elif is_called or names[0] in _SELF or not isinstance(each.node, FUNCTIONS):
                yield each


def _skip_of_pytest(
    name: str, arguments: list[ast.AST]
) -> tuple[SkipCondition, Sequence[ast.AST]] | None:
    """For a function or mark of pytest or unittest. Its reason is no part of the condition."""
    last = name.rpartition(".")[2]
    by_place = [each for each in arguments if not isinstance(each, ast.keyword)]
    by_name = {each.arg: each.value for each in arguments if isinstance(each, ast.keyword)}
    read = [by_name[each] for each in _DECIDING_ARGUMENTS if each in by_name]
    if last == "parametrize":
        return SkipCondition("cases", frozenset()), [*by_place[1:2], *read]
    is_mark, is_not_run = _SKIP_MARK.fullmatch(name), last == "xfail" and "run" in by_name
    if not (is_mark or is_not_run or _SKIP_CALL.fullmatch(name)):
        return None
    kind: SkipKind = "mark" if is_mark else "call"
    if is_not_run or last in ("skipif", "skipIf", "skipUnless", "importorskip"):
        return SkipCondition(kind, frozenset([last])), [*by_place[:1], *read]
    return SkipCondition(kind, frozenset()), []


def _as_called(
    condition: SkipCondition, helper: Statement, arguments: list[ast.AST]
) -> tuple[SkipCondition, Sequence[ast.AST]]:
    """A helper's condition, with the arguments of the call in place of the parameters."""
    names = [name for name in helper.scope.inside(helper.node).parameters if name not in _SELF]
    read = {name for name in names if condition.reads_parameter(name)}
    if not (read and isinstance(helper.node, FUNCTIONS)):
        return condition, []
    by_place = (each for each in arguments if not isinstance(each, ast.keyword))
    given: dict[str | None, ast.AST] = dict(zip(names, by_place, strict=False))
    given |= {each.arg: each.value for each in arguments if isinstance(each, ast.keyword)}
    declared = helper.node.args
    is_plain = not (declared.vararg or declared.kwarg) and read <= given.keys()
    defaults = [each for each in (*declared.defaults, *declared.kw_defaults) if each]
    code = condition.code - {_PARAMETER + name for name in (*names, *_SELF)}
    passed = [given[name] for name in sorted(read)] if is_plain else [*arguments, *defaults]
    return condition._replace(code=code), passed


def _marks_required(guard: ast.AST, scope: CodeBlock) -> Iterator[str]:
    """The marks that a test must have for the guard to hold, in the usual ways to write that."""
    parts: Sequence[ast.AST] = ()
    match guard:
        case ast.Call(
            ast.Attribute(attr="get_closest_marker" | "iter_markers"), [ast.Constant(name)]
        ):
            yield str(name)
        case ast.Compare(ast.Constant(name), [ast.In()], [ast.Attribute(attr="keywords")]):
            yield str(name)
        case ast.Name(name) if len(found := scope.by_name.get(name, [])) == 1:
            parts = [
                n.value
                for n, _, _ in found
                if isinstance(n, ast.Assign) and isinstance(n.value, ast.Call)
            ]
        case ast.BoolOp(ast.And(), values):
            parts = values
        case ast.Compare(value, [ast.IsNot()], [ast.Constant(None)]) | ast.NamedExpr(_, value):
            parts = [value]
    for part in parts:
        yield from _marks_required(part, scope)


@lru_cache(maxsize=CACHE_SIZE)
def _names_read(start: ast.AST) -> set[tuple[tuple[str, ...], bool]]:
    """Each with whether it is called."""
    found, called, pending = set(), set[ast.AST](), [start]
    while pending:
        if names := dotted_name(node := pending.pop()):
            found.add((names, node in called))
        else:
            called.update([node.func] if isinstance(node, ast.Call) else ())
            pending += ast.iter_child_nodes(node)
    return found


@lru_cache(maxsize=4096)
def _matches(pattern: re.Pattern[str], code: frozenset[str]) -> frozenset[str]:
    return frozenset(pattern.findall("\n".join(code)))
