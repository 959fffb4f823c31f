"""JSON Schemas of the catalogue's files, for editors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from pipegen.catalog.jobs import JobFile
from pipegen.catalog.layered import Layered
from pipegen.catalog.load import Catalog
from pipegen.catalog.model import Model, Trait, by_name
from pipegen.catalog.platforms import Platform
from pipegen.catalog.runners import BUNDLED_RUNNERS
from pipegen.catalog.settings import Settings
from pipegen.data import copied, listed

FILE_MODELS: dict[str, type[Model]] = {"settings": Settings, "platform": Platform, "jobs": JobFile}

_EXPRESSION = {"type": "string", "pattern": r"\$\{\{"}
_NAME_TYPES = ["string", "number", "boolean"]  # an editor reads the variant `3.10` as a number
_NAMES = {"type": ["array", *_NAME_TYPES], "items": {"type": _NAME_TYPES}}


def _only(*names: str) -> dict[str, Any]:
    """A map that may have only these keys. Buildkite's schema judges their values."""
    return {"properties": {name: {} for name in names}, "additionalProperties": False}


_AUTOMATIC = _only("exit_status", "limit", "signal", "signal_reason")
_RETRY = {
    "properties": {
        "automatic": {**_AUTOMATIC, "items": _AUTOMATIC},
        "manual": _only("allowed", "permit_on_passed", "reason"),
    },
    "additionalProperties": False,
}


def json_schema(
    kind: str, catalog: Catalog | None = None, runners: Sequence[str] = BUNDLED_RUNNERS
) -> dict[str, Any]:
    """A project's names are offered but not required, so a new name is no error in the editor."""
    schema = FILE_MODELS[kind].model_json_schema(schema_generator=_Generator)
    names = {"runner": list(runners)} | (_names_in(catalog) if catalog else {})
    for model in (schema, *schema["$defs"].values()):
        for field, shape in model.get("properties", {}).items():
            if names.get(field):
                _offer(shape, names[field])
            elif field == "retry":
                shape["anyOf"] = [_RETRY]
    _refer_to_repeats(schema["$defs"])
    if kind == "platform":
        del schema["required"]  # the settings may have all the hardware
    return {"$schema": _Generator.schema_dialect, **schema, "patternProperties": {"^x-": {}}}


def _names_in(catalog: Catalog) -> dict[str, list[str]]:
    """By field, the names that it can hold."""
    machines = (name for platform in catalog.platforms for name in catalog.hardware(platform))
    hardware = list(dict.fromkeys(machines))
    return {
        "hardware": hardware,
        "movable_to": hardware,
        "levels": catalog.levels,
        "platforms": list(catalog.platforms),
    }


def _offer(shape: dict[str, Any], names: list[str]) -> None:
    """Offer the names wherever the field takes a text, a list of texts, or a map by name."""
    for choice in shape.get("anyOf", ()):
        _offer(choice, names)
    types = listed(shape.get("type"))
    if "object" in types and isinstance(value := shape.get("additionalProperties"), dict):
        shape["properties"] = dict.fromkeys(names, value)
    if "string" in types and "pattern" not in shape:
        rest: dict[str, Any] = {"type": [each for each in types if each != "boolean"]}
        if "items" in shape:
            rest["items"] = {"anyOf": [{"enum": names}, {"type": ["string", "number"]}]}
        del shape["type"]
        shape.pop("items", None)
        shape["anyOf"] = [{"enum": names}, rest]


def _refer_to_repeats(models: dict[str, Any]) -> None:
    """Write each repeated field once. Projects commit these files, so size matters."""
    first: dict[str, str] = {}
    for model, definition in models.items():
        properties = definition.get("properties", {})
        for name, shape in properties.items():
            here = f"#/$defs/{model}/properties/{name}"
            if (earlier := first.setdefault(repr(shape), here)) != here:
                properties[name] = {"description": shape["description"], "$ref": earlier}


class _Generator(GenerateJsonSchema):
    """Adds what the models accept by way of their validators."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def function_wrap_schema(self, schema: Any) -> JsonSchemaValue:
        result = super().function_wrap_schema(schema)
        return (
            {"anyOf": [result, copied(_NAMES)]}
            if schema["function"]["function"] is by_name
            else result
        )

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        result, model = super().model_schema(schema), schema["cls"]
        properties = result["properties"]
        properties.pop("deferred", None)
        if issubclass(model, Layered):
            for name in properties.keys() - model.fields_with(Trait.STRUCTURAL):
                description = properties[name].pop("description")
                either = [properties[name], _EXPRESSION]
                properties[name] = {"description": description, "anyOf": either}
            for alias, name in model.aliases.items():
                if name in properties:
                    properties[alias] = properties[name]
        return result if result.get("required") else {**result, "type": ["object", "null"]}
