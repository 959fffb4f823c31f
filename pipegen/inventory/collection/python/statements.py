"""Evaluate statements."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from pipegen.inventory.collection.python import containers, operators
from pipegen.inventory.collection.python.expressions import Expressions
from pipegen.inventory.collection.python.mentions import unknown_from
from pipegen.inventory.collection.python.state import Effect
from pipegen.inventory.collection.python.values import (
    MISSING,
    Namespace,
    Unknown,
    Value,
    maybe,
    truth,
)


class StatementEnd(Enum):
    """How a block surely ends."""

    NEXT = auto()
    CONTINUE = auto()
    BREAK = auto()
    RETURN = auto()
    RAISE = auto()


@dataclass
class Results:
    """What one call of a function has returned or yielded so far."""

    returned: list[Value] = field(default_factory=list)
    yielded: list[Value] | None = None


class Statements(Expressions):
    def __init__(self) -> None:
        super().__init__()
        self.results = Results()

    @abstractmethod
    def define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, scope: Namespace
    ) -> None: ...

    @abstractmethod
    def import_names(self, node: ast.Import | ast.ImportFrom, scope: Namespace) -> None: ...

    def block(self, nodes: Sequence[ast.stmt], scope: Namespace) -> StatementEnd:
        for node in nodes:
            if flow := self.statement(node, scope):
                return flow
        return StatementEnd.NEXT

    def statement(self, node: ast.stmt, scope: Namespace) -> StatementEnd | None:
        """None if the next statement may follow."""
        flow = StatementEnd.NEXT
        self.fuel -= 1
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                self.define(node, scope)
            case ast.Assign(targets, source):
                value = self.value(source, scope)
                for target in targets:
                    self.assign(target, value, scope)
            case ast.Import() | ast.ImportFrom():
                self.import_names(node, scope)
            case ast.Expr(ast.Yield() | ast.YieldFrom() as expression):
                self._yield(expression, scope)
            case ast.Expr(expression):
                self.value(expression, scope)
            case ast.If(test, body, orelse):
                holds = truth(self.value(test, scope))
                if holds is None:
                    flow = self._any_of([body, orelse], scope)
                else:
                    flow = self.block(body if holds else orelse, scope)
            case ast.Return(source):
                self.results.returned.append(self.value(source, scope))
                flow = StatementEnd.RETURN
            case ast.For() | ast.AsyncFor():
                rounds = self.rounds(node.target, self.value(node.iter, scope), scope)
                flow = self._loop(rounds, node, scope)
            case ast.While():
                flow = self._loop(self._while_rounds(node.test, scope), node, scope)
            case ast.AnnAssign(target, _, source) if source:
                self.assign(target, self.value(source, scope), scope)
            case ast.AugAssign():
                self._update(node, scope)
            case ast.With() | ast.AsyncWith():
                flow = self._with(node, scope)
            case ast.Try():
                flow = self._try(node, scope)
            case ast.Match():
                flow = self._any_of([*(case.body for case in node.cases), []], scope)
            case ast.Delete(targets):
                for target in targets:
                    self._delete(target, scope)
            case ast.Global(names) | ast.Nonlocal(names):
                scope.shared |= frozenset(names)
            case ast.Raise(error):
                self.value(error, scope)  # it may be `SkipTest`
                flow = StatementEnd.RAISE
            case ast.Break():
                flow = StatementEnd.BREAK
            case ast.Continue():
                flow = StatementEnd.CONTINUE
            case ast.Pass() | ast.Assert() | ast.AnnAssign():
                pass
            case _ if hasattr(node, "body"):  # of a newer Python, such as `except*`
                flow = self._any_of([node.body, []], scope)
        return None if flow is StatementEnd.NEXT else flow

    def _any_of(self, blocks: Iterable[Sequence[ast.stmt]], scope: Namespace) -> StatementEnd:
        """One of the blocks runs. One that raises is left out, since it would fail loudly."""
        flows = set()
        with self.uncertain():
            for block in blocks:
                with self.uncertain():
                    flows.add(self.block(block, scope))
            flows.discard(StatementEnd.RAISE)
            if len(flows) > 1:
                self.exits += 1
        return StatementEnd.NEXT if len(flows) > 1 else next(iter(flows), StatementEnd.RAISE)

    def _loop(
        self, rounds: Iterable[bool], node: ast.For | ast.AsyncFor | ast.While, scope: Namespace
    ) -> StatementEnd:
        branch, exits, returns = self.branch, self.exits, len(self.results.returned)
        flow = StatementEnd.NEXT
        for is_certain in rounds:
            flow = (
                self.block(node.body, scope) if is_certain else self._any_of([node.body, []], scope)
            )
            if flow not in (StatementEnd.NEXT, StatementEnd.CONTINUE):
                break
        may_break = self.exits != exits
        if len(self.results.returned) == returns:
            self.branch, self.exits = branch, exits  # `break` and `continue` reach no further
        if flow in (StatementEnd.RETURN, StatementEnd.RAISE):
            return flow
        if may_break:
            return self._any_of([node.orelse, []], scope)
        return StatementEnd.NEXT if flow is StatementEnd.BREAK else self.block(node.orelse, scope)

    def _while_rounds(self, test: ast.expr, scope: Namespace) -> Iterable[bool]:
        while (holds := truth(self.value(test, scope))) and self.fuel > 0:
            yield True
        if holds is not False:
            yield False

    def _with(self, node: ast.With | ast.AsyncWith, scope: Namespace) -> StatementEnd:
        may_stop = False
        for item in node.items:
            manager = self.value(item.context_expr, scope)
            may_stop |= isinstance(manager, Unknown) and manager.origin.endswith("suppress()")
            if item.optional_vars:
                entered = manager if isinstance(manager, Unknown) else unknown_from(manager)
                self.assign(item.optional_vars, entered, scope)
        return self._any_of([node.body, []], scope) if may_stop else self.block(node.body, scope)

    def _try(self, node: ast.Try, scope: Namespace) -> StatementEnd:
        body = [*node.body, *node.orelse]
        if node.handlers:
            flow = self._any_of([body, *(handler.body for handler in node.handlers)], scope)
        else:
            flow = self.block(body, scope)
        last = self.block(node.finalbody, scope)
        return flow if last is StatementEnd.NEXT else last

    def _update(self, node: ast.AugAssign, scope: Namespace) -> None:
        old, value = self.value(node.target, scope), self.value(node.value, scope)
        if isinstance(old, list) and isinstance(node.op, ast.Add):
            self.call(self.attribute(old, "extend"), [value], {})
        else:
            self.assign(node.target, operators.binary(node.op, old, value), scope)

    def _yield(self, node: ast.Yield | ast.YieldFrom, scope: Namespace) -> None:
        value = self.value(node.value, scope)
        found = [value] if isinstance(node, ast.Yield) else containers.items(value)
        found = found if self.branch == scope.branch else list(map(maybe, found))
        self.results.yielded = containers.bounded([*(self.results.yielded or ()), *found])

    def _delete(self, target: ast.expr, scope: Namespace) -> None:
        if isinstance(target, ast.Name):
            self.bind(scope, target.id, MISSING)
        elif isinstance(target, ast.Attribute):
            self.set_attribute(self.value(target.value, scope), target.attr, MISSING)
        elif isinstance(target, ast.Subscript):
            container = self.value(target.value, scope)
            containers.blur(container)
            if isinstance(container, Unknown):
                self.record(Effect(f"{container.origin}.pop()", [], {}))
