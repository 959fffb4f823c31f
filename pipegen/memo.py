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


def cached_by_value(function: F) -> F:
    """Like `lru_cache`, but the arguments may be lists and maps. Do not change a result.

    Arguments are the same only with the same types and order: `1` is not `True`.
    """

    @lru_cache(CACHE_SIZE)
    def from_bytes(arguments: bytes) -> Any:
        return function(*marshal.loads(arguments))

    @wraps(function)
    def cached(*arguments: Any) -> Any:
        try:
            key = marshal.dumps(arguments, _MARSHAL_VERSION)
        except ValueError:  # it takes only the built-in types, and none of their subclasses
            return function(*arguments)
        return from_bytes(key)

    return cast(F, cached)
