"""Precedence: layers of values that override each other, and where each value was written."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, TypeVar, cast

from pipegen.buildkite.steps import ALIASES, Edge
from pipegen.catalog.expressions import OPENER, ExpressionError, Scope, uses_inherited
from pipegen.catalog.layered import EVALUATED
from pipegen.catalog.model import Model, Trait
from pipegen.catalog.validation import validate_leniently
from pipegen.data import KeyPath, cached_by_value, copied, merged, strings_with, without
from pipegen.findings import Finding, Problem
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

M = TypeVar("M", bound=Model)


@dataclass(frozen=True, eq=False)
class Layer:
    title: str
    """What `explain` calls it, such as "platform defaults"."""
    location: Location
    values: dict[str, Any]
    dynamic: frozenset[str]
    """The fields that hold expressions."""
    inheriting: frozenset[str]
    """The fields whose expressions use `inherited`."""

    @classmethod
    def of(cls, title: str, location: Location, given: Model | Mapping[str, Any]) -> Layer:
        if isinstance(given, Model):
            given = without(given.given(), *given.fields_with(Trait.STRUCTURAL))
        values = dict(given)
        agents = values.get("agents") or {}
        if "queue" in values and isinstance(agents, dict) and "queue" not in agents:
            values["agents"] = {"queue": values.pop("queue"), **agents}
        if isinstance(dependencies := values.get("depends_on"), tuple):
            # Keep a bare expression as text: it may give a list of names, which is spliced in.
            values["depends_on"] = [
                each.step if OPENER in each.step and each.edge == Edge(each.step) else each.given()
                for each in dependencies
            ]
        dynamic = frozenset(str(path[0]) for path, _ in strings_with(OPENER, values))
        inheriting = frozenset(name for name in dynamic if uses_inherited(values[name]))
        return cls(title, location, values, dynamic, inheriting)

    def depth(self, path: KeyPath) -> int:
        """How many keys of `path` lead somewhere in this layer."""
        value: Any = self.values
        for depth, key in enumerate(path):
            if not isinstance(value, dict):
                return len(path)
            if key not in value:
                return depth
            value = value[key]
        return len(path)

    def has(self, path: KeyPath) -> bool:
        return self.depth(path) == len(path)

    def value_at(self, path: KeyPath) -> Any:
        """The value at `path`, or the list or expression that holds it."""
        value: Any = self.values
        for key in path:
            value = value.get(key) if isinstance(value, Mapping) else value
        return value

    def locate(self, *path: str | int) -> Location:
        """Where a value is written, also if the file uses an alias of its field."""
        if path[:2] == ("agents", "queue") and self.location.at("queue").exists():
            return self.location.at("queue")
        for alias, name in ALIASES.items():
            if (name,) == path[:1] and self.location.at(alias).exists():
                return self.location.at(alias, *path[1:])
        return self.location.at(*path)


@dataclass(frozen=True)
class Layers:
    """From low precedence to high. A value that no layer has is reported at the fallback."""

    items: Sequence[Layer]
    fallback_location: Location

    def winning_layer(self, *path: str | int) -> Layer | None:
        """The layer whose value wins at `path`."""
        having = [layer for layer in reversed(self.items) if path and path[0] in layer.values]
        if len(having) < 2 or len(path) == 1:
            return having[0] if having else None
        return max(having, key=lambda layer: layer.depth(path))

    def contributing(self, *path: str | int) -> list[Layer]:
        """The winning layer at `path`, then the lower ones that it uses through `inherited`."""
        if (layer := self.winning_layer(*path)) is None:
            return []
        if not uses_inherited(layer.value_at(path)):
            return [layer]
        below = (lower for lower in self.items[: self.items.index(layer)] if lower.has(path))
        return [layer, *Layers(list(below), self.fallback_location).contributing(*path)]

    def locate(self, *path: str | int) -> Location:
        layer = self.winning_layer(*path)
        return layer.locate(*path) if layer else self.fallback_location

    def values(
        self, scope: Scope, findings: list[Finding], names: Container[str] | None = None
    ) -> dict[str, Any]:
        """The merged layers. An overridden value is not evaluated."""
        stacks: dict[str, list[Layer]] = {}
        for layer in self.items:
            for name in layer.values:
                if names is None or name in names:
                    stacks.setdefault(name, []).append(layer)
        result = {}
        for name, stack in stacks.items():
            if len(stack) == 1 and name not in stack[0].dynamic:
                result[name] = stack[0].values[name]
            elif values := _surviving(name, stack, scope, findings):
                result[name] = reduce(merged, reversed(values))
        return result

    def validate(self, model: type[M], values: Mapping[str, Any], findings: list[Finding]) -> M:
        result, problems = _validator(model)(values)
        findings += [self.locate(*problem.path).report(problem) for problem in problems]
        return cast("M | None", result) or model()


@cache
def _validator(model: type[M]) -> Callable[[Mapping[str, Any]], tuple[M | None, list[Problem]]]:
    """Cached, since the same job is in several pipelines and on both sides of a diff."""
    return cached_by_value(lambda values: validate_leniently(model, values, EVALUATED))


def _surviving(name: str, stack: list[Layer], scope: Scope, findings: list[Finding]) -> list[Any]:
    """The values that are not overridden, highest first: several maps, or one other value."""
    values: list[Any] = []
    for height in reversed(range(len(stack))):
        layer = stack[height]
        value, lower = layer.values[name], None
        try:
            if name in layer.inheriting:
                below = _surviving(name, stack[:height], scope, findings)
                lower = reduce(merged, reversed(below)) if below else None
                value = _inheriting(value, lower, scope)
            elif name in layer.dynamic:
                value = scope.evaluate(value)
        except ExpressionError as error:
            place = layer.locate(name, *error.path)
            findings.append(place.finding("expression", str(error), containing=error.fragment))
            break
        if not isinstance(value, dict):
            return values or [value]
        values.append(value)
        if name in layer.inheriting:
            return [*values, lower] if isinstance(lower, dict) else values
    return values


def _inheriting(value: Any, lower: Any, scope: Scope) -> Any:
    """Evaluate `value`, in which `inherited` is what the lower layers have at the same place."""
    if not isinstance(value, dict):
        if lower is None and isinstance(value, list | tuple):
            lower = []
        return (scope if lower is None else scope.inheriting(copied(lower))).evaluate(value)
    result = {}
    for key, item in value.items():
        try:
            name = as_text(scope.evaluate(key))
            result[name] = _inheriting(
                item, lower.get(name) if isinstance(lower, dict) else None, scope
            )
        except ExpressionError as error:
            error.path = (key, *error.path)
            raise
    return result
