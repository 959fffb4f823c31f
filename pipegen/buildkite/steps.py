"""The shape of a pipeline document. Every function here tolerates a malformed one."""

from __future__ import annotations

import itertools
import math
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from pipegen.data import KeyPath, listed
from pipegen.yaml.scalars import as_text

Kind = Literal["command", "wait", "block", "input", "trigger", "group"]

# In the order in which the agent looks for them.
KIND_OF_FIELD: dict[str, Kind] = {
    "command": "command",
    "commands": "command",
    "plugins": "command",
    "script": "command",
    "wait": "wait",
    "waiter": "wait",
    "block": "block",
    "manual": "block",
    "input": "input",
    "trigger": "trigger",
    "group": "group",
}
ALIASES = {"name": "label", "id": "key", "identifier": "key", "command": "commands"}
# Anchors add these to block, input and trigger steps. The schema rejects them there, but
# Buildkite is not known to.
SCHEDULING_FIELDS = frozenset(
    {"agents", "timeout_in_minutes", "retry", "priority", "skip", "soft_fail"}
    | {"concurrency", "concurrency_group", "concurrency_method"}
)

_MOST_CELLS_LISTED = 10_000  # far over Buildkite's limit, so a rough count will do from there

MATRIX_TOKEN = re.compile(r"\{\{\s*matrix(?:\.(\w+))?\s*\}\}")


class Edge(NamedTuple):
    key: str
    allow_failure: bool | str = False
    """A string if it is a variable that the upload expands."""
    if_selected: bool = False
    """The edge is dropped if its target does not run. Buildkite never sees this flag."""

    def as_field(self) -> Any:
        key, allow_failure, _ = self
        return {"step": key, "allow_failure": allow_failure} if allow_failure else key


class Step(NamedTuple):
    """A step or group in a document. Short and nested spellings are opened up into `fields`."""

    path: KeyPath
    kind: Kind | None
    fields: Mapping[str, Any]
    group: Step | None = None

    def spelling(self, field: str) -> str:
        """The name or alias that this step uses for `field`."""
        if field in self.fields:
            return field
        for alias, name in ALIASES.items():
            if name == field and alias in self.fields:
                return alias
        return field

    def get(self, field: str) -> Any:
        fields = self.fields
        return fields[field] if field in fields else fields.get(self.spelling(field))

    @property
    def key(self) -> str | None:
        key = self.get("key")
        return None if key is None else as_text(key)

    @property
    def title(self) -> str:
        """A name for messages."""
        named = self.fields.get(self.kind) if self.kind else None
        title = self.get("label") or (isinstance(named, str) and named) or self.key or self.kind
        return as_text(title or "step").partition("\n")[0]

    @property
    def commands(self) -> list[str]:
        return list(map(as_text, listed(self.get("commands"))))

    @property
    def script(self) -> str:
        return "\n".join(self.commands)

    @property
    def edges(self) -> list[Edge]:
        return edges(self.fields.get("depends_on"))


def edges(depends_on: Any) -> list[Edge]:
    return [
        Edge(as_text(edge.get("step")), flag(edge.get("allow_failure")))
        if isinstance(edge, dict)
        else Edge(as_text(edge))
        for edge in listed(depends_on)
    ]


def flag(value: Any) -> bool | str:
    """A field that is true or false, or a variable that only the upload can expand."""
    return value if isinstance(value, str) and "$" in value else value in (True, "true")


def kind_of(fields: Mapping[str, Any]) -> Kind | None:
    if isinstance(declared := fields.get("type"), str) and declared in KIND_OF_FIELD:
        return KIND_OF_FIELD[declared]
    for field, kind in KIND_OF_FIELD.items():
        if field in fields:
            return kind
    return None


def walk(document: Any) -> Iterator[Step]:
    """Every step in order, a group before its members."""
    if isinstance(document, dict):
        return _walk(document.get("steps"), ("steps",), None)
    return _walk(document, (), None)


def _walk(entries: Any, path: KeyPath, group: Step | None) -> Iterator[Step]:
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        step = _open(entry, (*path, index), group)
        yield step
        if step.kind == "group":
            yield from _walk(step.fields.get("steps"), (*step.path, "steps"), step)


def _open(entry: Any, path: KeyPath, group: Step | None) -> Step:
    if not isinstance(entry, dict):
        is_short = entry in ("wait", "waiter", "block", "manual", "input")
        return Step(path, KIND_OF_FIELD[entry] if is_short else None, {}, group)
    if len(entry) == 1:
        [(name, inner)] = entry.items()
        if isinstance(inner, dict) and name in KIND_OF_FIELD and name not in ("plugins", "group"):
            return Step((*path, name), KIND_OF_FIELD[name], inner, group)
    return Step(path, kind_of(entry), entry, group)


def skip_of(step: Step) -> str | bool:
    """Why the step or its group is skipped; True if no reason is given, False if it runs."""
    own = as_text(step.fields.get("skip"))
    if own in ("", "false"):
        return skip_of(step.group) if step.group else False
    return own == "true" or own


def fails_softly(step: Step) -> bool:
    """Whether some failure of the step may leave the build passing."""
    return step.fields.get("soft_fail") not in (None, False, "false", [])


def always_fails_softly(step: Step) -> bool:
    """Whether every failure is soft: `soft_fail` is true, or has the status "*"."""
    return any(
        rule.get("exit_status") == "*" if isinstance(rule, dict) else flag(rule) is True
        for rule in listed(step.fields.get("soft_fail"))
    )


def branch_patterns(step: Step) -> list[str]:
    return " ".join(map(as_text, listed(step.fields.get("branches")))).split()


def plugins(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each plugin's name and configuration, from the list or the map spelling."""
    for entry in listed(fields.get("plugins")):
        yield from entry.items() if isinstance(entry, dict) else [(as_text(entry), None)]


def matrix_dimensions(matrix: Any) -> dict[str, list[str]]:
    """The values of each dimension. The only dimension of a simple matrix has no name."""
    setup = matrix.get("setup") if isinstance(matrix, dict) else matrix
    named = setup if isinstance(setup, dict) else {"": setup}
    return {name: [as_text(value) for value in listed(values)] for name, values in named.items()}


def matrix_adjustments(matrix: Any) -> Iterator[tuple[dict[str, str], bool]]:
    """Each adjusted cell, and whether it is skipped."""
    for adjustment in listed(matrix.get("adjustments") if isinstance(matrix, dict) else None):
        if isinstance(adjustment, dict):
            cell = adjustment.get("with")
            named = cell if isinstance(cell, dict) else {"": next(iter(listed(cell)), None)}
            skipped = adjustment.get("skip") not in (None, False, "")
            yield {name: as_text(value) for name, value in named.items()}, skipped


def matrix_cells(matrix: Any) -> list[dict[str, str]]:
    """The combinations that run. For a matrix that is known to be within the limits."""
    dimensions = matrix_dimensions(matrix)
    combinations = itertools.product(*dimensions.values())
    cells = [dict(zip(dimensions, values, strict=True)) for values in combinations]
    for cell, skipped in matrix_adjustments(matrix):
        # An adjustment that names only some dimensions applies to every cell with those values.
        others = [other for other in cells if not cell.items() <= other.items()]
        if skipped:
            cells = others
        elif len(others) == len(cells):
            cells.append(cell)
    return cells


def matrix_token(dimension: str) -> str:
    return "{{matrix}}" if not dimension else f"{{{{matrix.{dimension}}}}}"


def with_cell(text: str, cell: Mapping[str, str]) -> str:
    """`text` as the job of one matrix cell has it."""
    return (
        MATRIX_TOKEN.sub(lambda token: cell.get(token[1] or "", token[0]), text) if cell else text
    )


def copies(fields: Mapping[str, Any]) -> int:
    """How many jobs a step becomes. A `parallelism` that only upload knows counts as one."""
    if not (matrix := fields.get("matrix")):
        parallelism = as_text(fields.get("parallelism"))
        return max(1, int(parallelism[:9])) if parallelism.isdecimal() else 1
    dimensions = matrix_dimensions(matrix)
    count = min(math.prod(map(len, dimensions.values())), sys.maxsize)  # or too long to print
    adjustments = sum(1 for _ in matrix_adjustments(matrix))
    return (
        len(matrix_cells(matrix))
        if (count + adjustments) * (adjustments + 1) <= _MOST_CELLS_LISTED
        else count
    )


def upload_size(document: Any) -> int:
    """What counts against the job limits: shards, matrix cells, and every other step and group."""
    return sum(copies(step.fields) for step in walk(document))
