"""Find unquoted values that YAML changes before the agent sees them, such as `3.10`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pipegen.buildkite.steps import walk
from pipegen.data import KeyPath
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text, typed

Locate = Callable[[KeyPath], Location]

_TOP_LEVEL = ("env", "agents", "image")
# The fields in which every value ends up as text.
_TEXT_FIELDS = (
    *("env", "agents", "image", "matrix", "plugins", "build", "fields", "branches", "if", "skip"),
    *("label", "name", "key", "depends_on", "concurrency_group", "command", "commands", "notify"),
)
_ANCHOR = re.compile(r"^&\S+\s+")
_TAG = re.compile(r"!(?!!)\S*")
# After an empty value, as in `slack: #ci`, or after text, as in `label: Shard #1`.
_WORD_AS_COMMENT = re.compile(r" +(#[\w-]+) *$", re.MULTILINE)
_NUMBER_AS_COMMENT = re.compile(r" (#(?:[0-9]+\b|\$\S+|%[nN]|\{\{\S+))")
_MAY_CHANGE_TEXT = re.compile(r"[-:,\[]\s+!(?!!)|\[!|\S +#[^\s#]")


def changed_values(
    document: Mapping[str, Any], locate: Locate
) -> Iterator[tuple[KeyPath, Location, str]]:
    """The step's path, the value's place and a message. `locate` finds a path in the file."""
    may_change_text = bool(_MAY_CHANGE_TEXT.search(locate(()).source.text))
    holders = [
        ((), document, _TOP_LEVEL),
        *((s.path, s.fields, _TEXT_FIELDS) for s in walk(document)),
    ]
    for start, fields, names in holders:
        for name in (name for name in fields if name in names):
            for path, value in scalars(fields[name], (name,)):
                is_text = type(value) is str or value is None
                if is_text and not may_change_text and path[-1] != "skip":
                    continue  # looking up every text would be slow
                location = locate((*start, *path))
                if message := _change(location, value, path):
                    yield start, location, message


def scalars(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from scalars(item, (*path, key))
    else:
        yield path, value


def _change(location: Location, value: Any, path: KeyPath) -> str | None:
    node, text = location.node, location.source.text
    written = _ANCHOR.sub("", text[node.start : node.end])
    if tag := _TAG.match(written):
        return f"YAML takes {tag[0]} for a tag and drops it; put the whole value in quotes"
    is_plain_text = written == value and written[-1:].isalpha()
    cut = _NUMBER_AS_COMMENT if is_plain_text else _WORD_AS_COMMENT
    if (is_plain_text or not written) and (comment := cut.match(text, node.end)):
        return f"YAML takes {comment[1]} for a comment and drops it; put the whole value in quotes"
    is_skip = path[-1] == "skip" and path[0] in ("skip", "matrix")
    if is_skip and written.lower() in ("no", "n", "off"):
        return f"{written} is text to Buildkite, so it is a reason to skip; write false"
    return changed_number(written, value, path)


def changed_number(written: str, value: Any, path: KeyPath) -> str | None:
    is_typed = type(value) is not str and value is not None and repr(typed(written)) == repr(value)
    if not is_typed or as_text(value) == written or _is_meant(value, path):
        return None
    return f'YAML reads {written} as {as_text(value)}; write "{written}" to keep it'


def _is_meant(value: Any, path: KeyPath) -> bool:
    """`True` is a flag except in a variable or a matrix, and `0755` is the mode of a file."""
    if isinstance(value, bool):
        return "env" not in path and (path[0] != "matrix" or path[-1] in ("skip", "soft_fail"))
    is_mode = path[0] == "plugins" and str(path[-1]).endswith(("mode", "Mode"))
    return is_mode and isinstance(value, int)
