"""Where the names of test code are defined. This reads syntax only, and evaluates nothing."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from pipegen.data import CACHE_SIZE
from pipegen.inventory.collection.python.finder import INIT
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.files import base_name, joined, parent
from pipegen.inventory.imports import ImportGraph

Parser = Callable[[bytes], ast.Module]

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
NO_NAME = ""
"""The name of the statements that define nothing, such as a call at the top of a file."""

_EXITS = (ast.Return, ast.Continue, ast.Break)
_DOCSTRING = re.compile(r'^ *"""[\s\S]*?"""\n', re.MULTILINE)
_MUTATORS = ("append", "extend", "insert", "add", "update", "remove", "discard", "pop", "clear")
_LOOKS_LIKE_TEST_CODE = re.compile(rb"(?:import|from) (?:pytest|unittest)\b|def test")


class Statement(NamedTuple):
    """A statement that holds no others, or a function or class as a whole."""

    node: ast.AST
    guards: tuple[ast.AST, ...]
    """What decides whether it is reached, such as the test of each `if` around it."""
    scope: CodeBlock


class CodeBlock:
    """The body of a file, a class or a function."""

    def __init__(self, path: str, node: ast.AST, outer: CodeBlock | None = None) -> None:
        self.path, self.node, self.outer = path, node, outer
        self.inside = cache(lambda child: CodeBlock(path, child, self))

    @cached_property
    def statements(self) -> list[Statement]:
        body = getattr(self.node, "body", [])
        return [Statement(node, guards, self) for node, guards in _flattened(body, ())]

    @cached_property
    def by_name(self) -> dict[str, list[Statement]]:
        """The statements that bind or change each name."""
        found: dict[str, list[Statement]] = {}
        for statement in self.statements:
            for name in _names_bound(statement.node) or [NO_NAME]:
                found.setdefault(name, []).append(statement)
        return found

    @cached_property
    def code(self) -> dict[str, bytes]:
        """The statements of each name as text. An import counts only for what it binds."""
        return {
            name: "\n".join(
                _origin(part, name) or code_of(part)
                for node, guards, _ in statements
                for part in (node, *guards)
            ).encode(errors="replace")
            for name, statements in self.by_name.items()
        }

    @cached_property
    def parameters(self) -> list[str]:
        if not isinstance(self.node, FUNCTIONS):
            return []
        declared = self.node.args
        named = (*declared.posonlyargs, *declared.args, *declared.kwonlyargs)
        return [each.arg for each in (*named, declared.vararg, declared.kwarg) if each]

    def outwards(self) -> Iterator[CodeBlock]:
        yield self
        yield from self.outer.outwards() if self.outer else ()

    def holder(self, name: str) -> CodeBlock:
        """The nearest scope that has the name, or else the file."""
        has_it = name in self.by_name or name in self.parameters
        return self.outer.holder(name) if self.outer and not has_it else self

    def binding(self, name: str) -> list[Statement]:
        return self.holder(name).by_name.get(name, [])

    def full_name(self, names: Sequence[str]) -> str:
        """`pytest.mark.skip` for `mark.skip`, after `from pytest import mark`."""
        origins = (_origin(statement.node, names[0]) for statement in self.binding(names[0]))
        return ".".join([next(filter(None, origins), names[0]), *names[1:]])


class Definitions:
    """Follows names through the test code of one tree. The code under test is never opened."""

    def __init__(self, suite: Suite, parse: Parser) -> None:
        self.suite, self._parse = suite, parse
        self.graph = ImportGraph(suite)
        self.file = cache(self._file)
        self._imported = cache(self._import)
        self._importing: set[tuple[str, str]] = set()

    def is_test_code(self, path: str) -> bool:
        content = self.suite.tree.read(path) if path.endswith(".py") else None
        return content is not None and (
            self.graph.is_support(path) or bool(_LOOKS_LIKE_TEST_CODE.search(content))
        )

    def names_of_data(self, path: str) -> list[str]:
        """The words by which test code may read a changed file. Empty if it is not test data."""
        name, files = base_name(path), self.suite.tree
        if path.endswith(".py"):
            return []
        if not self.graph.is_support(joined(parent(path), INIT)):
            is_named = any(name.encode(errors="replace") in text for text in self._conftests)
            return [name] if is_named else []
        # A glob may have made a case of a file that is gone.
        is_gone = not (files.is_file(path) or files.python_files_in(parent(path)))
        return [name, base_name(parent(path))] if is_gone else [name]

    @cached_property
    def _conftests(self) -> list[bytes]:
        return list(self.suite.tree.tree.read(self.suite.conftests).values())

    def of(self, names: Sequence[str], scope: CodeBlock) -> list[Statement]:
        """What defines a name such as `MODELS`, `helpers.needs_gpu` or `self.require`."""
        if names[0] in ("self", "cls") and names[1:]:
            owner = next((s for s in scope.outwards() if isinstance(s.node, ast.ClassDef)), None)
            return self.member(names[1], self.ancestors(owner)) if owner else []
        own = scope.binding(names[0])
        if origins := [origin for each in own if (origin := _origin(each.node, names[0]))]:
            dotted = (".".join([origin, *names[1:]]) for origin in origins)
            imported = [found for name in dotted for found in self._imported(name, scope.path)]
            return [*imported, *(each for each in own if isinstance(each.node, ast.Assign))]
        if own or names[0] in scope.holder(names[0]).parameters:
            return own
        stars = (_origin(each.node, "*") for each in scope.binding("*"))
        dotted = (f"{star}".removesuffix("*") + ".".join(names) for star in stars)
        return [found for name in dotted for found in self._imported(name, scope.path)]

    def imported_files(self, statement: Statement) -> list[CodeBlock]:
        """The files of test code that an import statement loads."""
        node = statement.node
        names = _names_bound(node) if isinstance(node, ast.ImportFrom) else ()
        origins = [str(_origin(node, name)).removesuffix(".*") for name in names]
        origins += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        paths = (path for name in origins for path in self.graph.named(name, statement.scope.path))
        return list(map(self.file, dict.fromkeys(paths)))

    def ancestors(self, body: CodeBlock) -> list[CodeBlock]:
        """The body of a class, and then those of its bases."""
        found = [body]
        for each in found:  # the list grows
            for base in getattr(each.node, "bases", ()):
                names = dotted_name(base.value if isinstance(base, ast.Subscript) else base)
                for node, _, scope in self.of(names, each.outer) if names and each.outer else ():
                    if isinstance(node, ast.ClassDef) and scope.inside(node) not in found:
                        found.append(scope.inside(node))
        return found

    def member(self, name: str, scopes: Iterable[CodeBlock]) -> list[Statement]:
        """What defines the name in the first of the scopes that has it."""
        holders = (s for s in scopes if name in s.by_name or "*" in s.by_name)
        return next(filter(None, (self.of([name], scope) for scope in holders)), [])

    def _file(self, path: str) -> CodeBlock:
        """Empty for a file that is not test code, or cannot be read."""
        content = self.suite.tree.read(path) if self.is_test_code(path) else None
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            if (file := CodeBlock(path, self._parse(content or b""))).statements:
                return file
        return CodeBlock(path, ast.Module([], []))

    def _import(self, dotted: str, importer: str) -> list[Statement]:
        if (dotted, importer) in self._importing:  # two files import the name from each other
            return []
        self._importing.add((dotted, importer))
        names = dotted.lstrip(".").split(".")
        found = []
        for path in sorted(self.graph.named(dotted, importer)):
            module = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
            rest = names[len(names) - names[::-1].index(module) :] if module in names else names
            found += self.of(rest, self.file(path)) if rest else []
        return list(dict.fromkeys(found))


def dotted_name(node: ast.AST) -> tuple[str, ...]:
    """`("a", "b")` for `a.b`. Empty for any other kind of expression."""
    names: list[str] = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return (node.id, *reversed(names)) if isinstance(node, ast.Name) else ()


def fixture_options(node: ast.AST) -> dict[str | None, ast.expr] | None:
    """The keyword arguments of `@fixture`. None if the node is no fixture."""
    for decorator in getattr(node, "decorator_list", ()):
        is_call = isinstance(decorator, ast.Call)
        if dotted_name(decorator.func if is_call else decorator)[-1:] == ("fixture",):
            return {each.arg: each.value for each in decorator.keywords} if is_call else {}
    return None


def fixture_name(node: ast.AST) -> str:
    given = (fixture_options(node) or {}).get("name")
    return str(given.value) if isinstance(given, ast.Constant) else getattr(node, "name", "")


def is_autouse(node: ast.AST) -> bool:
    given = (fixture_options(node) or {}).get("autouse")
    return given is not None and not (isinstance(given, ast.Constant) and not given.value)


@lru_cache(maxsize=CACHE_SIZE)
def code_of(node: ast.AST) -> str:
    """The same for two nodes that differ only in layout, comments or docstrings."""
    try:
        return _DOCSTRING.sub("", f"{ast.unparse(node)}\n").strip()
    except (RecursionError, ValueError):  # such as a sum of a thousand terms
        leaves = (each for each in ast.walk(node) if isinstance(each, (ast.Name, ast.Constant)))
        return " ".join(map(ast.dump, leaves))


def _flattened(
    body: Sequence[ast.stmt], guards: tuple[ast.AST, ...]
) -> Iterator[tuple[ast.AST, tuple[ast.AST, ...]]]:
    """The heading of a `with` or `for` becomes a statement of its own."""
    for node in body:
        if isinstance(node, (ast.If, ast.While)):
            otherwise = _negated(node.test)
            yield ast.Expr(node.test), guards
            yield from _flattened(node.body, (*guards, node.test))
            yield from _flattened(node.orelse, (*guards, otherwise))
            guards += (otherwise,) if isinstance(node.body[-1], _EXITS) else ()
        elif isinstance(node, (ast.For, ast.AsyncFor)):
            yield ast.Assign([node.target], node.iter, lineno=node.lineno), guards
            yield from _flattened(node.body, (*guards, node.iter))
            yield from _flattened(node.orelse, guards)
        elif isinstance(node, (ast.With, ast.AsyncWith)):
            yield from ((item, guards) for item in node.items)
            yield from _flattened(node.body, guards)
        elif isinstance(node, ast.Match):
            for case in node.cases:
                yield from _flattened(case.body, (*guards, node.subject, case.pattern))
        elif isinstance(node, ast.Try):
            yield from _flattened([*node.body, *node.orelse, *node.finalbody], guards)
            # Imports or a single statement are a probe. A longer body is the test's own work.
            imports = [each for each in node.body if isinstance(each, (ast.Import, ast.ImportFrom))]
            probe = imports if node.body[1:] else node.body
            for handler in node.handlers:
                caught = [handler.type] if handler.type else []
                yield from _flattened(handler.body, (*guards, *probe, *caught))
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield node, guards


def _negated(test: ast.expr) -> ast.expr:
    """Without a double negation, so that an early return reads like the `if` that it replaces."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.BoolOp(ast.Or(), values):
            return ast.BoolOp(ast.And(), list(map(_negated, values)))
        case ast.Compare(left, [ast.Is()], right):
            return ast.Compare(left, [ast.IsNot()], right)
        case ast.Compare(left, [ast.NotIn()], right):
            return ast.Compare(left, [ast.In()], right)
    return ast.UnaryOp(ast.Not(), test)


def _names_bound(node: ast.AST) -> list[str]:
    """With a name whose value it changes, as `names[0] = 1` and `names.append(1)` do."""
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Import(aliases) | ast.ImportFrom(names=aliases):
            return [alias.asname or alias.name.partition(".")[0] for alias in aliases]
        case ast.Assign(targets) | ast.Delete(targets):
            return [name for target in targets for name in _targets(target)]
        case ast.AugAssign(target) | ast.AnnAssign(target) | ast.withitem(_, ast.expr() as target):
            return _targets(target)
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method))) if method in _MUTATORS:
            return [name]
    return []


def _targets(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name):
            return [name]
        case ast.Tuple(items) | ast.List(items):
            return [name for item in items for name in _targets(item)]
        case ast.Subscript(value) | ast.Starred(value):
            return _targets(value)
    return []


def _origin(node: ast.AST, name: str) -> str | None:
    """The dotted name that an import statement binds to `name`."""
    for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
        if (alias.asname or alias.name.partition(".")[0]) != name:
            continue
        if isinstance(node, ast.ImportFrom):
            return "." * node.level + ".".join(filter(None, [node.module, alias.name]))
        return alias.name if alias.asname else name
    return None
