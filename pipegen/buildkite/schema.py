"""Buildkite's official schema, applied step by step.

A step is an `anyOf` of 14 shapes, so validating a whole document is slow and blames the wrong
field. Each step is checked against its own definition instead. A fast compiled validator passes
the valid steps. jsonschema checks the rest again and describes the errors.
"""

from __future__ import annotations

import importlib.util
import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema_rs

from pipegen.buildkite.steps import Step
from pipegen.data import KeyPath
from pipegen.findings import Problem, refusal
from pipegen.text.source import decode, read_bytes

_STEP_DEFINITIONS = [
    f"{kind}Step" for kind in ("command", "wait", "block", "input", "trigger", "group")
]
_PIPELINE = "pipeline"
_ANY: dict[str, Any] = {}

# Properties that the docs or the agent allow but the schema lacks, and where each belongs.
_ALLOWED_BEYOND_SCHEMA: list[tuple[tuple[str, ...], str, Any]] = [
    (("commandStep",), "timeout", {"type": "integer", "minimum": 1}),
    (("commandStep",), "artifacts", {"type": ["string", "array"]}),
    (("commandStep",), "agent_query_rules", {"type": ["string", "array"]}),
    (("triggerStep",), "parallelism", {"type": "integer"}),
    (("waitStep",), "waiter", {"type": ["string", "null"]}),
    (("blockStep",), "block", {"type": ["string", "null"]}),
    (("blockStep",), "manual", {"type": ["string", "null"]}),
    (("inputStep",), "input", {"type": ["string", "null"]}),
    (("blockStep",), "submit", {"type": "string"}),
    (("inputStep",), "submit", {"type": "string"}),
    ((_PIPELINE,), "cache", {"$ref": "#/definitions/cache"}),
    (("checkout",), "commit_verification", {"enum": ["strict", "warn", "off", ""]}),
    (("matrixAdjustments",), "with", _ANY),
    (("textField",), "key", {"type": "string", "pattern": "^[a-zA-Z0-9_/-]+$"}),
    (("selectField",), "key", {"type": "string", "pattern": "^[a-zA-Z0-9_/-]+$"}),
    (
        ("notifyGithubCommitStatus", "properties", "github_commit_status"),
        "blocked_builds_as_pending",
        {"type": "boolean"},
    ),
]


class Schema:
    def __init__(self, document: dict[str, Any]) -> None:
        self._definitions = _corrected(document)
        self._compiled: dict[str, Any] = {}

    def step_problems(self, step: Step) -> Iterator[Problem]:
        return self._problems(f"{step.kind}Step", step.fields, step.path)

    def pipeline_problems(self, document: Mapping[str, Any]) -> Iterator[Problem]:
        return self._problems(_PIPELINE, document, ())

    def passes_quickly(self, definition: str, value: Any) -> bool:
        try:
            if definition not in self._compiled:
                root = self.rooted_at(definition)
                self._compiled[definition] = jsonschema_rs.Draft7Validator(
                    root, validate_formats=False
                )
            return bool(self._compiled[definition].is_valid(value))
        except ValueError:  # it cannot read this value or pattern, so jsonschema decides
            return False

    def rooted_at(self, definition: str) -> dict[str, Any]:
        return {"$ref": f"#/definitions/{definition}", "definitions": self._definitions}

    def _problems(self, definition: str, value: Any, path: KeyPath) -> Iterator[Problem]:
        if not self.passes_quickly(definition, value):
            from pipegen.buildkite.schema_errors import explain  # jsonschema takes 0.1 s to import

            for problem in explain(self.rooted_at(definition), value):
                yield problem._replace(path=path + problem.path)


@cache
def official_schema() -> Schema:
    # Importing the package that ships the file would take longer than a whole render.
    spec = importlib.util.find_spec("buildkite_sdk")
    if spec is None or spec.origin is None:
        raise refusal("schema", "buildkite-sdk, which holds the pipeline schema, is not installed")
    return Schema(json.loads(read_bytes(Path(spec.origin).with_name("schema.json"))))


def read_schema(path: Path) -> Schema:
    """Another release of the official schema."""
    from pipegen.buildkite.schema_errors import schema_fault

    try:
        document = json.loads(decode(str(path), read_bytes(path)).text)
    except (ValueError, RecursionError) as error:
        raise refusal("schema", f"{path} is not JSON: {error}") from None
    if fault := schema_fault(document, _STEP_DEFINITIONS):
        raise refusal("schema", f"{path} is not a Buildkite pipeline schema: {fault}")
    return Schema(document)


def _corrected(document: dict[str, Any]) -> dict[str, Any]:
    definitions: dict[str, Any] = document["definitions"]
    definitions[_PIPELINE] = {"properties": document.get("properties", {})}

    def properties(*path: str) -> dict[str, Any]:
        node = definitions
        for key in (*path, "properties"):
            node = node.get(key, {})
        return node

    for path, name, shape in _ALLOWED_BEYOND_SCHEMA:
        # An older schema may lack the definition that the shape refers to.
        is_defined = shape.get("$ref", _PIPELINE).rpartition("/")[2] in definitions
        properties(*path)[name] = shape if is_defined else _ANY
    properties("blockStep")["type"] = {"enum": ["block", "manual"]}
    retry = properties("automaticRetry")
    for name in retry.keys() & {"signal", "signal_reason"}:
        retry[name] = {"anyOf": [retry[name], {"type": "array", "items": retry[name]}]}

    # Members are validated one by one, and keys after interpolation.
    properties(_PIPELINE)["steps"] = properties("groupStep")["steps"] = {"type": ["array", "null"]}
    definitions["key"] = {"type": "string"}
    return definitions
