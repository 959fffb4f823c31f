"""A cache for functions of plain data. Jobs repeat most of their values, in many pipelines."""

from __future__ import annotations

import marshal
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

CACHE_SIZE = 20_000
"""Room for each job of a very large catalogue at each of its levels."""

# Later versions also record which equal values are one object, so equal data would differ.
_MARSHAL_VERSION = 2


def value_key(value: Any) -> bytes | None:
    """Equal only for data with the same types and order: `1` is not `True`.

    None if the data holds anything but the built-in types, even a subclass of one.
    """
    try:
        return marshal.dumps(value, _MARSHAL_VERSION)
    except ValueError:
        return None


def may_hold(text: str, value: Any) -> bool:
    """False only if no string of the data holds `text`. Much faster than a walk through it."""
    key = value_key(value)
    return key is None or text.encode() in key


def cached_by_value(function: F) -> F:
    """Like `lru_cache`, but the arguments may be lists and maps. Do not change a result."""

    @lru_cache(CACHE_SIZE)
    def from_bytes(arguments: bytes) -> Any:
        return function(*marshal.loads(arguments))

    @wraps(function)
    def cached(*arguments: Any) -> Any:
        key = value_key(arguments)
        return from_bytes(key) if key else function(*arguments)

    return cast(F, cached)
