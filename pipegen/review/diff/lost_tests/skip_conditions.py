"""The skips that apply to a test: in its marks, body, set-up, fixtures, imports and hooks."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from pipegen.data import grouped
from pipegen.inventory.files import parent
from pipegen.inventory.model import TestFunction
from pipegen.review.diff.lost_tests.definitions import (
    FUNCTIONS,
    NO_NAME,
    CodeBlock,
    Definitions,
    Statement,
    code_of,
    dotted_name,
    fixture_name,
    fixture_options,
    is_autouse,
)
from pipegen.review.diff.lost_tests.skip_search import SkipCondition, SkipKind, SkipSearch

_LIBRARY_SKIP = re.compile(r"skip|^require|^needs|^only|^slow$", re.IGNORECASE)
"""For decorators that are not the project's own, such as `require_torch_gpu`."""
_SET_UP = (
    *("setup_module", "setup_class", "setup_function", "setup_method"),
    *("setUpModule", "setUpClass", "setUp", "asyncSetUp"),
)
_START_HOOKS = ("pytest_configure", "pytest_sessionstart")
_HOOK = re.compile(r"pytest_(?:collect\w+|itemcollected|ignore_collect|configure|runtest_setup)")
_PICKS_TESTS = re.compile(
    r"(?:del )?(?:session\.)?items(?:\[|\.(?:remove|pop|clear)\()|return .|.*\.option\.\w+ ="
    r"|.*\.add_marker\('skip'|collect_ignore"
)
"""The statements with which a hook leaves tests out, other than a skip."""
_OWN_ATTRIBUTE = re.compile(r"\b(?:self|cls)\.(\w+)")
_SETS_A_VARIABLE = re.compile(r"os\.environ(?:\[|\.setdefault\()'(\w+)'")
_READS_MARKS = re.compile(r"_marker\(|_markers\b|\.keywords")


class SkipConditions:
    """Finds the conditions of the tests of one tree."""

    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._search = SkipSearch(definitions)
        self._on_import: dict[CodeBlock, list[SkipCondition]] = {}
        # The caches belong to this object, so they go when it goes.
        self._fixtures = cache(self._fixtures_in)
        self._for_all_tests = cache(self._for_all_tests_in)
        self._defaults = cache(self._defaults_in)
        self._of_plugins = cache(self._around)
        self._requested_by = cache(_requested_by)

    def of(self, test: TestFunction, only_plugins: bool = False) -> list[SkipCondition]:
        """With `only_plugins`, the test's own file is not read, which is much faster."""
        try:
            if not only_plugins:
                return list(self._of(test))
            conditions, fixtures = self._of_plugins(
                plugins := self._plugins(test), self._always_used(test)
            )
            return list(self._completed(conditions, test, (), fixtures, plugins))
        except RecursionError:
            return [SkipCondition("call", frozenset([repr(test.source)]), "deeply nested code")]

    def defaults(self, test: TestFunction) -> list[tuple[str, str]]:
        """The values that its plugins give to options and variables, which any skip may read."""
        return [each for plugin in self._plugins(test) for each in self._defaults(plugin)]

    def _plugins(self, test: TestFunction) -> tuple[CodeBlock, ...]:
        suite = self._definitions.suite
        above = suite.plugins_above(parent(test.file), suite.configs.around(test.file))
        return tuple(self._definitions.file(plugin.module.path) for plugin in above)

    def _always_used(self, test: TestFunction) -> tuple[str, ...]:
        return self._definitions.suite.configs.around(test.file).words("usefixtures")

    def _around(
        self, visible: Sequence[CodeBlock], names: Sequence[str], users: Iterable[Statement] = ()
    ) -> tuple[list[SkipCondition], list[Statement]]:
        """The conditions of imports, hooks and fixtures, and the fixtures that are used."""
        requested = (name for user in users for name in self._requested_by(user))
        fixtures = self._used_fixtures([*names, *requested], visible)
        conditions = [each for scope in visible for each in self._for_all_tests(scope)]
        conditions += (each for fixture in fixtures for each in self._in_fixture(fixture))
        return conditions, fixtures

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
        around, fixtures = self._around(visible, self._always_used(test), [*path[-1:], *marks])
        conditions = [*self._in_the_test(path, marks), *self._in_set_up(scopes), *around]
        yield from self._completed(conditions, test, marks, fixtures, visible)

    def _completed(
        self,
        conditions: Iterable[SkipCondition],
        test: TestFunction,
        marks: Sequence[Statement],
        fixtures: Sequence[Statement],
        visible: Sequence[CodeBlock],
    ) -> Iterator[SkipCondition]:
        """Those that can apply to the test, each with what it reads of the test's surroundings."""
        mark_names = {mark.name for case in test.cases for mark in case.marks}
        for condition in conditions:
            missing = (name for name in condition.only_for - mark_names if name not in test.id)
            if "*" in mark_names or not any(missing):
                condition = self._with_inputs(condition, fixtures, visible)
                yield self._with_marks(condition, mark_names, marks)

    def _with_inputs(
        self, condition: SkipCondition, fixtures: Sequence[Statement], visible: Sequence[CodeBlock]
    ) -> SkipCondition:
        """With the fixtures, class attributes, options and variables that it reads."""
        read = [each for each in fixtures if condition.reads_parameter(fixture_name(each.node))]
        classes = [scope for scope in visible if scope.outer]
        for name in condition.find(_OWN_ATTRIBUTE):
            read += self._definitions.member(name, classes)  # a subclass may replace it
        condition = condition.adding(code_of(each.node) for each in read)
        defaults = (each for scope in visible for each in self._defaults(scope))
        return condition.adding(code for name, code in defaults if condition.reads(name))

    def _defaults_in(self, scope: CodeBlock) -> list[tuple[str, str]]:
        """The options that a file adds to pytest and the variables that it sets, as code."""
        hooks = (each for name in _START_HOOKS for each in self._definitions.member(name, [scope]))
        blocks = [scope, *(hook.scope.inside(hook.node) for hook in hooks)]
        found = [
            (match[1], code)
            for block in blocks
            for each in block.by_name.get(NO_NAME, ())
            if (match := _SETS_A_VARIABLE.match(code := code_of(each.node)))
        ]
        for hook in self._definitions.member("pytest_addoption", [scope]):
            for call in (node for node in ast.walk(hook.node) if isinstance(node, ast.Call)):
                default = tuple(each.value for each in call.keywords if each.arg == "default")
                names = (str(each.value) for each in call.args if isinstance(each, ast.Constant))
                found += (
                    (name, code)
                    for name in names
                    for code in self._search.code(default, hook.scope)
                )
        return found

    def _with_marks(
        self, condition: SkipCondition, mark_names: set[str], marks: Sequence[Statement]
    ) -> SkipCondition:
        if not condition.find(_READS_MARKS):
            return condition
        names = condition.quoted & mark_names
        calls = (n for mark in marks for n in ast.walk(mark.node) if isinstance(n, ast.Call))
        written = (code_of(call).rpartition("mark.")[2] for call in calls)
        with_arguments = {text.partition("(")[0]: text for text in written}
        return condition._replace(marks=frozenset(with_arguments.get(n, n) for n in names))

    def _marks(
        self, function: Sequence[Statement], scopes: Sequence[CodeBlock]
    ) -> Iterator[Statement]:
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
                yield SkipCondition("call", self._search.code(guards, scope), "the `if` around it")
            if isinstance(node, FUNCTIONS):
                yield from _held_by(
                    "its body", self._search.skips_in_body(scope.inside(node)), "call"
                )
        for mark in marks:
            yield from _held_by("its marks", self._search.skips_in(mark))
            node = mark.node.func if isinstance(mark.node, ast.Call) else mark.node
            names = dotted_name(node)
            sounds_like_a_skip = names and _LIBRARY_SKIP.search(names[-1]) and "mark" not in names
            if sounds_like_a_skip and not (
                self._search.skips_in(mark) or self._definitions.of(names, mark.scope)
            ):
                yield SkipCondition(
                    "call", self._search.code((mark.node,), mark.scope), "its marks"
                )

    def _in_set_up(self, scopes: Sequence[CodeBlock]) -> Iterator[SkipCondition]:
        """A base class's method counts too, since the one that replaces it may call it."""
        for scope in scopes:
            for name in _SET_UP:
                for statement in self._definitions.member(name, [scope]):
                    yield from _held_by(f"`{name}`", self._search.skips_in(statement), "call")

    def _for_all_tests_in(self, scope: CodeBlock) -> list[SkipCondition]:
        """What a file does when it is imported, and the hooks of a file or class."""
        found = [] if scope.outer else _held_by(f"the top of {scope.path}", self._at_import(scope))
        for name in scope.by_name:
            is_list = name.startswith("collect_ignore")
            if not (is_list or _HOOK.fullmatch(name) or name == "pytest_generate_tests"):
                continue
            for hook in self._definitions.member(name, [scope]):
                found += self._in_hook(name, hook, f"`{name}` in {scope.path}")
        return found

    def _in_hook(self, name: str, hook: Statement, holder: str) -> list[SkipCondition]:
        found = self._search.skips_in(hook)
        if name == "pytest_generate_tests":
            return _held_by(holder, found)
        is_function = isinstance(hook.node, FUNCTIONS)
        picks = (
            SkipCondition("hook", self._search.code((node, *guards), scope))
            for node, guards, scope in (
                hook.scope.inside(hook.node).statements if is_function else [hook]
            )
            if _PICKS_TESTS.match(code_of(node))
        )
        return _held_by(holder, [*found, *picks], "hook")

    def _at_import(self, file: CodeBlock) -> list[SkipCondition]:
        if file not in self._on_import:
            self._on_import[file] = found = []  # it may import itself
            for statement in file.statements:
                for imported in self._definitions.imported_files(statement):
                    found += self._at_import(imported)
                is_call = isinstance(getattr(statement.node, "value", None), ast.Call)
                if is_call or isinstance(statement.node, ast.Raise):
                    found += (
                        each for each in self._search.skips_in(statement) if each.kind == "call"
                    )
            self._on_import[file] = list(dict.fromkeys(found))
        return self._on_import[file]

    def _fixtures_in(self, scope: CodeBlock) -> dict[str, list[Statement]]:
        own = [each for name in scope.by_name for each in self._definitions.of([name], scope)]
        for statement in scope.by_name.get("*", ()):
            files = self._definitions.imported_files(statement)
            own += (each for file in files for each in file.statements)
        fixtures = (each for each in own if fixture_options(each.node) is not None)
        return grouped(fixtures, lambda each: fixture_name(each.node))

    def _used_fixtures(self, names: list[str], visible: Sequence[CodeBlock]) -> list[Statement]:
        tables = list(map(self._fixtures, visible))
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
        yield from _held_by(holder, self._search.skips_in_body(scope.inside(node)), "call")
        if values := (fixture_options(node) or {}).get("params"):
            yield SkipCondition("cases", self._search.code((values,), scope), holder)
            yield from _held_by(holder, self._search.skips_in(Statement(values, (), scope)))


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
