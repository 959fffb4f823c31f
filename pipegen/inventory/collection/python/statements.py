"""Run the statements of a file or a function."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto

from pipegen.catalog.tests import Helper
from pipegen.inventory.collection import limits
from pipegen.inventory.collection.config import Configs
from pipegen.inventory.collection.python import containers, operators
from pipegen.inventory.collection.python.calls import call, get_attribute
from pipegen.inventory.collection.python.definitions import decorate, import_names, inherit
from pipegen.inventory.collection.python.expressions import (
    assign,
    evaluate,
    evaluate_all,
    evaluate_arguments,
    loop_rounds,
)
from pipegen.inventory.collection.python.mentions import marks_in, unknown_from
from pipegen.inventory.collection.python.state import Effect, EvaluatorState, Results
from pipegen.inventory.collection.python.values import (
    MISSING,
    Args,
    Class,
    Definition,
    Function,
    Kwargs,
    Module,
    Namespace,
    Unknown,
    Value,
    either,
    maybe,
    truth,
)
from pipegen.inventory.files import Files


class StatementEnd(Enum):
    """How a block surely ends."""

    NEXT = auto()
    CONTINUE = auto()
    BREAK = auto()
    RETURN = auto()
    RAISE = auto()


def new_state(files: Files, configs: Configs, helpers: Mapping[str, Helper]) -> EvaluatorState:
    return EvaluatorState(files, configs, helpers, run_module, run_function)


def run_module(state: EvaluatorState, module: Module, tree: ast.Module) -> None:
    module.scope = scope = Namespace(module, None, 0, {"__name__": module.name})
    fuel = limits.FILE_FUEL
    with state.fresh(module):
        for node in tree.body:
            is_class = isinstance(node, ast.ClassDef)  # it may hold all the tests of the file
            state.fuel = share = fuel if is_class else min(fuel, limits.STATEMENT_FUEL)
            if run_statement(state, node, scope) is StatementEnd.RAISE:
                module.is_imported = module.is_imported and None
            if state.fuel <= 0 and not isinstance(node, (ast.FunctionDef, ast.Assign)):
                module.is_complete = False
            fuel -= share - state.fuel
    if state.loading is None:
        state.forget_containers()


def run_function(state: EvaluatorState, function: Function, args: Args, kwargs: Kwargs) -> Value:
    around = function.scope
    while around.is_class and around.parent:
        around = around.parent
    names = _parameters(state, function, args, kwargs)
    scope = Namespace(around.module, around, state.branch, names)
    saved = state.results, state.branch, state.exits, state.running
    results = state.results = Results()
    state.running += (function,)
    try:
        if isinstance(function.node, ast.Lambda):
            return evaluate(state, function.node.body, scope)
        if run_block(state, function.node.body, scope) is StatementEnd.NEXT:
            results.returned.append(None)
    finally:
        state.results, state.branch, state.exits, state.running = saved
    return either(results.returned) if results.yielded is None else results.yielded


def _parameters(
    state: EvaluatorState, function: Function, args: Args, kwargs: Kwargs
) -> dict[str, Value]:
    declared = function.node.args
    positional = [each.arg for each in (*declared.posonlyargs, *declared.args)]
    named = [*positional, *(each.arg for each in declared.kwonlyargs)]
    if containers.is_exact(args):
        names, extra = dict(zip(positional, args, strict=False)), args[len(positional) :]
    else:
        names, extra = dict.fromkeys(positional, unknown_from(args)), list(map(maybe, args))
    names |= {name: value for name, value in kwargs.items() if name in named}
    defaults = [None] * (len(positional) - len(declared.defaults)) + declared.defaults
    for name, default in zip(named, (*defaults, *declared.kw_defaults), strict=True):
        if name not in names:
            value = evaluate(state, default, function.scope) if default else Unknown()
            names[name] = unknown_from(value, kwargs["**"]) if "**" in kwargs else value
    if declared.vararg:
        names[declared.vararg.arg] = tuple(extra)
    if declared.kwarg:
        names[declared.kwarg.arg] = {
            maybe(Unknown()) if name == "**" else name: value
            for name, value in kwargs.items()
            if name not in named
        }
    return names


def run_block(state: EvaluatorState, nodes: Sequence[ast.stmt], scope: Namespace) -> StatementEnd:
    for node in nodes:
        if flow := run_statement(state, node, scope):
            return flow
    return StatementEnd.NEXT


def run_statement(state: EvaluatorState, node: ast.stmt, scope: Namespace) -> StatementEnd | None:
    """None if the next statement may follow."""
    flow = StatementEnd.NEXT
    state.fuel -= 1
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            _define(state, node, scope)
        case ast.Assign(targets, source):
            value = evaluate(state, source, scope)
            for target in targets:
                assign(state, target, value, scope)
        case ast.Import() | ast.ImportFrom():
            import_names(state, node, scope)
        case ast.Expr(ast.Yield() | ast.YieldFrom() as expression):
            _yield(state, expression, scope)
        case ast.Expr(ast.Call() as expression):
            _call_for_effect(state, expression, scope)
        case ast.Expr(expression):
            evaluate(state, expression, scope)
        case ast.If(test, body, orelse):
            holds = truth(evaluate(state, test, scope))
            if holds is None:
                flow = _any_of(state, [body, orelse], scope)
            else:
                flow = run_block(state, body if holds else orelse, scope)
        case ast.Return(source):
            state.results.returned.append(evaluate(state, source, scope))
            flow = StatementEnd.RETURN
        case ast.For() | ast.AsyncFor():
            rounds = loop_rounds(state, node.target, evaluate(state, node.iter, scope), scope)
            flow = _loop(state, rounds, node, scope)
        case ast.While():
            flow = _loop(state, _while_rounds(state, node.test, scope), node, scope)
        case ast.AnnAssign(target, _, source) if source:
            assign(state, target, evaluate(state, source, scope), scope)
        case ast.AugAssign():
            _update(state, node, scope)
        case ast.With() | ast.AsyncWith():
            flow = _with(state, node, scope)
        case ast.Try():
            flow = _try(state, node, scope)
        case ast.Match():
            flow = _any_of(state, [*(case.body for case in node.cases), []], scope)
        case ast.Delete(targets):
            for target in targets:
                _delete(state, target, scope)
        case ast.Global(names) | ast.Nonlocal(names):
            scope.shared |= frozenset(names)
        case ast.Raise(error):
            evaluate(state, error, scope)  # it may be `SkipTest`
            flow = StatementEnd.RAISE
        case ast.Break():
            state.breaks += 1
            flow = StatementEnd.BREAK
        case ast.Continue():
            flow = StatementEnd.CONTINUE
        case ast.Pass() | ast.Assert() | ast.AnnAssign():
            pass
        case _ if hasattr(node, "body"):  # of a newer Python, such as `except*`
            flow = _any_of(state, [node.body, []], scope)
    return None if flow is StatementEnd.NEXT else flow


def _call_for_effect(state: EvaluatorState, node: ast.Call, scope: Namespace) -> None:
    """Code that is not followed, and whose result is dropped, may have kept its arguments."""
    callee = evaluate(state, node.func, scope)
    args, kwargs = evaluate_arguments(state, node, scope)
    call(state, callee, args, kwargs)
    is_class = isinstance(callee, Class)
    is_unread = isinstance(callee, Unknown) and callee.stored_marks is None
    if state.loading and (is_class or (is_unread and callee.origin not in ("setattr", "print"))):
        state.loading.stray_marks |= marks_in((args, kwargs))
        for value in args[:1]:
            containers.doubt_if_empty(value)


def _any_of(
    state: EvaluatorState, blocks: Iterable[Sequence[ast.stmt]], scope: Namespace
) -> StatementEnd:
    """One of the blocks runs. One that raises is left out, since it would fail loudly."""
    flows = set()
    with state.uncertain():
        for block in blocks:
            with state.uncertain():
                flows.add(run_block(state, block, scope))
        flows.discard(StatementEnd.RAISE)
        if len(flows) > 1:
            state.exits += 1
    return StatementEnd.NEXT if len(flows) > 1 else next(iter(flows), StatementEnd.RAISE)


def _loop(
    state: EvaluatorState,
    rounds: Iterable[bool],
    node: ast.For | ast.AsyncFor | ast.While,
    scope: Namespace,
) -> StatementEnd:
    branch, exits, breaks = state.branch, state.exits, state.breaks
    returns = len(state.results.returned)
    flow = StatementEnd.NEXT
    for is_certain in rounds:
        if is_certain:
            flow = run_block(state, node.body, scope)
        else:
            flow = _any_of(state, [node.body, []], scope)
        if flow not in (StatementEnd.NEXT, StatementEnd.CONTINUE):
            break
        if (state.breaks, len(state.results.returned)) == (breaks, returns):
            state.branch, state.exits = branch, exits  # `continue` ends only its own round
    may_break, state.breaks = state.exits != exits, breaks
    if len(state.results.returned) == returns:
        state.branch, state.exits = branch, exits  # `break` ends only its own loop
    if flow in (StatementEnd.RETURN, StatementEnd.RAISE):
        return flow
    if may_break:
        return _any_of(state, [node.orelse, []], scope)
    return StatementEnd.NEXT if flow is StatementEnd.BREAK else run_block(state, node.orelse, scope)


def _while_rounds(state: EvaluatorState, test: ast.expr, scope: Namespace) -> Iterable[bool]:
    while (holds := truth(evaluate(state, test, scope))) and state.fuel > 0:
        yield True
    if holds is not False:
        yield False


def _with(state: EvaluatorState, node: ast.With | ast.AsyncWith, scope: Namespace) -> StatementEnd:
    may_stop = False
    for item in node.items:
        manager = evaluate(state, item.context_expr, scope)
        may_stop |= isinstance(manager, Unknown) and manager.origin.endswith("suppress()")
        if item.optional_vars:
            entered = manager if isinstance(manager, Unknown) else unknown_from(manager)
            assign(state, item.optional_vars, entered, scope)
    return (
        _any_of(state, [node.body, []], scope) if may_stop else run_block(state, node.body, scope)
    )


def _try(state: EvaluatorState, node: ast.Try, scope: Namespace) -> StatementEnd:
    body = [*node.body, *node.orelse]
    if node.handlers:
        flow = _any_of(state, [body, *(handler.body for handler in node.handlers)], scope)
    else:
        flow = run_block(state, body, scope)
    last = run_block(state, node.finalbody, scope)
    return flow if last is StatementEnd.NEXT else last


def _update(state: EvaluatorState, node: ast.AugAssign, scope: Namespace) -> None:
    old, value = evaluate(state, node.target, scope), evaluate(state, node.value, scope)
    if isinstance(old, list) and isinstance(node.op, ast.Add):
        call(state, get_attribute(state, old, "extend"), [value], {})
    else:
        assign(state, node.target, operators.binary(node.op, old, value), scope)


def _yield(state: EvaluatorState, node: ast.Yield | ast.YieldFrom, scope: Namespace) -> None:
    value = evaluate(state, node.value, scope)
    found = [value] if isinstance(node, ast.Yield) else containers.items(value)
    found = found if state.branch == scope.branch else list(map(maybe, found))
    state.results.yielded = containers.bounded([*(state.results.yielded or ()), *found])


def _delete(state: EvaluatorState, target: ast.expr, scope: Namespace) -> None:
    if isinstance(target, ast.Name):
        state.bind(scope, target.id, MISSING)
    elif isinstance(target, ast.Attribute):
        state.set_attribute(evaluate(state, target.value, scope), target.attr, MISSING)
    elif isinstance(target, ast.Subscript):
        container = evaluate(state, target.value, scope)
        containers.mark_unknown(container)
        if isinstance(container, Unknown):
            state.record(Effect(f"{container.origin}.pop()", [], {}))


def _define(
    state: EvaluatorState,
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef,
    scope: Namespace,
) -> None:
    target: Value = (
        _class(state, node, scope)
        if isinstance(node, ast.ClassDef)
        else Function(node, scope, state.branch)
    )
    for decorator in reversed(node.decorator_list):
        if isinstance(target, Definition):
            target = decorate(state, target, decorator, scope)
    state.bind(scope, node.name, target)


def _class(state: EvaluatorState, node: ast.ClassDef, scope: Namespace) -> Class:
    body = Namespace(scope.module, scope, state.branch, is_class=True)
    bases = evaluate_all(state, [*node.bases, *(each.value for each in node.keywords)], scope)
    run_block(state, node.body, body)
    made = Class(node, scope, state.branch, body.names)
    inherit(made, bases[: len(node.bases)], metaclasses=bases[len(node.bases) :])
    for value in body.names.values():
        containers.doubt_if_empty(value)  # methods are not followed
    state.fuel -= len(made.ancestors) ** 2 // 8
    return made
