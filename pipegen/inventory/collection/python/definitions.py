"""What imports, decorators and base classes do to the names of a file."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pipegen.inventory.collection.python import marks
from pipegen.inventory.collection.python.calls import call, get_attribute
from pipegen.inventory.collection.python.containers import items
from pipegen.inventory.collection.python.expressions import (
    evaluate,
    evaluate_arguments,
)
from pipegen.inventory.collection.python.mentions import marks_in, unknown_from
from pipegen.inventory.collection.python.modules import TEST_CODE
from pipegen.inventory.collection.python.state import EvaluatorState
from pipegen.inventory.collection.python.values import (
    Class,
    Definition,
    Function,
    ImportedName,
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

# These libraries make several tests of one function, under names of their own.
_MULTIPLIERS = ("parameterized.", "absl.testing.parameterized.", "ddt.", "torch.testing.")
_PLAIN_BASES = ("object", "typing.Generic[]", "typing_extensions.Generic[]")


def import_names(
    state: EvaluatorState, node: ast.Import | ast.ImportFrom, scope: Namespace
) -> None:
    importer = scope.module.path
    for alias in node.names:
        if isinstance(node, ast.Import):
            name = alias.name if alias.asname else alias.name.partition(".")[0]
            load = partial(state.modules.imported, name, importer)
            state.bind(scope, alias.asname or name, ImportedName("", load))
        elif alias.name == "*":
            _import_all(state, node, scope)
        else:
            load = partial(_imported_name, state, node, alias.name, importer)
            source = "." * node.level + (node.module or "")
            state.bind(scope, alias.asname or alias.name, ImportedName(source, load))


def _imported_name(state: EvaluatorState, node: ast.ImportFrom, name: str, importer: str) -> Value:
    return get_attribute(
        state, state.modules.imported(node.module or "", importer, node.level), name
    )


def _import_all(state: EvaluatorState, node: ast.ImportFrom, scope: Namespace) -> None:
    source = state.modules.imported(node.module or "", scope.module.path, node.level)
    names = state.modules.names_of(source)
    if names is None:
        is_read = isinstance(source, Module) and not source.problem
        if not is_read and (getattr(source, "is_foreign", True) or TEST_CODE.search(source.origin)):
            scope.module.is_complete = False
        return
    scope.module.is_complete &= source.is_complete
    public = names.get("__all__", [name for name in names if not name.startswith("_")])
    is_known = isinstance(public, (list, tuple)) and is_plain(public)
    with state.uncertain(not is_known):
        for name in [name for name in names if not is_known or name in public]:
            state.bind(scope, name, names[name])


def decorate(state: EvaluatorState, target: Definition, node: ast.expr, scope: Namespace) -> Value:
    if not isinstance(node, ast.Call):
        return _apply(state, evaluate(state, node, scope), target)
    callee, arguments = evaluate(state, node.func, scope), evaluate_arguments(state, node, scope)
    is_shared = isinstance(callee, Function) and callee.scope.module is not state.loading
    if not (is_shared and isinstance(target, Function) and is_plain(arguments)):
        return _apply(state, call(state, callee, *arguments), target)
    # Thousands of tests call the same helper with the same few arguments.
    key = callee, repr(arguments)
    if key not in state.marks_of_helpers:
        probe = Function(target.node, scope, state.branch)
        result = _apply(state, call(state, callee, *arguments), probe)
        if result is not probe or probe.attributes.keys() - {"pytestmark"} or state.fuel <= 0:
            return _apply(state, call(state, callee, *arguments), target)
        state.marks_of_helpers[key] = items(probe.attributes.get("pytestmark", []))
    return marks.add_marks(state, target, state.marks_of_helpers[key])


def _apply(state: EvaluatorState, decorator: Value, target: Definition) -> Value:
    if isinstance(decorator, Unknown) and decorator.origin.startswith(_MULTIPLIERS):
        target.scope.module.is_complete = False
        return marks.add_marks(state, target, [MarkValue(marks.UNKNOWN_CASES)])
    result = call(state, decorator, [target], {})
    if result is None or isinstance(result, Class):
        return result
    if isinstance(result, Function) and isinstance(target, Function):
        is_same = result.original.node is target.original.node
        return result if is_same else replace(result, wrapped=target.original)
    if any(each is None or (type(each) is MarkValue and not each.args) for each in options(result)):
        return either([_keep(state, target, result), None])  # the decorator may return no function
    return _keep(state, target, result)


def _keep(state: EvaluatorState, target: Definition, result: Value) -> Definition:
    """Treat a decorator's unknown result as `target`, perhaps with more marks."""
    others = [each for each in options(result) if each is not target]
    held = [each.attributes if isinstance(each, Definition) else each for each in others]
    if any(isinstance(each, Function) and each.wrapped is None for each in others):
        own = target.attributes.get("pytestmark", [])
        target.attributes["pytestmark"] = list(map(maybe, items(own)))
    return marks.add_marks(state, target, marks.possible_marks(marks_in(held)))


def inherit(made: Class, bases: list[Value], metaclasses: list[Value]) -> None:
    read = [base for base in bases if isinstance(base, Class)]
    made.ancestors = [made, *_linearized([*(base.ancestors for base in read), read])]
    made.unread_bases = list(dict.fromkeys(u for base in read for u in base.unread_bases))
    for other in (*(base for base in bases if not isinstance(base, Class)), *metaclasses):
        if not isinstance(other, Unknown):
            made.unread_bases.append(unknown_from(other))
        elif other.origin not in _PLAIN_BASES:
            made.unread_bases.append(other)


def _linearized(lists: Sequence[Sequence[Class]]) -> list[Class]:
    """Python's C3 order of base classes."""
    order: list[Class] = []
    while lists := [own for own in lists if own]:
        free = (own[0] for own in lists if not any(own[0] in other[1:] for other in lists))
        order.append(head := next(free, lists[0][0]))
        lists = [[base for base in own if base is not head] for own in lists]
    return order
