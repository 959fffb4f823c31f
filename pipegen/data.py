"""Plain data, as YAML and JSON hold it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

KeyPath = tuple[str | int, ...]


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
