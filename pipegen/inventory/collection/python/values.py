"""What an expression evaluates to. Numbers, text, lists and maps are Python's own."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from pipegen.inventory.collection import limits
from pipegen.pytest_cli.expression import Answer

Value = Any
Args = list[Value]
Kwargs = dict[str, Value]
ANY_MARK = frozenset("*")
SCALARS = (str, int, float, bool, bytes, type(None))
CONTAINERS = (list, tuple, set, dict)
MISSING = object()
"""The value of a name that has none."""


@dataclass(eq=False, repr=False)
class Unknown:
    origin: str = ""
    """How it was reached, such as `torch.cuda.device_count()`."""
    own_marks: frozenset[str] = frozenset()
    is_foreign: bool = False
    """It comes from a library that could not be read, so as a decorator it may add any mark."""
    stored_marks: set[str] | None = None
    """Those that were put into it later. An object shares this set with all its parts."""

    @property
    def marks(self) -> frozenset[str]:
        """The names of the marks that it may hold, as globs."""
        return self.own_marks | self.stored_marks if self.stored_marks else self.own_marks

    def then(self, step: str, marks: frozenset[str] = frozenset()) -> Unknown:
        """Its attribute, item or result."""
        origin = self.origin + step if 0 < len(self.origin) < 200 else ""
        stored = set() if step == "()" and self.stored_marks is None else self.stored_marks
        return Unknown(origin, self.own_marks | marks, self.is_foreign, stored)

    def store(self, marks: frozenset[str]) -> None:
        """Only an object takes them, and not a whole library."""
        if self.stored_marks is not None:
            self.stored_marks |= marks


@dataclass(eq=False, repr=False)
class PartialText(Unknown):
    glob: str = "*"


@dataclass(eq=False, repr=False)
class FewerGpus(Unknown):
    """The condition that the machine has fewer GPUs than this."""

    than: int = 0


@dataclass(eq=False, repr=False)
class PartlyKnown(Unknown):
    """An object that pytest gives to a hook, such as a test or the configuration."""

    attribute: Callable[[str], Value] = lambda name: MISSING
    """Gives `MISSING` for one that is not known."""
    items: Callable[[], list[Value]] | None = None
    contains: Callable[[str], Answer] | None = None


@dataclass(eq=False, repr=False)
class OneOf:
    options: list[Value]


@dataclass(eq=False, repr=False)
class Maybe:
    """An item of a list that may be missing, or there more than once."""

    value: Value


@dataclass(eq=False, repr=False)
class MarkValue:
    name: str
    args: tuple[Value, ...] = ()
    kwargs: Mapping[str, Value] = field(default_factory=dict)
    gpus: int = 0
    platform: str = ""


class MarkList(list[Value]):
    """What a declared helper returns. It is also a decorator."""


@dataclass(eq=False, repr=False)
class Param:
    """A `pytest.param`."""

    values: tuple[Value, ...]
    marks: Value
    id: Value


@dataclass(eq=False, repr=False)
class Native:
    """A function that the evaluator provides."""

    run: Callable[[list[Value], dict[str, Value]], Value]
    holds: Value = None
    """The values that it was made from."""


class ImportedName(NamedTuple):
    """An imported name. Its file is read only when the name is used."""

    module: str
    load: Callable[[], Value]


@dataclass(eq=False, repr=False)
class Module:
    name: str
    path: str
    attribute: Callable[[Module, str], Value]
    scope: Namespace | None = None
    """None until the file has been evaluated."""
    lines: list[bytes] = field(default_factory=list)
    problem: str | None = None
    is_imported: Answer = True
    """False after `pytest.skip`, and None after `pytest.importorskip`."""
    may_skip: bool = False
    """Whether it calls one of those, and does not only raise an error under some condition."""
    is_complete: bool = True
    """False if it may define names that the evaluator has not seen."""
    stray_marks: frozenset[str] = frozenset()
    """Marks that it may put on any of its tests, in a way that the evaluator cannot follow."""

    def release(self) -> None:
        """Break its cycles. That frees the syntax tree at once, and faster than the collector."""
        names = self.scope.names if self.scope else {}
        for value in names.values():
            if isinstance(value, Class) and value.scope is self.scope:
                value.attributes.clear()
                value.ancestors.clear()
        names.clear()


@dataclass(eq=False, repr=False)
class Namespace:
    module: Module
    parent: Namespace | None
    branch: int
    names: dict[str, Value] = field(default_factory=dict)
    is_class: bool = False
    shared: frozenset[str] = frozenset()
    """Names that are `global` or `nonlocal`."""

    def get(self, name: str) -> Value:
        scope: Namespace | None = self
        while scope:
            if name in scope.names:
                return present(scope.names[name])
            scope = scope.parent
        return MISSING


@dataclass(eq=False, repr=False)
class Definition:
    node: Any
    scope: Namespace
    """The scope around it."""
    branch: int
    attributes: dict[str, Value] = field(default_factory=dict)
    mentioned_marks: frozenset[str] | None = None


@dataclass(eq=False, repr=False)
class Function(Definition):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    wrapped: Function | None = None
    """The function that a decorator replaced with this one."""
    fixture: Mapping[str, Value] | None = None
    """The arguments of `pytest.fixture`."""

    @property
    def original(self) -> Function:
        return self.wrapped or self


@dataclass(eq=False, repr=False)
class Class(Definition):
    node: ast.ClassDef
    ancestors: list[Class] = field(default_factory=list)
    """In the order in which Python searches them, starting with the class itself."""
    unread_bases: list[Unknown] = field(default_factory=list)
    """With those of the ancestors, and with metaclasses."""

    def inherited(self, name: str) -> Value:
        return next((c.attributes[name] for c in self.ancestors if name in c.attributes), MISSING)


def options(value: Value) -> list[Value]:
    return value.options if type(value) is OneOf else [value]


def present(value: Value) -> Value:
    """The value of a name that is being read. Imports are loaded, and `MISSING` is left out."""
    if type(value) is ImportedName:
        return value.load()
    if type(value) is OneOf:
        return either(present(option) for option in value.options if option is not MISSING)
    return value


def either(values: Iterable[Value]) -> Value:
    distinct = {
        (type(option), option) if type(option) in SCALARS else id(option): option
        for value in values
        for option in options(value)
    }
    found = list(distinct.values())
    if len(found) > limits.ALTERNATIVES:
        is_foreign = any(isinstance(option, Unknown) and option.is_foreign for option in found)
        return Unknown("", frozenset().union(*map(_direct_marks, found)), is_foreign)
    return found[0] if len(found) == 1 else OneOf(found) if found else Unknown()


def _direct_marks(value: Value) -> frozenset[str]:
    if isinstance(value, Unknown):
        return value.marks
    if isinstance(value, MarkValue):
        return frozenset([value.name])
    return frozenset() if value is MISSING or is_plain(value) else ANY_MARK


def as_glob(text: Value) -> str:
    return text if isinstance(text, str) else text.glob if isinstance(text, PartialText) else "*"


def maybe(item: Value) -> Maybe:
    return item if type(item) is Maybe else Maybe(item)


def bare(item: Value) -> Value:
    return item.value if type(item) is Maybe else item


def truth(value: Value) -> Answer:
    if type(value) in SCALARS:
        return bool(value)
    if isinstance(value, OneOf):
        answers = set(map(truth, value.options))
        return answers.pop() if len(answers) == 1 else None
    if isinstance(value, CONTAINERS):
        return any(type(item) is not Maybe for item in value) or (None if value else False)
    return None if isinstance(value, Unknown) else True


def parts(value: Value) -> Iterator[Value]:
    """The value and all that it holds, at any depth. It is endless if a value holds itself."""
    waiting = [value]
    while waiting:
        yield (value := waiting.pop())
        if type(value) in SCALARS:  # the usual case, so it comes first
            continue
        if isinstance(value, CONTAINERS):
            waiting += value
            waiting += value.values() if isinstance(value, dict) else ()
        elif isinstance(value, (Maybe, OneOf)):
            waiting += options(bare(value))
        elif isinstance(value, (Param, Native)):
            waiting.append(value.marks if isinstance(value, Param) else value.holds)
        elif isinstance(value, MarkValue) and value.name == "parametrize":
            waiting += (*value.args, *value.kwargs.values())


def size_of(value: Value) -> int:
    """About how many items or characters an operation on the value may visit."""
    seen = islice(parts(value), limits.VISITED_PARTS)
    return sum(1 + len(part) // 8 if type(part) in (str, bytes) else 1 for part in seen)


def is_plain(value: Value) -> bool:
    """Whether it is small and fully known, so that Python's own operators can work on it."""
    found = [value]
    for part in found:  # the list grows
        if type(part) in CONTAINERS:
            found += part
            found += part.values() if type(part) is dict else ()
            if len(found) > limits.VALUE_SIZE:
                return False
        elif type(part) not in SCALARS:
            return False
    return True
