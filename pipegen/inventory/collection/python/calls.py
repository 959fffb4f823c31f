"""Evaluate calls and attributes."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from pipegen.catalog.tests import Helper
from pipegen.inventory.collection import limits
from pipegen.inventory.collection.python import containers, marks, operators
from pipegen.inventory.collection.python.declared import declared_marks, find_helper
from pipegen.inventory.collection.python.library import call_library
from pipegen.inventory.collection.python.marks import Args, Kwargs
from pipegen.inventory.collection.python.mentions import marks_in, unknown_from
from pipegen.inventory.collection.python.state import Effect
from pipegen.inventory.collection.python.statements import Results, StatementEnd, Statements
from pipegen.inventory.collection.python.values import (
    CONTAINERS,
    MISSING,
    Class,
    Function,
    MarkList,
    MarkValue,
    Module,
    Namespace,
    Native,
    OneOf,
    Param,
    Unknown,
    Value,
    either,
    maybe,
    present,
)

_BUILT_IN = (str, *CONTAINERS)
_KNOWN_VALUES = {"typing.TYPE_CHECKING": False}


class Calls(Statements):
    def __init__(self, helpers: Mapping[str, Helper]) -> None:
        super().__init__()
        self.helpers = helpers

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Unknown):
            if owner.origin == "pytest.mark":
                return marks.mark_named(name)
            found = owner.then(f".{name}")
            return _KNOWN_VALUES.get(found.origin, found)
        if isinstance(owner, Module):
            return owner.attribute(owner, name)
        if isinstance(owner, _BUILT_IN):
            return Native(
                lambda args, kwargs: operators.call_method(
                    owner, name, args, kwargs, self.surely_changes(owner)
                ),
                holds=owner,
            )
        match owner, name:
            case OneOf(), _:
                return either(self.attribute(option, name) for option in owner.options)
            case MarkValue(), "with_args" | "mark":
                return owner
            case Param(), "values" | "id" | "marks":
                return getattr(owner, name)
            case Class() | Function(), "__dict__":
                return Unknown("vars()")
            case Function(), _:
                return owner.attributes.get(name, Unknown())
            case Class(), _ if (found := owner.inherited(name)) is not MISSING:
                # A base such as `Enum` may have replaced the value, and a method gets `cls`.
                if not owner.unread_bases and not _is_class_method(found):
                    return present(found)
                return unknown_from(found, owner if _is_class_method(found) else None)
        return unknown_from(owner)

    def call(self, callee: Value, args: Args, kwargs: Kwargs) -> Value:
        self.fuel -= 1
        if isinstance(callee, MarkValue):
            return marks.call_mark(self, callee, args, kwargs)
        if self.helpers and (helper := find_helper(self.helpers, _dotted_name(callee))):
            if target := marks.decorated_by(args, kwargs):
                return marks.add_marks(self, target, declared_marks(helper, [], {}))
            return declared_marks(helper, args, kwargs)
        if isinstance(callee, Unknown):
            return self._call_unknown(callee, args, kwargs)
        if isinstance(callee, Function) and self.fuel > 0 and self.depth < limits.CALL_DEPTH:
            return self._call_function(callee, args, kwargs)
        if isinstance(callee, Native):
            return callee.run(args, kwargs)
        if isinstance(callee, MarkList) and (target := marks.decorated_by(args, kwargs)):
            return marks.add_marks(self, target, callee)
        if isinstance(callee, OneOf) and self.fuel > 0:
            with self.uncertain():
                return either([self.call(option, args, kwargs) for option in callee.options])
        unread = unknown_from(callee)
        if isinstance(callee, Function):
            unread.is_foreign = self.effects is not None  # in a hook, it may do anything
            for value in (*args, *kwargs.values()):
                containers.blur(value, unread)
        return self._call_unknown(unread, args, kwargs)

    def _call_unknown(self, callee: Unknown, args: Args, kwargs: Kwargs) -> Value:
        if function := marks.FUNCTIONS.get(callee.origin):
            return function(self, args, kwargs)
        result = call_library(self, callee.origin, args, kwargs)
        if result is not MISSING:
            return result
        self.record(Effect(f"{callee.origin}()", args, kwargs, callee.is_foreign))
        if target := marks.decorated_by(args, kwargs):
            marks.add_marks(self, target, marks.possible_marks(marks.marks_of_unknown(callee)))
            return Unknown(f"{callee.origin}()")
        result = callee.then("()", marks_in((args, kwargs)))
        if callee.origin in ("list", "sorted", "reversed", "tuple") and args:
            return args[0] if isinstance(args[0], Unknown) else result  # the same items
        return result

    def _call_function(self, function: Function, args: Args, kwargs: Kwargs) -> Value:
        around = function.scope
        while around.is_class and around.parent:
            around = around.parent
        names = self._parameters(function, args, kwargs)
        scope = Namespace(around.module, around, self.branch, names)
        saved = self.results, self.branch, self.exits, self.depth
        results = self.results = Results()
        self.depth += 1
        try:
            if isinstance(function.node, ast.Lambda):
                return self.value(function.node.body, scope)
            if self.block(function.node.body, scope) is StatementEnd.NEXT:
                results.returned.append(None)
        finally:
            self.results, self.branch, self.exits, self.depth = saved
        return either(results.returned) if results.yielded is None else results.yielded

    def _parameters(self, function: Function, args: Args, kwargs: Kwargs) -> dict[str, Value]:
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
                value = self.value(default, function.scope) if default else Unknown()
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


def _dotted_name(callee: Value) -> str:
    if isinstance(callee, Function) and not isinstance(node := callee.original.node, ast.Lambda):
        return f"{callee.scope.module.name}.{node.name}"
    return callee.origin if isinstance(callee, Unknown) else ""


def _is_class_method(value: Value) -> bool:
    decorators = getattr(value.node, "decorator_list", ()) if isinstance(value, Function) else ()
    return any(isinstance(node, ast.Name) and node.id == "classmethod" for node in decorators)
