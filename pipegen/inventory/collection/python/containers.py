"""Lists, maps and sets whose content may be only partly known.

An item of a list or set, or a key of a map, that may be missing is wrapped in `Maybe`.
"""

from __future__ import annotations

from collections.abc import Iterable

from pipegen.inventory.collection import limits
from pipegen.inventory.collection.python.mentions import unknown_from
from pipegen.inventory.collection.python.values import (
    MISSING,
    Class,
    MarkValue,
    Maybe,
    OneOf,
    PartlyKnown,
    Unknown,
    Value,
    bare,
    either,
    is_plain,
    maybe,
)
from pipegen.pytest_cli.expression import Answer, any_of


def items(value: Value) -> list[Value]:
    """What a `for` loop gets."""
    if isinstance(value, (list, tuple, dict, str)):
        return list(value)
    if isinstance(value, set):
        return sorted(value, key=repr)
    if isinstance(value, PartlyKnown) and value.items:
        return value.items()
    if isinstance(value, OneOf):
        return _merged([items(option) for option in value.options])
    return [Maybe(value.then("[]") if isinstance(value, Unknown) else unknown_from(value))]


def _merged(lists: list[list[Value]]) -> list[Value]:
    """Merge lists of which any one may be the value. Only their common start is certain."""
    shared = 0
    for column in zip(*lists, strict=False):
        if not all(_is_same(column[0], item) for item in column):
            break
        shared += 1
    return bounded([*lists[0][:shared], *(maybe(item) for own in lists for item in own[shared:])])


def _is_same(one: Value, other: Value) -> bool:
    if isinstance(one, MarkValue) and isinstance(other, MarkValue) and one is not other:
        return (
            one.name == other.name
            and equals([one.args, one.kwargs], [other.args, other.kwargs]) is True
        )
    return one is other or (type(one) is type(other) and equals(one, other) is True)


def bounded(found: list[Value]) -> list[Value]:
    if len(found) > limits.VALUE_SIZE:
        found[limits.VALUE_SIZE // 2 :] = [Maybe(unknown_from(found))]
    return found


def is_exact(container: Iterable[Value]) -> bool:
    """Whether the number of items is known."""
    return not any(type(item) is Maybe for item in container)


def equals(one: Value, other: Value) -> Answer:
    return bool(one == other) if is_plain(one) and is_plain(other) else None


def contains(container: Value, wanted: Value) -> Answer:
    if isinstance(container, str):
        return wanted in container if isinstance(wanted, str) else None
    if isinstance(container, PartlyKnown) and container.contains:
        return container.contains(wanted) if isinstance(wanted, str) else None
    return any_of(
        equals(item.value, wanted) and None if type(item) is Maybe else equals(item, wanted)
        for item in items(container)
    )


def as_key(value: Value) -> Value:
    """A key of a map, or an item of a set."""
    try:
        return value if is_plain(value) and hash(value) is not None else maybe(value)
    except TypeError:
        return Maybe(Unknown())


def lookup(mapping: dict[Value, Value], key: Value, default: Value = MISSING) -> Value:
    key = as_key(key)
    found = [
        value
        for other, value in mapping.items()
        if Maybe in (type(key), type(other)) and equals(bare(key), bare(other)) is not False
    ]
    certain = mapping.get(key, default)
    return either(found if certain is MISSING else [certain, *found])


def store(mapping: dict[Value, Value], key: Value, value: Value, is_certain: bool = True) -> None:
    key = as_key(key)
    if is_certain:
        mapping[key] = value
    elif key in mapping:
        mapping[key] = either([mapping[key], value])
    else:
        mapping[maybe(key)] = value


def pairs(value: Value) -> list[tuple[Value, Value]]:
    """The keys and values that `dict(value)` would have."""
    if isinstance(value, dict):
        return list(value.items())
    found = items(value)
    if all(isinstance(item, (tuple, list)) and len(item) == 2 and is_exact(item) for item in found):
        return list(map(tuple, found))
    return [(Maybe(Unknown()), unknown_from(value))]


def subscript(container: Value, index: Value) -> Value:
    if isinstance(container, dict):
        return lookup(container, index)
    if isinstance(container, Unknown):
        return container if index == slice(None) else container.then("[]")
    if isinstance(container, Class) and _is_generic(container):
        return container
    if isinstance(container, (list, tuple, str)) and is_exact(container):
        try:
            return container[index]
        except (IndexError, TypeError, ValueError):
            pass
    return unknown_from(container)


def _is_generic(found: Class) -> bool:
    """Whether `found[int]` has the members of `found`. That is not so for an `Enum`."""
    is_read = all(
        base.origin.startswith(("abc.", "typing", "unittest.")) for base in found.unread_bases
    )
    return is_read and found.inherited("__class_getitem__") is MISSING


def doubt_if_empty(value: Value) -> None:
    """An empty container is there to be filled, perhaps by code that is not followed."""
    if isinstance(value, (list, dict, set)) and not value:
        mark_unknown(value)


def mark_unknown(container: Value, added: Value = None) -> None:
    """After a change that the evaluator cannot follow, nothing in the container is certain."""
    other = unknown_from(container, added)
    if isinstance(container, list):
        container[:] = [Maybe(other)]
    elif isinstance(container, (dict, set)):
        container.clear()
        container.update({Maybe(Unknown()): other})
