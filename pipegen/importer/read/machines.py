"""Find a machine's GPU count and name in `agents`, `plugins` and `image`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipegen.buildkite.interpolation import preview
from pipegen.data import KeyPath
from pipegen.dialects.model import NamedMachine
from pipegen.importer.model import ImportedMachine
from pipegen.importer.names import slug
from pipegen.importer.read.values import without_expressions
from pipegen.yaml.scalars import as_text

MACHINE_FIELDS = ("agents", "image", "plugins")
CHIP_MODEL = r"[abhv]\d{2,3}g?|l40?s?|t4|mi\d{3}x?|v\d[epx]"

_CHIP = rf"(?:[gnxt]pus?|ascend\w*|{CHIP_MODEL})"
_COUNT_KEY = re.compile(r"(?:^|[/_-])(?:[gnxt]pus?|gpu[_-]count|ascend\w*|i915|gaudi)$", re.I)
_COUNT_IN_TAG = re.compile(rf"(?:^|[_-]){_CHIP}[_-]x?([1-9]\d?)(?=$|[_-])", re.I)
_GPU_WORD = re.compile(rf"(?<![a-z0-9])(?:{_CHIP}|cuda|rocm)(?![a-z0-9])|gpu", re.I)
_NUMBER = re.compile(r"(?<![0-9])([1-9][0-9]{0,8})(?![0-9])")
_FILLER = frozenset({"queue", "pool", "agents", "true"})


def describe_machine(fields: Mapping[str, Any]) -> ImportedMachine:
    agents = fields.get("agents")
    tags: dict[str, Any] = agents if isinstance(agents, dict) else {}
    counts = [count for path, value in leaves(fields) if (count := _count_at(path, value))]
    # A resource limit is more reliable than a number in the name of a queue.
    by_key = [count for count, is_named in counts if is_named]
    mentioned = _GPU_WORD.search(" ".join(f"{tag} {value}" for tag, value in tags.items()))
    gpus = next(iter(by_key or [count for count, _ in counts]), int(bool(mentioned)))
    about = tags.get("queue") or " ".join(f"{tag} {value}" for tag, value in tags.items())
    dropped = _FILLER | ({str(gpus)} if counts else set())
    words = [word for word in slug(preview(str(about))).split("-") if word not in dropped]
    return ImportedMachine(fields, gpus, "-".join(words) or "default")


def named_machine(named: NamedMachine) -> ImportedMachine:
    gpus = describe_machine(named.fields).gpus if named.gpus is None else named.gpus
    rest = (named.catalogue_fields, named.comment, named.is_placeholder)
    return ImportedMachine(named.fields, gpus, named.name, *rest)


def leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if not value or not isinstance(value, (Mapping, list)):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
        yield from leaves(item, (*path, key))


def shape(machine: ImportedMachine) -> frozenset[tuple[KeyPath, str]]:
    """Equal for machines that differ at most in their numbers."""
    return frozenset(
        (path, _NUMBER.sub("#", repr(value))) for path, value in leaves(machine.fields)
    )


def fields_by_gpu_count(family: Sequence[ImportedMachine]) -> dict[str, Any] | None:
    """One set of fields, with `${{ gpus }}` in it, for machines of one shape. None if none fits."""
    counts = [machine.gpus for machine in family]
    if len(family) > 1 and (0 in counts or len(set(counts)) < len(counts)):
        return None

    def unify(values: list[Any], path: KeyPath) -> Any:
        first = values[0]
        if isinstance(first, Mapping):
            return {
                without_expressions(key): unify([value[key] for value in values], (*path, key))
                for key in first
            }
        if isinstance(first, list):
            return [unify([v[at] for v in values], (*path, at)) for at in range(len(first))]
        # With one sample, only the GPU count becomes a variable.
        is_count = len(values) == 1 and (_count_at(path, first) or (None,))[0] == counts[0]
        if not is_count and values.count(first) == len(values):
            return without_expressions(first)
        return _formula(values, counts)

    try:
        fields: dict[str, Any] = unify([machine.fields for machine in family], ())
    except _NoFormulaError:
        return None
    return fields


class _NoFormulaError(Exception):
    """Numbers that are neither constant nor a multiple of the GPU count."""


def _formula(values: list[Any], counts: list[int]) -> Any:
    if type(values[0]) not in (int, str):
        raise _NoFormulaError
    columns = list(zip(*(_NUMBER.split(as_text(value)) for value in values), strict=True))
    pieces = [without_expressions(column[0]) for column in columns]
    if len(values) == 1:
        varying = [at for at in range(1, len(pieces), 2) if pieces[at] == str(counts[0])][-1:]
    else:
        varying = [at for at, column in enumerate(columns) if len(set(column)) > 1]
    for at in varying:
        factor = int(columns[at][0]) // counts[0]
        if [str(factor * count) for count in counts] != list(columns[at]):
            raise _NoFormulaError
        code = "gpus" if factor == 1 else f"{factor} * gpus"
        # Without the filter, a text that is only an expression would become a number.
        if isinstance(values[0], str) and values[0].isdecimal():
            code = "gpus | string" if factor == 1 else f"({code}) | string"
        pieces[at] = f"${{{{ {code} }}}}"
    return "".join(pieces)


def _count_at(path: KeyPath, value: Any) -> tuple[int, bool] | None:
    """The GPU count in a value, and whether its key names it, as `nvidia.com/gpu` does."""
    text = as_text(value)
    if path and _COUNT_KEY.search(str(path[-1])) and re.fullmatch(r"[1-9][0-9]{0,2}", text):
        return int(text), True
    found = _COUNT_IN_TAG.search(text) if path[:1] == ("agents",) else None
    return (int(found[1]), False) if found else None
