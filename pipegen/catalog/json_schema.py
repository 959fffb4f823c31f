"""JSON Schemas of the catalogue's files, for editors."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from pipegen.catalog.jobs import JobFile
from pipegen.catalog.layered import Layered
from pipegen.catalog.model import Model, Trait, by_name
from pipegen.catalog.platforms import Platform
from pipegen.catalog.settings import Settings

FILE_MODELS: dict[str, type[Model]] = {"settings": Settings, "platform": Platform, "jobs": JobFile}

_EXPRESSION = {"type": "string", "pattern": r"\$\{\{"}
_NAME_TYPES = ["string", "number", "boolean"]  # an editor reads the variant `3.10` as a number
_NAMES = {"type": ["array", *_NAME_TYPES], "items": {"type": _NAME_TYPES}}


def json_schema(kind: str) -> dict[str, Any]:
    schema = FILE_MODELS[kind].model_json_schema(schema_generator=_Generator)
    _refer_to_repeats(schema["$defs"])
    if kind == "platform":
        del schema["required"]  # the settings may have all the hardware
    return {"$schema": _Generator.schema_dialect, **schema, "patternProperties": {"^x-": {}}}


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
        return {"anyOf": [result, _NAMES]} if schema["function"]["function"] is by_name else result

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
