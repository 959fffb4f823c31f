"""Turn jsonschema's errors into messages that name the field to correct."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import Any

from jsonschema import Draft7Validator, SchemaError, ValidationError

from pipegen.buildkite.interpolation import has_variables
from pipegen.data import dotted, listed, strings_with
from pipegen.findings import Problem, suggest

_TYPE_NAMES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "object": "a map",
    "string": "text",
}


def explain(schema: dict[str, Any], value: Any) -> Iterator[Problem]:
    for error in Draft7Validator(schema).iter_errors(value):
        yield from _problems(error)


def schema_fault(document: Any, definitions: Iterable[str]) -> str | None:
    """Why `document` cannot serve as the pipeline schema, if it cannot."""
    try:
        Draft7Validator.check_schema(document)
    except SchemaError as error:
        return error.message
    present = document.get("definitions", {}) if isinstance(document, dict) else {}
    if missing := [name for name in definitions if not isinstance(present.get(name), dict)]:
        return f"it does not define {', '.join(missing)}"
    for path, _ in strings_with("$ref", document):
        target = document
        for key in path:
            target = target[key]
        if path[-1] == "$ref" and not _resolves(str(target), document):
            return f"{target} is not in the file"
    return None


def _resolves(reference: str, document: Any) -> bool:
    node = {"#": document}
    for key in reference.split("/"):
        if not isinstance(node, dict) or key not in node:
            return False
        node = node[key]
    return reference.startswith("#/definitions/")


def _problems(error: ValidationError) -> Iterator[Problem]:
    path = tuple(error.absolute_path)
    if isinstance(error.instance, str) and has_variables(error.instance):
        return  # only the upload knows the value
    branch = _closest_branch(error)
    # If the value only fails an enum, list every form that the field takes.
    if any(inner.relative_path or inner.validator != "enum" for inner in branch):
        for inner in branch:
            yield from _problems(inner)
    elif unknown := _unknown_fields(error):
        for name in filterfalse(has_variables, unknown):
            message = f'unknown field "{name}"{suggest(name, _known_fields(error))}'
            yield Problem((*path, name), "unknown-field", message)
    else:
        yield Problem(path, "schema", f"{dotted(path) or 'step'}: {_reason(error)}")


def _closest_branch(error: ValidationError) -> list[ValidationError]:
    """The errors of the likeliest alternative: it has the right type and the fewest errors."""
    branches: dict[Any, list[ValidationError]] = {}
    for inner in error.context or ():
        branches.setdefault(inner.relative_schema_path[0], []).append(inner)
    fitting = [branch for branch in branches.values() if not any(map(_is_wrong_type, branch))]
    return min(fitting, key=_distance, default=[])


def _distance(branch: list[ValidationError]) -> tuple[int, int]:
    return sum(len(_unknown_fields(error)) for error in branch if not error.path), len(branch)


def _unknown_fields(error: ValidationError) -> list[str]:
    if error.validator != "additionalProperties" or not isinstance(error.instance, dict):
        return []
    return [name for name in error.instance if name not in _known_fields(error)]


def _known_fields(error: ValidationError) -> Iterable[str]:
    return error.schema.get("properties", ()) if isinstance(error.schema, dict) else ()


def _is_wrong_type(error: ValidationError) -> bool:
    if error.relative_path:
        return False
    if error.context:
        return not _closest_branch(error)
    if error.validator == "enum":
        return type(error.instance) not in map(type, listed(error.validator_value))
    return error.validator == "type"


def _reason(error: ValidationError) -> str:
    if not (expected := list(dict.fromkeys(_expected(error)))):
        return error.message[:200]
    found = json.dumps(error.instance, ensure_ascii=False)
    hint = '; quote text that holds ": "' if found[0] == "{" and "text" in expected else ""
    if "\N{NO-BREAK SPACE}" in found:
        hint = "; it holds a no-break space, which YAML does not take for a space"
    return f"expected {' or '.join(expected)}, not {found[:60]}{hint}"


def _expected(error: ValidationError) -> Iterator[str]:
    if error.validator == "type":
        yield from (_TYPE_NAMES[name] for name in listed(error.validator_value))
    elif error.validator == "enum":
        yield from (json.dumps(choice).strip('"') for choice in listed(error.validator_value))
    for inner in error.context or ():
        yield from _expected(inner)
