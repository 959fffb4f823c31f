"""Which file and line gave each value of a job."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from pipegen.catalog.expressions import OPENER, ExpressionError
from pipegen.catalog.files import TIMINGS_FILE
from pipegen.catalog.load import Catalog
from pipegen.data import KeyPath, dotted, strings_with, without
from pipegen.plan.expand import scopes_of
from pipegen.plan.layers import Layers
from pipegen.plan.model import Group, Plan, PlannedJob
from pipegen.yaml.location import Location

_VARIABLE = re.compile(r"""\bvars(?:\.(\w+)|\[["'](.+?)["']\])""")


class Origin(NamedTuple):
    field: str
    value: Any
    layer: str
    location: Location | None = None
    """None for a value that pipegen derives."""
    inherits: tuple[Origin, ...] = ()
    """The values of lower layers that `${{ inherited }}` includes, as they are written."""


def origins(catalog: Catalog, plan: Plan, job: PlannedJob) -> Iterator[Origin]:
    """The job's own fields, then the variables in them, its group's fields and the pipeline's."""
    given = job.spec.given()
    if "key" not in given:
        yield Origin("key", job.key, "derived from the name")
    if not job.spec.hardware:
        given = without(given, "hardware")  # only a command step uses the default hardware
    elif not job.layers.winning_layer("gpus"):
        yield Origin("gpus", job.gpus, "the hardware's smallest count")
    if job.spec.shard and job.spec.parallelism:
        yield Origin("parallelism", job.spec.parallelism, f"shard and {TIMINGS_FILE}")
        given = without(given, "parallelism")
    if job.spec.quarantine:
        yield Origin("soft_fail", True, "quarantine", job.layers.locate("quarantine"))
        given = without(given, "soft_fail")
    yield from _traced(without(given, "vars"), job.layers)
    yield from _variables(catalog, job)
    for group in plan.entries:
        if isinstance(group, Group) and group.name == job.spec.group and group.level == job.level:
            yield from _traced(group.spec.given(), group.layers, "group.")
    yield from _traced(dict(plan.fields), plan.layers, "pipeline.")


def _traced(values: dict[str, Any], layers: Layers, prefix: str = "") -> Iterator[Origin]:
    for path, value in _leaves(values, ()):
        field = prefix + dotted(path)
        if path == ("depends_on",):
            value = [edge.edge.as_field() for edge in value or ()]
        written = [
            Origin(field, layer.value_at(path), layer.title, layer.locate(*path))
            for layer in layers.contributing(*path)
        ]
        if written:
            yield written[0]._replace(value=value, inherits=tuple(written[1:]))


def _leaves(values: dict[str, Any], path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    """Maps merge, so each of their entries can come from another layer."""
    for name, value in values.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*path, name))
        else:
            yield (*path, name), value


def _variables(catalog: Catalog, job: PlannedJob) -> Iterator[Origin]:
    """The variables that the job uses, directly or through other variables."""
    written: dict[str, tuple[Any, str, Location]] = {}
    for scope in scopes_of(catalog, job.platform, job.level):
        for name, value in scope.model.vars.items():
            written[name] = (value, "vars", scope.location.at("vars", name))
    for layer in job.layers.items:
        for name, value in (layer.values.get("vars") or {}).items():
            written[name] = (value, layer.title, layer.locate("vars", name))
    pending: list[Any] = [without(layer.values, "vars") for layer in job.layers.items]
    for value in pending:
        for name in _mentioned(value):
            if name in written:
                own, title, location = written.pop(name)
                pending.append(own)
                try:
                    yield Origin(f"vars.{name}", job.scope.variable(name), title, location)
                except ExpressionError:
                    continue  # only an overridden value mentions it


def _mentioned(value: Any) -> list[str]:
    texts = (text for _, text in strings_with(OPENER, value))
    return [match[1] or match[2] for text in texts for match in _VARIABLE.finditer(text)]
