"""Plain data, as YAML and JSON hold it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

KeyPath = tuple[str | int, ...]


def listed(value: Any) -> list[Any]:
    """Buildkite takes a single value wherever it takes a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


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


def copied(value: Any) -> Any:
    """A deep copy, with lists for tuples. Several times faster than `copy.deepcopy`."""
    if isinstance(value, dict):
        return {key: item if type(item) is str else copied(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [item if type(item) is str else copied(item) for item in value]
    return value


def strings_with(needle: str, value: Any, path: KeyPath = ()) -> list[tuple[KeyPath, str]]:
    """Every string in `value` that holds `needle`, map keys included, with its path."""
    if isinstance(value, str):
        return [(path, value)] if needle in value else []
    found: list[tuple[KeyPath, str]] = []
    for key, item in _children(value):
        if isinstance(key, str) and needle in key:
            found.append(((*path, key), key))
        if not isinstance(item, str) or needle in item:
            found += strings_with(needle, item, (*path, key))
    return found


def _children(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict):
        return iter(value.items())
    return enumerate(value if isinstance(value, (list, tuple)) else ())


def dotted(path: KeyPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")
