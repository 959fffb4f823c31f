"""The state of the evaluator. Its other modules are functions that take this state."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import NamedTuple

from pipegen.catalog.tests import Helper
from pipegen.inventory.collection import limits
from pipegen.inventory.collection.config import Configs
from pipegen.inventory.collection.python.mentions import marks_in
from pipegen.inventory.collection.python.modules import Modules
from pipegen.inventory.collection.python.values import (
    MISSING,
    Args,
    Definition,
    Function,
    Kwargs,
    Module,
    Namespace,
    Unknown,
    Value,
    either,
)
from pipegen.inventory.files import Files


class Effect(NamedTuple):
    """A call of something unknown, or a store into it. Effects show what a hook does."""

    origin: str
    """Such as `item.add_marker()` or `items[]=`."""
    args: list[Value]
    kwargs: dict[str, Value]
    is_foreign: bool = False


@dataclass
class Results:
    """What one call of a function has returned or yielded so far."""

    returned: list[Value] = field(default_factory=list)
    yielded: list[Value] | None = None


class EvaluatorState:
    def __init__(
        self,
        files: Files,
        configs: Configs,
        helpers: Mapping[str, Helper],
        run_module: Callable[[EvaluatorState, Module, ast.Module], None],
        run_function: Callable[[EvaluatorState, Function, Args, Kwargs], Value],
    ) -> None:
        """An import or a call runs statements. It uses the callbacks, to avoid an import cycle."""
        self.modules = Modules(files, configs, partial(run_module, self))
        self.run_function = run_function
        self.helpers = helpers
        self.marks_of_helpers: dict[tuple[Function, str], list[Value]] = {}
        """The marks that a decorator adds, for each set of arguments that it was given."""
        self.results = Results()
        self.branch = 0
        """0 in code that surely runs. Each stretch that may not run gets a higher number."""
        self.exits = 0
        """Counts the `return`, `break` and `continue` statements that may have been taken."""
        self.breaks = 0
        """Counts the `break` statements that may have been taken."""
        self.fuel = 0
        self.running: tuple[Function, ...] = ()
        """The functions that have been called and have not returned."""
        self.loading: Module | None = None
        self.effects: list[Effect] | None = None
        """Recorded only while a hook is evaluated."""
        self.known: Mapping[str, Value] = {}
        """While a hook is evaluated: the values of library names, such as `os.environ`."""
        self._branches = count(1)
        self._born: dict[int, tuple[int, Value]] = {}

    @contextmanager
    def fresh(self, loading: Module | None = None) -> Iterator[None]:
        """Set aside what is being evaluated, as Python does when it imports a file."""
        saved = self.loading, self.effects, self.results, self.branch, self.exits
        work = self.fuel, self.running, self.known
        self.loading, self.effects, self.results, self.branch = loading, None, Results(), 0
        self.fuel, self.running, self.known = limits.STATEMENT_FUEL, (), {}
        try:
            yield
        finally:
            self.loading, self.effects, self.results, self.branch, self.exits = saved
            self.fuel, self.running, self.known = work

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
            owner.store(marks_in(value))
            if self.loading and owner.origin == "sys.modules[]":  # it may be this file
                self.loading.is_complete &= not name.lower().startswith("test")
                self.loading.stray_marks |= marks_in(value)
            self.record(Effect(f"{owner.origin}.{name}=", [value], {}))

    def record(self, effect: Effect) -> None:
        if self.effects is not None:
            self.effects.append(effect)
