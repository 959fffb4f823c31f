"""What every part of the evaluator shares: the branch that it is in, and the work left."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

from pipegen.inventory.collection.python.values import (
    MISSING,
    Definition,
    Module,
    Namespace,
    Unknown,
    Value,
    either,
)


class Effect(NamedTuple):
    """A call of something unknown, or a store into it. This shows what a hook does."""

    origin: str
    """Such as `item.add_marker()` or `items[]=`."""
    args: list[Value]
    kwargs: dict[str, Value]
    is_foreign: bool = False


class EvaluatorState(ABC):
    def __init__(self) -> None:
        self.branch = 0
        """0 in code that surely runs. Each stretch that may not run gets a higher number."""
        self.exits = 0
        """Counts the `return`, `break` and `continue` statements that may have been taken."""
        self.fuel = 0
        self.depth = 0
        self.loading: Module | None = None
        self.effects: list[Effect] | None = None
        """Recorded only while a hook is evaluated."""
        self._branches = count(1)
        self._born: dict[int, tuple[int, Value]] = {}

    @abstractmethod
    def call(self, callee: Value, args: list[Value], kwargs: dict[str, Value]) -> Value: ...

    @abstractmethod
    def attribute(self, owner: Value, name: str) -> Value: ...

    @contextmanager
    def uncertain(self, is_uncertain: bool = True) -> Iterator[None]:
        """Evaluate code that may not run. If it may exit, what follows may not run either."""
        if not is_uncertain:
            yield
            return
        branch, exits = self.branch, self.exits
        self.branch = next(self._branches)
        yield
        self.branch = branch if self.exits == exits else next(self._branches)

    def created(self, container: Value) -> Value:
        """Changes to a container are certain within the branch that created it."""
        if self.branch:
            self._born[id(container)] = self.branch, container
        return container

    def surely_changes(self, container: Value) -> bool:
        return self._born.get(id(container), (0,))[0] >= self.branch

    def forget_containers(self) -> None:
        self._born.clear()

    def store(self, names: dict[str, Value], born: int, name: str, value: Value) -> None:
        """Set a name in a scope or object that was made in the branch `born`."""
        names[name] = value if born >= self.branch else either([names.get(name, MISSING), value])

    def bind(self, scope: Namespace, name: str, value: Value) -> None:
        if name in scope.shared:
            while scope.parent and (name not in scope.names or name in scope.shared):
                scope = scope.parent
        self.store(scope.names, scope.branch, name, value)

    def set_attribute(self, owner: Value, name: Value, value: Value) -> None:
        if not isinstance(name, str):
            if self.loading and isinstance(owner, (Definition, Unknown)):
                self.loading.is_complete = False  # it may be a test
        elif isinstance(owner, Definition):
            self.store(owner.attributes, owner.branch, name, value)
        elif isinstance(owner, Unknown):
            self.record(Effect(f"{owner.origin}.{name}=", [value], {}))

    def record(self, effect: Effect) -> None:
        if self.effects is not None:
            self.effects.append(effect)
