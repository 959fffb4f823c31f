"""Plain data, as YAML and JSON hold it, and a cache for functions of it."""

from __future__ import annotations

import marshal
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import lru_cache, wraps
from typing import Any, TypeVar, cast

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

F = TypeVar("F", bound=Callable[..., Any])
KeyPath = tuple[str | int, ...]

CACHE_SIZE = 20_000
"""Room for each job of a very large catalogue at each of its levels."""

# Later versions also record which equal values are one object, so equal data would differ.
_MARSHAL_VERSION = 2


def listed(value: Any) -> list[Any]:
    """Buildkite takes a single value wherever it takes a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, (list, tuple)) else [value]


def merged(low: Mapping[str, Any], high: Mapping[str, Any]) -> dict[str, Any]:
    """Maps merge, a null removes what it would replace, and everything else replaces."""
    result = dict(low)
    for key, value in high.items():
        if isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = merged(result[key], value)
        elif value is None and key in result:
            del result[key]
        else:
            result[key] = value
    return result


def without(fields: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def copied(value: Any) -> Any:
    """A deep copy, with lists for tuples. Several times faster than `copy.deepcopy`."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else copied(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else copied(item) for item in value]
    return value


def strings_with(needle: str, value: Any, path: KeyPath = ()) -> list[tuple[KeyPath, str]]:
    """Every string in `value` that holds `needle`, map keys included, with its path."""
    found: list[tuple[KeyPath, str]] = []
    _search(needle, value, path, found)
    return found


def _search(needle: str, node: Any, at: KeyPath, found: list[tuple[KeyPath, str]]) -> None:
    if isinstance(node, dict):
        for key, item in node.items():
            if needle in key:
                found.append(((*at, key), key))
            if type(item) is not str or needle in item:
                _search(needle, item, (*at, key), found)
    elif isinstance(node, (list, tuple)):
        for index, item in enumerate(node):
            if type(item) is not str or needle in item:
                _search(needle, item, (*at, index), found)
    elif isinstance(node, str) and needle in node:
        found.append((at, node))


def dotted(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")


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
