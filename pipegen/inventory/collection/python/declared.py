"""Mark helpers that the settings declare under `tests.helpers`, in place of their source."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping

from pipegen.catalog.tests import PLACEHOLDER, Helper
from pipegen.inventory.collection import limits
from pipegen.inventory.collection.python import containers
from pipegen.inventory.collection.python.marks import possible_marks
from pipegen.inventory.collection.python.values import (
    SCALARS,
    Args,
    Kwargs,
    MarkList,
    MarkValue,
    Maybe,
    Unknown,
    Value,
)


def find_helper(helpers: Mapping[str, Helper], dotted_name: str) -> Helper | None:
    found = (helper for name, helper in helpers.items() if f".{dotted_name}".endswith(f".{name}"))
    return next(found, None)


def declared_marks(helper: Helper, args: Args, kwargs: Kwargs) -> MarkList:
    given = {name: _from_yaml(default) for name, default in helper.arguments.items()}
    if "**" in kwargs or not containers.is_exact(args):
        given = dict.fromkeys(given, Unknown())
    else:
        given |= dict(zip(helper.arguments, args, strict=False))
    given |= kwargs
    marks = MarkList()
    for name in (name for template in helper.marks for name in _filled(template, given)):
        marks += possible_marks([name]) if "*" in name else [MarkValue(name)]
    marks += possible_marks(
        name for template in helper.may_add for name in _filled(template, given)
    )
    gpus = given.get(helper.cards, _from_yaml(helper.cards)) if helper.cards else None
    for platform, count in gpus.items() if isinstance(gpus, dict) else [("", gpus)]:
        if type(count) is int and isinstance(platform, str):
            marks.append(MarkValue("", gpus=count, platform=platform))
    return marks


def _from_yaml(value: Value) -> Value:
    return int(value) if isinstance(value, str) and re.fullmatch("[0-9]{1,9}", value) else value


def _filled(template: str, given: Mapping[str, Value]) -> list[str]:
    """`cards_{n}` gives a name for each word of the argument `n`."""
    choices, end = [], 0
    for match in PLACEHOLDER.finditer(template):
        value = given.get(match["argument"])
        value = list(value) if match["keys"] and isinstance(value, dict) else value
        choices += [[template[end : match.start()]], _words(value)]
        end = match.end()
    names = map("".join, itertools.product(*choices, [template[end:]]))
    return list(itertools.islice(names, limits.VALUE_SIZE))


def _words(value: Value, depth: int = 0) -> list[str]:
    if type(value) in SCALARS:
        return [] if value is None else [str(value)]
    if depth == 2 or not isinstance(value, (dict, list, tuple, set)) or Maybe in map(type, value):
        return ["*"]
    inner = value.values() if isinstance(value, dict) else value
    return list(dict.fromkeys(word for item in inner for word in _words(item, depth + 1)))
