"""The one comparison of pipeline fields, for `diff`, `import` and the selection of changed jobs.

It agrees with the lock: two values differ exactly when their hashes do.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pipegen.data import KeyPath

ABSENT: Any = object()
"""The value of a field that is not there, which is not the same as null."""

ENV_ORDER = "env (order)"

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)


class Difference(NamedTuple):
    path: KeyPath
    before: Any
    after: Any


def canonical(value: Any) -> str:
    """The text that is hashed and compared. Python's `==` takes `1`, `1.0` and `true` for equal."""
    return _CANONICAL.encode(value)


def differences(
    before: Any, after: Any, path: KeyPath = (), *, by_index: bool = False
) -> Iterator[Difference]:
    """Maps are compared key by key, and with `by_index`, lists of one length item by item."""
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for key in {**before, **after}:
            old, new = before.get(key, ABSENT), after.get(key, ABSENT)
            if type(old) is not str or old != new:
                yield from differences(old, new, (*path, key), by_index=by_index)
    elif by_index and type(before) is type(after) is list and len(before) == len(after):
        yield from differences(dict(enumerate(before)), dict(enumerate(after)), path, by_index=True)
    elif before is ABSENT or after is ABSENT or canonical(before) != canonical(after):
        yield Difference(path, before, after)


def env_order(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[Difference]:
    """A change in the order of two pipelines' `env`. Upload expands the variables in order."""
    old, new = before.get("env"), after.get("env")
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        was, now = [name for name in old if name in new], [name for name in new if name in old]
        if was != now:
            yield Difference((ENV_ORDER,), was, now)


def changed_fields(
    before: Mapping[str, Any], after: Mapping[str, Any], *, top_level: bool = False
) -> list[str]:
    """The names of the fields that differ in two steps, or at the top level of two pipelines."""
    found = [*differences(before, after), *(env_order(before, after) if top_level else ())]
    return list(dict.fromkeys(str(difference.path[0]) for difference in found))
