"""Evaluate a file: its imports, and the functions and classes that it defines."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from pipegen.catalog.tests import Helper
from pipegen.inventory.collection import limits
from pipegen.inventory.collection.config import Configs
from pipegen.inventory.collection.python import marks
from pipegen.inventory.collection.python.calls import Calls
from pipegen.inventory.collection.python.containers import items
from pipegen.inventory.collection.python.mentions import marks_in, unknown_from
from pipegen.inventory.collection.python.modules import TEST_CODE, Modules
from pipegen.inventory.collection.python.state import Effect
from pipegen.inventory.collection.python.statements import Results, StatementEnd
from pipegen.inventory.collection.python.values import (
    Class,
    Definition,
    Function,
    Import,
    MarkValue,
    Module,
    Namespace,
    Unknown,
    Value,
    either,
    is_plain,
    maybe,
    options,
)
from pipegen.inventory.files import Files

# These libraries make several tests of one function, under names of their own.
_MULTIPLIERS = ("parameterized.", "absl.testing.parameterized.", "ddt.", "torch.testing.")
_PLAIN_BASES = ("object", "typing.Generic[]")


class Evaluator(Calls):
    def __init__(self, files: Files, configs: Configs, helpers: Mapping[str, Helper]) -> None:
        super().__init__(helpers)
        self.modules = Modules(files, configs, self._evaluate)
        self._added_marks: dict[tuple[Function, str], list[Value]] = {}

    def effects_of(self, hook: Function, **arguments: Value) -> list[Effect]:
        """What a function may do to its arguments, each of which is an `Unknown` of its name."""
        given = {each.arg: Unknown(each.arg) for each in hook.original.node.args.args}
        effects: list[Effect] = []
        with self.afresh():
            self.effects = effects
            with self.uncertain():
                self.call(hook.original, [], given | arguments)
        return effects

    @contextmanager
    def afresh(self, loading: Module | None = None) -> Iterator[None]:
        """Start as Python does on a new file, whatever was being evaluated."""
        saved = self.loading, self.effects, self.results, self.branch, self.exits
        work = self.fuel, self.depth
        self.loading, self.effects, self.results, self.branch = loading, None, Results(), 0
        self.fuel, self.depth = limits.STATEMENT_FUEL, 0
        try:
            yield
        finally:
            self.loading, self.effects, self.results, self.branch, self.exits = saved
            self.fuel, self.depth = work

    def _evaluate(self, module: Module, tree: ast.Module) -> None:
        module.scope = scope = Namespace(module, None, 0, {"__name__": module.name})
        fuel = limits.FILE_FUEL
        with self.afresh(module):
            for node in tree.body:
                is_class = isinstance(node, ast.ClassDef)  # it may hold all the tests of the file
                self.fuel = share = fuel if is_class else min(fuel, limits.STATEMENT_FUEL)
                if self.statement(node, scope) is StatementEnd.RAISE:
                    module.is_imported = module.is_imported and None
                if self.fuel <= 0 and not isinstance(node, (ast.FunctionDef, ast.Assign)):
                    module.is_complete = False
                fuel -= share - self.fuel
        if self.loading is None:
            self.forget_containers()

    def import_names(self, node: ast.Import | ast.ImportFrom, scope: Namespace) -> None:
        importer = scope.module.path
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                load = partial(self.modules.imported, name, importer)
                self.bind(scope, alias.asname or name, Import("", load))
            elif alias.name == "*":
                self._import_all(node, scope)
            else:
                load = partial(self._imported_name, node, alias.name, importer)
                source = "." * node.level + (node.module or "")
                self.bind(scope, alias.asname or alias.name, Import(source, load))

    def _imported_name(self, node: ast.ImportFrom, name: str, importer: str) -> Value:
        return self.attribute(self.modules.imported(node.module or "", importer, node.level), name)

    def _import_all(self, node: ast.ImportFrom, scope: Namespace) -> None:
        source = self.modules.imported(node.module or "", scope.module.path, node.level)
        names = self.modules.names_of(source)
        if names is None:
            is_read = isinstance(source, Module) and not source.problem
            if not is_read and (
                getattr(source, "is_foreign", True) or TEST_CODE.search(source.origin)
            ):
                scope.module.is_complete = False
            return
        scope.module.is_complete &= source.is_complete
        public = names.get("__all__", [name for name in names if not name.startswith("_")])
        is_known = isinstance(public, (list, tuple)) and is_plain(public)
        with self.uncertain(not is_known):
            for name in [name for name in names if not is_known or name in public]:
                self.bind(scope, name, names[name])

    def define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, scope: Namespace
    ) -> None:
        target: Value = (
            self._class(node, scope)
            if isinstance(node, ast.ClassDef)
            else Function(node, scope, self.branch)
        )
        for decorator in reversed(node.decorator_list):
            if isinstance(target, Definition):
                target = self._decorate(target, decorator, scope)
        self.bind(scope, node.name, target)

    def _decorate(self, target: Definition, node: ast.expr, scope: Namespace) -> Value:
        if not isinstance(node, ast.Call):
            return self._apply(self.value(node, scope), target)
        callee, arguments = self.value(node.func, scope), self.arguments(node, scope)
        is_shared = isinstance(callee, Function) and callee.scope.module is not self.loading
        if not (is_shared and isinstance(target, Function) and is_plain(arguments)):
            return self._apply(self.call(callee, *arguments), target)
        # Thousands of tests call the same helper with the same few arguments.
        key = callee, repr(arguments)
        if key not in self._added_marks:
            probe = Function(target.node, scope, self.branch)
            result = self._apply(self.call(callee, *arguments), probe)
            if result is not probe or probe.attributes.keys() - {"pytestmark"} or self.fuel <= 0:
                return self._apply(self.call(callee, *arguments), target)
            self._added_marks[key] = items(probe.attributes.get("pytestmark", []))
        return marks.add_marks(self, target, self._added_marks[key])

    def _apply(self, decorator: Value, target: Definition) -> Value:
        if isinstance(decorator, Unknown) and decorator.origin.startswith(_MULTIPLIERS):
            target.scope.module.is_complete = False
            return marks.add_marks(self, target, [MarkValue(marks.UNKNOWN_CASES)])
        result = self.call(decorator, [target], {})
        if result is None or isinstance(result, Class):
            return result
        if isinstance(result, Function) and isinstance(target, Function):
            is_same = result.original.node is target.original.node
            return result if is_same else replace(result, wrapped=target.original)
        if any(
            each is None or (type(each) is MarkValue and not each.args) for each in options(result)
        ):
            return either([self._keep(target, result), None])  # it may lose the function
        return self._keep(target, result)

    def _keep(self, target: Definition, result: Value) -> Definition:
        """What a decorator returned most likely stands for `target`, perhaps with more marks."""
        others = [each for each in options(result) if each is not target]
        held = [each.attributes if isinstance(each, Definition) else each for each in others]
        if any(isinstance(each, Function) and each.wrapped is None for each in others):
            own = target.attributes.get("pytestmark", [])
            target.attributes["pytestmark"] = list(map(maybe, items(own)))
        return marks.add_marks(self, target, marks.possible_marks(marks_in(held)))

    def _class(self, node: ast.ClassDef, scope: Namespace) -> Class:
        body = Namespace(scope.module, scope, self.branch, is_class=True)
        bases = self.values([*node.bases, *(keyword.value for keyword in node.keywords)], scope)
        metaclasses, bases = bases[len(node.bases) :], bases[: len(node.bases)]
        self.block(node.body, body)
        made = Class(node, scope, self.branch, body.names)
        read = [base for base in bases if isinstance(base, Class)]
        made.ancestors = [made, *_linearized([*(base.ancestors for base in read), read])]
        made.unread_bases = list(dict.fromkeys(u for base in read for u in base.unread_bases))
        for other in (*(base for base in bases if not isinstance(base, Class)), *metaclasses):
            if not isinstance(other, Unknown):
                made.unread_bases.append(unknown_from(other))
            elif other.origin not in _PLAIN_BASES:
                made.unread_bases.append(other)
        return made


def _linearized(lists: Sequence[Sequence[Class]]) -> list[Class]:
    """Python's C3 order of base classes."""
    order: list[Class] = []
    while lists := [own for own in lists if own]:
        free = (own[0] for own in lists if not any(own[0] in other[1:] for other in lists))
        order.append(head := next(free, lists[0][0]))
        lists = [[base for base in own if base is not head] for own in lists]
    return order
