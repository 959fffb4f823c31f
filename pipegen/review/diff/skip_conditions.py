"""The code that decides whether a test runs, where only running it could give the answer.

The diff does not ask what such code does. It asks only whether the code has changed.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from pipegen.data import CACHE_SIZE, grouped
from pipegen.inventory.files import parent
from pipegen.inventory.model import TestFunction
from pipegen.review.diff.definitions import (
    FUNCTIONS,
    NO_NAME,
    Definitions,
    Scope,
    Statement,
    code_of,
    dotted_name,
    fixture_name,
    fixture_options,
    is_autouse,
)

SkipKind = Literal["call", "mark", "cases", "hook", "twice"]
"""A call such as `pytest.skip`, a mark such as `skipif`, a list of cases that may be empty, a
hook that picks tests, or a second definition that replaces the first."""

_SKIP_MARK = re.compile(r"(?:.*\.)?mark\.skip(?:if)?|unittest\.(?:case\.)?skip(?:If)?")
_SKIP_CALL = re.compile(
    r"pytest\.(?:skip|xfail|importorskip|exit)|(?:.*\.)?(?:[sS]kipTest|skipUnless)"
)
_DECIDING_ARGUMENTS = ("condition", "minversion", "run", "argvalues")
_LIBRARY_SKIP = re.compile(r"skip|^require|^needs|^only|^slow$", re.IGNORECASE)
"""For decorators that are not the project's own, such as `require_torch_gpu`."""
_SET_UP = ("setup_module", "setUpModule", "setup_function", "setup_class", "setUpClass")
_SET_UP_OF_A_TEST = ("setup_method", "setUp", "asyncSetUp")
_HOOK = re.compile(r"pytest_(?:collect\w+|itemcollected|ignore_collect|configure|runtest_setup)")
_PICKS_TESTS = re.compile(
    r"(?:del )?(?:session\.)?items(?:\[|\.(?:remove|pop|clear)\()|return .|.*\.option\.\w+ ="
    r"|.*\.add_marker\('skip'|collect_ignore"
)
_QUOTED = re.compile(r"""(?<=['"])[\w-]+(?=\\?['"])|(?<=option\.)\w+""")
_OWN_ATTRIBUTE = re.compile(r"\b(?:self|cls)\.(\w+)")
_SETS_A_VARIABLE = re.compile(r"os\.environ(?:\[|\.setdefault\()'(\w+)'")
_SELF = ("self", "cls")
_READS_MARKS = re.compile(r"_marker\(|_markers\b|\.keywords")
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
        return _matches(_QUOTED, self.code)

    def reads(self, setting: str) -> bool:
        """`setting` is a variable or an option. The code may call `--run-slow` `run_slow`."""
        return not self.quoted.isdisjoint({setting, setting.lstrip("-").replace("-", "_")})

    def adding(self, code: Iterable[str]) -> SkipCondition:
        return self._replace(code=self.code.union(code))


class SkipConditions:
    """Finds the conditions of the tests of one tree."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._found: dict[Statement | Scope, list[SkipCondition]] = {}
        # The caches belong to this object, so they go when it goes.
        self._fixtures = cache(self._fixtures_in)
        self._for_all_tests = cache(self._for_all_tests_in)
        self._defaults = cache(self._defaults_in)
        self._unasked = cache(self._around)
        self._requested_by = cache(_requested_by)
        self._code = cache(self._code_read_by)

    def from_plugins(self, test: TestFunction) -> list[SkipCondition]:
        """Only those that apply without being asked for. The test's own file is not read."""
        plugins = self._plugins(test)
        conditions, fixtures = self._unasked(plugins)
        return list(self._completed(conditions, test, (), fixtures, plugins))

    def defaults(self, test: TestFunction) -> list[tuple[str, str]]:
        return [each for plugin in self._plugins(test) for each in self._defaults(plugin)]

    def _plugins(self, test: TestFunction) -> tuple[Scope, ...]:
        suite = self._definitions.suite
        above = suite.plugins_above(parent(test.file), suite.configs.around(test.file))
        return tuple(self._definitions.file(plugin.module.path) for plugin in above)

    def _around(
        self, visible: Sequence[Scope], users: Iterable[Statement] = ()
    ) -> tuple[list[SkipCondition], list[Statement]]:
        """The conditions of imports, hooks and fixtures, and the fixtures that are used."""
        fixtures = self._used_fixtures(users, visible)
        conditions = [each for scope in visible for each in self._for_all_tests(scope)]
        conditions += (each for fixture in fixtures for each in self._in_fixture(fixture))
        return conditions, fixtures

    def of(self, test: TestFunction) -> list[SkipCondition]:
        try:
            return list(self._of(test))
        except RecursionError:
            return [SkipCondition("call", frozenset([repr(test.source)]), "deeply nested code")]

    def _of(self, test: TestFunction) -> Iterator[SkipCondition]:
        definitions = self._definitions
        # From the nearest: the test's class and its bases, the classes around that, and the file.
        scopes, path = [definitions.file(test.file)], list[Statement]()
        for name in test.name.split("::"):
            found = definitions.member(name, scopes)
            yield from _repeats(name, found)
            for statement in found[-1:]:
                path.append(statement)
                if isinstance(statement.node, ast.ClassDef):
                    scopes[:0] = definitions.ancestors(statement.scope.inside(statement.node))
        visible = [*scopes, *self._plugins(test)]
        marks = list(self._marks(path[-1:], scopes))
        around, fixtures = self._around(visible, [*path[-1:], *marks])
        conditions = [*self._in_the_test(path, marks), *self._in_set_up(scopes), *around]
        yield from self._completed(conditions, test, marks, fixtures, visible)

    def _completed(
        self,
        conditions: Iterable[SkipCondition],
        test: TestFunction,
        marks: Sequence[Statement],
        fixtures: Sequence[Statement],
        visible: Sequence[Scope],
    ) -> Iterator[SkipCondition]:
        """Those that can apply to the test, each with what it reads of the test's surroundings."""
        mark_names = {mark.name for case in test.cases for mark in case.marks}
        for condition in conditions:
            missing = (name for name in condition.only_for - mark_names if name not in test.id)
            if "*" in mark_names or not any(missing):
                condition = self._with_inputs(condition, fixtures, visible)
                yield self._with_marks(condition, mark_names, marks)

    def _with_inputs(
        self, condition: SkipCondition, fixtures: Sequence[Statement], visible: Sequence[Scope]
    ) -> SkipCondition:
        """With the fixtures, class attributes, options and variables that it reads."""
        read = [each for each in fixtures if _PARAMETER + fixture_name(each.node) in condition.code]
        classes = [scope for scope in visible if scope.outer]
        for name in _matches(_OWN_ATTRIBUTE, condition.code):
            read += self._definitions.member(name, classes)  # a subclass may replace it
        condition = condition.adding(code_of(each.node) for each in read)
        defaults = (each for scope in visible for each in self._defaults(scope))
        return condition.adding(code for name, code in defaults if condition.reads(name))

    def _defaults_in(self, scope: Scope) -> list[tuple[str, str]]:
        """The options that a file adds to pytest and the variables that it sets, as code."""
        found = [
            (match[1], code)
            for each in scope.by_name.get(NO_NAME, ())
            if (match := _SETS_A_VARIABLE.match(code := code_of(each.node)))
        ]
        for hook in self._definitions.member("pytest_addoption", [scope]):
            for call in (node for node in ast.walk(hook.node) if isinstance(node, ast.Call)):
                default = tuple(each.value for each in call.keywords if each.arg == "default")
                names = (str(each.value) for each in call.args if isinstance(each, ast.Constant))
                found += (
                    (name, code) for name in names for code in self._code(default, hook.scope)
                )
        return found

    def _with_marks(
        self, condition: SkipCondition, mark_names: set[str], marks: Sequence[Statement]
    ) -> SkipCondition:
        if not _matches(_READS_MARKS, condition.code):
            return condition
        names = condition.quoted & mark_names
        calls = (n for mark in marks for n in ast.walk(mark.node) if isinstance(n, ast.Call))
        written = (code_of(call).rpartition("mark.")[2] for call in calls)
        with_arguments = {text.partition("(")[0]: text for text in written}
        return condition._replace(marks=frozenset(with_arguments.get(n, n) for n in names))

    def _marks(self, function: Sequence[Statement], scopes: Sequence[Scope]) -> Iterator[Statement]:
        """The decorators of a test and its classes, and each `pytestmark` that applies to it."""
        classes = (Statement(scope.node, (), scope.outer) for scope in scopes if scope.outer)
        for node, _, outer in (*function, *classes):
            yield from (Statement(each, (), outer) for each in getattr(node, "decorator_list", ()))
        for scope in scopes:
            yield from self._definitions.member("pytestmark", [scope])

    def _in_the_test(
        self, path: Sequence[Statement], marks: Sequence[Statement]
    ) -> Iterator[SkipCondition]:
        for node, guards, scope in path:
            if guards:
                yield SkipCondition("call", self._code(guards, scope), "the `if` around it")
            if isinstance(node, FUNCTIONS):
                yield from _held_by("its body", self._in_body(scope.inside(node)), "call")
        for mark in marks:
            yield from _held_by("its marks", self._in(mark))
            node = mark.node.func if isinstance(mark.node, ast.Call) else mark.node
            names = dotted_name(node)
            is_named_so = names and _LIBRARY_SKIP.search(names[-1]) and "mark" not in names
            if is_named_so and not (self._in(mark) or self._definitions.of(names, mark.scope)):
                yield SkipCondition("call", self._code((mark.node,), mark.scope), "its marks")

    def _in_set_up(self, scopes: Sequence[Scope]) -> Iterator[SkipCondition]:
        """A base class's method counts too, since the one that replaces it may call it."""
        for scope in scopes:
            for name in (*_SET_UP, *_SET_UP_OF_A_TEST):
                for statement in self._definitions.member(name, [scope]):
                    yield from _held_by(f"`{name}`", self._in(statement), "call")

    def _for_all_tests_in(self, scope: Scope) -> list[SkipCondition]:
        """What a file does when it is imported, and the hooks of a file or class."""
        found = [] if scope.outer else _held_by(f"the top of {scope.path}", self._at_import(scope))
        for name in scope.by_name:
            is_list = name.startswith("collect_ignore")
            if not (is_list or _HOOK.fullmatch(name) or name == "pytest_generate_tests"):
                continue
            for hook in self._definitions.member(name, [scope]):
                own = list(self._in(hook))
                is_function = isinstance(hook.node, FUNCTIONS)
                for each in hook.scope.inside(hook.node).statements if is_function else [hook]:
                    if _PICKS_TESTS.match(code_of(each.node)):
                        code = self._code((each.node, *each.guards), each.scope)
                        own.append(SkipCondition("hook", code))
                kind: SkipKind = "cases" if name == "pytest_generate_tests" else "hook"
                skips = [each for each in own if each.kind == "call" and kind == "cases"]
                found += _held_by(f"`{name}` in {scope.path}", skips)
                found += _held_by(f"`{name}` in {scope.path}", own, kind)
        return found

    def _at_import(self, file: Scope) -> list[SkipCondition]:
        if file not in self._found:
            self._found[file] = found = []  # it may import itself
            for statement in file.statements:
                for imported in self._definitions.imported_files(statement):
                    found += self._at_import(imported)
                is_call = isinstance(getattr(statement.node, "value", None), ast.Call)
                if is_call or isinstance(statement.node, ast.Raise):
                    found += (each for each in self._in(statement) if each.kind == "call")
            self._found[file] = list(dict.fromkeys(found))
        return self._found[file]

    def _fixtures_in(self, scope: Scope) -> dict[str, list[Statement]]:
        own = [each for name in scope.by_name for each in self._definitions.of([name], scope)]
        for statement in scope.by_name.get("*", ()):
            files = self._definitions.imported_files(statement)
            own += (each for file in files for each in file.statements)
        fixtures = (each for each in own if fixture_options(each.node) is not None)
        return grouped(fixtures, lambda each: fixture_name(each.node))

    def _used_fixtures(
        self, users: Iterable[Statement], visible: Sequence[Scope]
    ) -> list[Statement]:
        tables = list(map(self._fixtures, visible))
        names = [name for user in users for name in self._requested_by(user)]
        names += (n for table in tables for n, own in table.items() if is_autouse(own[-1].node))
        used, seen = [], set()
        for name in names:  # the list grows
            for table in (table for table in tables if name in table and name not in seen):
                used.append(table[name][-1])
                names += (requested := self._requested_by(used[-1]))
                if name not in requested:  # else it extends the next fixture of that name
                    break
            seen.add(name)
        return used

    def _in_fixture(self, fixture: Statement) -> Iterator[SkipCondition]:
        node, _, scope = fixture
        holder = f"the fixture `{fixture_name(node)}` in {scope.path}"
        yield from _held_by(holder, self._in_body(scope.inside(node)), "call")
        if values := (fixture_options(node) or {}).get("params"):
            yield SkipCondition("cases", self._code((values,), scope), holder)
            yield from _held_by(holder, self._in(Statement(values, (), scope)))

    def _in_body(self, function: Scope) -> list[SkipCondition]:
        return [each for statement in function.statements for each in self._in(statement)]

    def _in(self, statement: Statement) -> list[SkipCondition]:
        """The skips in a statement and in all the test code that it names."""
        if statement not in self._found:
            self._found[statement] = []  # it may name itself
            node, guards, scope = statement
            is_function = isinstance(node, FUNCTIONS)
            found = self._in_body(scope.inside(node)) if is_function else self._search(node, scope)
            conditions = list(dict.fromkeys(found))
            if len(conditions) > _MOST_CONDITIONS:
                by_kind = grouped(conditions, lambda each: each.kind).items()
                codes = ((kind, [each.code for each in alike]) for kind, alike in by_kind)
                conditions = [SkipCondition(kind, frozenset().union(*code)) for kind, code in codes]
            if conditions and guards:
                code = self._code(guards, scope)
                marks = {name for guard in guards for name in _marks_required(guard, scope)}
                conditions = [
                    each.adding(code)._replace(only_for=each.only_for | marks)
                    for each in conditions
                ]
            self._found[statement] = conditions
        return self._found[statement]

    def _search(self, start: ast.AST, scope: Scope) -> Iterator[SkipCondition]:
        pending: list[tuple[ast.AST, tuple[ast.AST, ...]]] = [(start, ())]
        while pending:
            node, guards = pending.pop()
            callee, arguments = node, list[ast.AST]()
            if isinstance(node, ast.Call):
                callee, arguments = node.func, [*node.args, *node.keywords]
            if names := dotted_name(callee):
                for condition, read in self._skips_behind(names, arguments, scope):
                    yield condition.adding(self._code((*read, *guards), scope))
                pending += ((child, guards) for child in arguments)
            elif not isinstance(node, ast.ClassDef):
                guards += (node.test,) if isinstance(node, ast.IfExp) else ()
                guards += tuple(node.values[:-1]) if isinstance(node, ast.BoolOp) else ()
                pending += ((child, guards) for child in ast.iter_child_nodes(node))

    def _skips_behind(
        self, names: Sequence[str], arguments: list[ast.AST], scope: Scope
    ) -> Iterator[tuple[SkipCondition, Sequence[ast.AST]]]:
        """The skips that a name stands for, each with the arguments that it depends on."""
        if own := _skip_of_pytest(scope.full_name(names), arguments):
            yield own
            return
        for helper in self._definitions.of(names, scope):
            # The statement that sets a local variable is searched anyway.
            if not (helper.scope is scope and isinstance(scope.node, FUNCTIONS)):
                yield from (_as_called(each, helper, arguments) for each in self._in(helper))

    def _code_read_by(self, nodes: tuple[ast.AST, ...], scope: Scope) -> frozenset[str]:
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
        self, names: Sequence[str], is_called: bool, scope: Scope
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
    read = {name for name in names if _PARAMETER + name in condition.code}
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


def _marks_required(guard: ast.AST, scope: Scope) -> Iterator[str]:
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


def _held_by(
    holder: str, conditions: Iterable[SkipCondition], kind: SkipKind | None = None
) -> list[SkipCondition]:
    return [each._replace(kind=kind or each.kind, holder=holder) for each in conditions]


def _repeats(name: str, found: Sequence[Statement]) -> Iterator[SkipCondition]:
    """One condition for each definition after the first. Those in two branches are no repeat."""
    definitions = (each for each in found if isinstance(each.node, (*FUNCTIONS, ast.ClassDef)))
    for alike in grouped(definitions, lambda each: each.guards).values():
        for count in range(2, len(alike) + 1):
            yield SkipCondition("twice", frozenset([f"definition {count}"]), f"`{name}`")


def _requested_by(user: Statement) -> list[str]:
    """The fixtures that a function or a mark asks for."""
    names = list(user.scope.inside(user.node).parameters)
    for node in ast.walk(user.node):
        match node:
            case ast.Call(ast.Attribute(attr="usefixtures" | "getfixturevalue"), arguments):
                names += (str(each.value) for each in arguments if isinstance(each, ast.Constant))
    return names


@lru_cache(maxsize=CACHE_SIZE)
def _names_read(start: ast.AST) -> set[tuple[tuple[str, ...], bool]]:
    """Each with whether it is called."""
    found, called, pending = set(), set(), [start]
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
