"""A test's marks and cases, from the values that its decorators left."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from pipegen.inventory.collection import limits
from pipegen.inventory.collection.gpus import vendor_in
from pipegen.inventory.collection.python.calls import call
from pipegen.inventory.collection.python.containers import is_exact, items
from pipegen.inventory.collection.python.marks import (
    SKIP_WITHOUT_MARK,
    marks_of_unknown,
    possible_marks,
)
from pipegen.inventory.collection.python.mentions import marks_in
from pipegen.inventory.collection.python.state import EvaluatorState
from pipegen.inventory.collection.python.values import (
    CONTAINERS,
    MISSING,
    SCALARS,
    Definition,
    FewerGpus,
    MarkValue,
    Maybe,
    Native,
    OneOf,
    Param,
    Unknown,
    Value,
    bare,
    options,
    size_of,
    truth,
)
from pipegen.inventory.model import UNKNOWN_TEXT, Case, Mark

Axis = list[Case]
"""The cases of one `parametrize`. A test has each combination of its axes' cases."""

_SKIPS_IF = ("skipif", SKIP_WITHOUT_MARK)
_GPU_ARGUMENT = re.compile(r"(?:num_|n_|min_)?(?:cards|gpus|devices)")
_LONGEST_ID = 100  # pytest may shorten a longer one
_NO_MARKS: frozenset[Mark] = frozenset()


def mark_values(value: Value, is_certain: bool = True) -> Iterator[tuple[MarkValue, bool]]:
    """The marks in a `pytestmark` or a `marks=`, each with whether it is certain."""
    waiting = [(value, is_certain)]
    for _ in range(limits.VISITED_PARTS):
        if not waiting:
            return
        value, is_certain = waiting.pop()
        if isinstance(value, MarkValue):
            yield value, is_certain
        elif isinstance(value, (list, tuple)):
            waiting += [(bare(v), is_certain and type(v) is not Maybe) for v in reversed(value)]
        elif isinstance(value, OneOf):
            lists = [
                [] if o is MISSING else o if isinstance(o, list) else [o] for o in value.options
            ]
            waiting.append((items(OneOf(lists)), is_certain))
        elif value is not MISSING:
            names = marks_of_unknown(value) if isinstance(value, Unknown) else marks_in(value)
            waiting.append((possible_marks(names), False))
        if len(waiting) > limits.VISITED_PARTS:
            break
    yield MarkValue("*"), False


@lru_cache(maxsize=256)
def to_mark(value: MarkValue, is_certain: bool) -> Mark:
    name, kwargs = value.name, value.kwargs
    is_certain = is_certain and "*" not in name
    if name in _SKIPS_IF:
        gpus = max((c.than for c in _conditions(value) if isinstance(c, FewerGpus)), default=0)
        return Mark(name if name == "skipif" else "", is_certain, None, _is_met(value), gpus)
    if name in ("skip", "parametrize"):
        return Mark(name, is_certain, skips=name == "skip")
    is_known = "**" not in kwargs and all(type(each) in SCALARS for each in kwargs.values())
    counts = (n for key, n in kwargs.items() if type(n) is int and _GPU_ARGUMENT.fullmatch(key))
    gpus = value.gpus or max(counts, default=0)
    return Mark(
        "" if name.startswith("<") else name,
        is_certain,
        tuple(kwargs.items()) if is_known else None,
        skips=_never_runs(value),
        gpus=gpus,
        platform=(value.platform or vendor_in(name)) if gpus else "",
    )


def _never_runs(mark: MarkValue) -> bool:
    """pytest does not run a test with `xfail(run=False)`, so it counts as skipped."""
    is_not_run = mark.name == "xfail" and truth(mark.kwargs.get("run", True)) is False
    return is_not_run and (not _conditions(mark) or _is_met(mark))


def _conditions(mark: MarkValue) -> Sequence[Value]:
    return [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args


def _is_met(mark: MarkValue) -> bool:
    """A condition that is text is not certain: pytest evaluates it as code."""
    return any(truth(each) and not isinstance(each, str) for each in _conditions(mark))


def marks_of(value: Value) -> frozenset[Mark]:
    return frozenset(itertools.starmap(to_mark, mark_values(value)))


def arguments_of(mark: MarkValue) -> dict[str, Value]:
    """The arguments of a `parametrize`, by name."""
    names = ("argnames", "argvalues", "indirect", "ids")
    given = dict(zip(names, mark.args, strict=False)) if is_exact(mark.args) else {}
    return {**given, **mark.kwargs}


def parameter_names(argnames: Value) -> list[str] | None:
    if isinstance(argnames, str):
        return [name.strip() for name in argnames.split(",") if name.strip()]
    is_known = isinstance(argnames, (list, tuple)) and all(isinstance(n, str) for n in argnames)
    return list(argnames) if is_known else None


def unknown_axis(values: Value) -> Axis:
    """Cases with any of the marks in `values`. If there are none, pytest makes a skipped one."""
    return [
        Case(UNKNOWN_TEXT, marks_of(possible_marks(marks_in(values) | {"skip"})), is_certain=False)
    ]


def axis_of(state: EvaluatorState, given: Mapping[str, Value]) -> Axis:
    """The cases of a `parametrize` with these arguments."""
    argnames, values = given.get("argnames"), given.get("argvalues", Unknown())
    if isinstance(values, Unknown):
        return unknown_axis(possible_marks(marks_of_unknown(values)))
    rows, names = items(values), parameter_names(argnames)
    if not rows:
        return [Case(UNKNOWN_TEXT, frozenset([Mark("skip", skips=True)]))]
    is_single = isinstance(argnames, str) and "," not in argnames
    ids = given.get("ids", given.get("**"))
    is_ordered = is_exact(rows) and not isinstance(values, (set, OneOf))
    axis = []
    for index, item in enumerate(rows):
        state.fuel -= size_of(item) // 8
        if state.fuel < -limits.STATEMENT_FUEL:
            return unknown_axis(values)
        choices = options(bare(item))
        for row in choices:
            place = index if is_ordered else None
            label = _case_id(state, row, names, is_single, ids, place)
            is_param = isinstance(row, (Param, Unknown))
            marks = (
                marks_of(row.marks if type(row) is Param else Unknown(own_marks=row.marks))
                if is_param
                else _NO_MARKS
            )
            axis.append(Case(label, marks, type(item) is not Maybe and len(choices) == 1))
    if not any(case.is_certain for case in axis):
        axis += unknown_axis(())
    counts = Counter(case.id for case in axis)
    # pytest appends a number to ids that occur twice.
    return [c._replace(id=f"{c.id}{UNKNOWN_TEXT}") if counts[c.id] > 1 else c for c in axis]


def _case_id(
    state: EvaluatorState,
    row: Value,
    names: list[str] | None,
    is_single: bool,
    ids: Value,
    index: int | None,
) -> str:
    if isinstance(row, Param) and row.id is not None:
        return _value_id(row.id) or UNKNOWN_TEXT
    if isinstance(ids, (list, tuple)) and index is not None and index < len(ids) and is_exact(ids):
        if ids[index] is not None:
            return _value_id(ids[index]) or UNKNOWN_TEXT
        ids = None
    values = row.values if isinstance(row, Param) else (row,) if is_single else row
    is_known = names and isinstance(values, (list, tuple)) and len(values) == len(names)
    if not (names and is_known and is_exact(values)):
        return UNKNOWN_TEXT
    if ids is not None and (state.fuel <= 0 or not isinstance(ids, (Definition, Native, Unknown))):
        return UNKNOWN_TEXT
    labels = []
    for name, value in zip(names, values, strict=True):
        given = None if ids is None else call(state, ids, [value], {})
        label = None if given is None else _value_id(given)
        label = _value_id(value) if label is None else label
        labels.append(
            f"{name}{UNKNOWN_TEXT if index is None else index}" if label is None else label
        )
    return "-".join(labels)


def _value_id(value: Value) -> str | None:
    """None where pytest uses the parameter's name and the case's number."""
    if isinstance(value, str):
        is_plain_text = value.isascii() and value.isprintable() and "\\" not in value
        return value if is_plain_text and len(value) <= _LONGEST_ID else UNKNOWN_TEXT
    if type(value) in SCALARS and not isinstance(value, bytes):
        return str(value)
    if isinstance(value, Definition) and not isinstance(value.node, ast.Lambda):
        return str(value.node.name)
    return None if isinstance(value, CONTAINERS) else UNKNOWN_TEXT


def combined(marks: frozenset[Mark], axes: Sequence[Axis]) -> tuple[Case, ...]:
    if not axes:
        return (Case(None, marks),)
    for reduce in (_one_for_each_set_of_marks, _one_for_all):
        if math.prod(map(len, axes)) > limits.CASES:
            axes = list(map(reduce, axes))
    return tuple(
        Case(
            "-".join([case.id or "" for case in cases]),
            marks.union(*own) if (own := [case.marks for case in cases if case.marks]) else marks,
            all(case.is_certain for case in cases),
        )
        for cases in itertools.product(*axes)
    )


def _one_for_each_set_of_marks(axis: Axis) -> Axis:
    return list(dict.fromkeys(case._replace(id=UNKNOWN_TEXT) for case in axis))


def _one_for_all(axis: Axis) -> Axis:
    shared = frozenset.intersection(*(case.marks for case in axis))
    others = (mark._replace(is_certain=False) for case in axis for mark in case.marks - shared)
    return [Case(UNKNOWN_TEXT, shared.union(others))]
