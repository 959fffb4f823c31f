"""From data to a model, with pydantic's errors as findings and as much as possible kept."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from itertools import islice
from typing import Any, NamedTuple, TypeVar, get_args

from pydantic import ValidationError

from pipegen import limits
from pipegen.buildkite.steps import ALIASES
from pipegen.catalog.model import Model
from pipegen.data import KeyPath, copied, dotted
from pipegen.findings import Finding, nearest, suggest
from pipegen.location import Location

M = TypeVar("M", bound=Model)

_REPAIR_ROUNDS = 8
_EXPECTED = {
    "dict_type": "expected a map",
    "model_type": "expected a map of fields",
    "too_short": "cannot be empty",
}


class Fault(NamedTuple):
    path: KeyPath
    rule: str
    message: str
    meant: str | None = None
    """For a misspelt field, the right name."""

    def at(self, locate: Callable[..., Location]) -> Finding:
        on_key = self.rule == "unknown-field"
        return locate(*self.path).finding(self.rule, self.message, on_key=on_key)


def salvage(model: type[M], data: Any, context: str | None = None) -> tuple[M | None, list[Fault]]:
    """Validate `data`; on failure, respell or drop what is wrong and try again.

    The run will fail either way. Going on is how one typo does not hide the next.
    """
    faults: list[Fault] = []
    repaired: set[KeyPath] = set()
    for _ in range(_REPAIR_ROUNDS):
        try:
            return model.model_validate(data, context=context), faults
        except ValidationError as error:
            found = list(islice(_faults(model, error), limits.FAULTS + 1))
        if len(found) > limits.FAULTS:
            message = f"over the limit of {limits.FAULTS} faults; the others are not shown"
            return None, [*faults, *found[:-1], Fault((), "input-limit", message)]
        misspelt = {(*fault.path[:-1], fault.meant) for fault in found if fault.meant}
        found = [f for f in found if f.rule != "missing-field" or f.path not in misspelt]
        faults += [fault for fault in found if not _is_consequence(fault, repaired)]
        data = copied(data)
        if not (changes := {place for fault in found if (place := _repair(data, fault))}):
            break
        repaired |= changes
    return None, faults


def _is_consequence(fault: Fault, repaired: Container[KeyPath]) -> bool:
    """A fault in a value that was respelt or dropped is not the author's."""
    return any(fault.path[:length] in repaired for length in range(1, len(fault.path) + 1))


def _faults(model: type[Model], error: ValidationError) -> Iterator[Fault]:
    for detail in error.errors(include_url=False):
        path, kind = detail["loc"], detail["type"]
        if kind == "extra_forbidden":
            name, known = str(path[-1]), _fields_at(model, path[:-1])
            meant = nearest(name, known) or next((k for k in known if k.startswith(name)), None)
            message = f'unknown field "{name}"{suggest(meant or name, known)}'
            yield Fault(path, "unknown-field", message, meant)
        elif kind == "missing":
            yield Fault(path, "missing-field", f'"{path[-1]}" is required')
        else:
            reason = _EXPECTED.get(kind) or detail["msg"].removeprefix("Value error, ")
            reason = reason.replace("Input should be", "must be")
            subject = dotted(path[-2:] if path and isinstance(path[-1], int) else path[-1:])
            if kind == "too_short" and detail["input"]:
                continue  # it is only short of the items that have faults of their own
            yield Fault(path, "bad-value", f"{subject or 'the file'}: {reason}")


def _fields_at(model: type[Model], path: KeyPath) -> list[str]:
    """The fields of the innermost model on the way down `path`."""
    if not path:
        return model.spellings()
    annotation = model.model_fields[str(path[0])].annotation
    inner, depth = next(_models_in(annotation, 1))
    return _fields_at(inner, path[depth:])


def _models_in(annotation: Any, depth: int) -> Iterator[tuple[type[Model], int]]:
    origin = getattr(annotation, "__origin__", None)
    if origin is None and isinstance(annotation, type) and issubclass(annotation, Model):
        yield annotation, depth
    for argument in get_args(annotation):
        yield from _models_in(argument, depth + (origin in (dict, tuple, list)))


def _repair(data: Any, fault: Fault) -> KeyPath:
    """Respell or drop the innermost map entry on the fault's path, and say where it is or was."""
    parent: dict[str, Any] = {}
    key, path = "", fault.path[:0]
    steps = fault.path[:-1] if fault.rule == "missing-field" else fault.path
    for depth, step in enumerate(steps, 1):
        if isinstance(data, dict):
            spelling = (
                step if step in data else next((k for k in data if ALIASES.get(k) == step), None)
            )
            if spelling is None:
                return ()
            parent, key, path, data = data, str(spelling), steps[:depth], data[spelling]
        elif isinstance(data, list) and isinstance(step, int) and step < len(data):
            data = data[step]
    if not path:
        return ()
    value = parent.pop(key)
    if fault.meant is None or fault.meant in parent:
        return path
    parent[fault.meant] = value
    return (*path[:-1], fault.meant)
