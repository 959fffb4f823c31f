"""From data to a model, with pydantic's errors as findings and as much as possible kept."""

from __future__ import annotations

from collections.abc import Container, Iterator
from itertools import islice
from typing import Any, TypeVar

from pydantic import ValidationError

from pipegen import limits
from pipegen.buildkite.steps import ALIASES
from pipegen.catalog.model import Model, models_in
from pipegen.data import KeyPath, copied, dotted
from pipegen.findings import Problem, suggest

M = TypeVar("M", bound=Model)

_REPAIR_ROUNDS = 8
_EXPECTED = {
    "dict_type": "expected a map",
    "model_type": "expected a map of fields",
    "string_pattern_mismatch": "cannot be empty",
    "too_short": "cannot be empty",
}


def validate_leniently(
    model: type[M], data: Any, context: str | None = None
) -> tuple[M | None, list[Problem]]:
    """Validate `data`. On failure, rename or drop the wrong fields and try again.

    The run fails either way. Going on lets one run report every mistake, not only the first.
    """
    problems: list[Problem] = []
    repaired: set[KeyPath] = set()
    for _ in range(_REPAIR_ROUNDS):
        try:
            return model.model_validate(data, context=context), problems
        except ValidationError as error:
            found = list(islice(_problems(model, error), limits.FAULTS + 1))
        if len(found) > limits.FAULTS:
            message = f"over the limit of {limits.FAULTS} faults; the others are not shown"
            first = [problem for problem, _ in found[:-1]]
            return None, [*problems, *first, Problem((), "input-limit", message)]
        misspelt = {(*problem.path[:-1], name) for problem, name in found if name}
        found = [(p, n) for p, n in found if p.rule != "missing-field" or p.path not in misspelt]
        problems += [problem for problem, _ in found if not _is_inside(problem.path, repaired)]
        data = copied(data)
        if not (changes := {place for each in found if (place := _repair(data, *each))}):
            break
        repaired |= changes
    return None, problems


def _is_inside(path: KeyPath, repaired: Container[KeyPath]) -> bool:
    """A problem in a value that was renamed or dropped comes from the repair, not the author."""
    return any(path[:length] in repaired for length in range(1, len(path) + 1))


def _problems(model: type[Model], error: ValidationError) -> Iterator[tuple[Problem, str | None]]:
    """Each problem, with the right name if it is a misspelt field."""
    for detail in error.errors(include_url=False):
        path, kind = detail["loc"], detail["type"]
        if kind == "extra_forbidden":
            yield _unknown_field(_model_at(model, path[:-1]), path, detail["input"])
        elif kind == "missing":
            yield Problem(path, "missing-field", f'"{path[-1]}" is required'), None
        elif kind != "too_short" or not detail["input"]:  # its items are reported instead
            reason = _EXPECTED.get(kind) or detail["msg"].removeprefix("Value error, ")
            reason = reason.replace("Input should be", "must be")
            if kind in ("dict_type", "model_type") and isinstance(detail["input"], list):
                from pipegen.catalog.hints import for_list

                reason += for_list(path)
            subject = dotted(path[-2:] if path and isinstance(path[-1], int) else path[-1:])
            yield Problem(path, "bad-value", f"{subject or 'the file'}: {reason}"), None


def _unknown_field(owner: type[Model], path: KeyPath, value: Any) -> tuple[Problem, str | None]:
    from pipegen.catalog.hints import for_unknown_field, meant_field

    name, known = str(path[-1]), owner.spellings()
    meant = meant_field(name, owner)
    if not meant and (place := for_unknown_field(name, value, owner)):
        return Problem(path, "unknown-field", f'unknown field "{name}"; {place}'), None
    message = f'unknown field "{name}"{suggest(meant or name, known)}'
    return Problem(path, "unknown-field", message), meant


def _model_at(model: type[Model], path: KeyPath) -> type[Model]:
    """The innermost model on the way down `path`."""
    if not path:
        return model
    model.model_rebuild()  # resolves a reference to a later model
    annotation = model.model_fields[str(path[0])].annotation
    inner, depth = next(models_in(annotation))
    return _model_at(inner, path[depth:])


def _repair(data: Any, problem: Problem, right_name: str | None) -> KeyPath:
    """Rename or drop the innermost map entry on the problem's path. Returns that entry's path."""
    parent: dict[str, Any] = {}
    key, path = "", problem.path[:0]
    steps = problem.path[:-1] if problem.rule == "missing-field" else problem.path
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
    if right_name is None or right_name in parent:
        return path
    parent[right_name] = value
    return (*path[:-1], right_name)
