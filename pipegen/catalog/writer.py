"""Catalogue YAML as a person would write it: short values on one line, comments in place."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipegen.buildkite.emit import inline_json, inline_text, to_yaml
from pipegen.yaml.comments import Comment

_WIDTH = 100
_FLOW_PUNCTUATION = re.compile(r"[,\[\]{}?]|:\W")
_RELATIVE_PATH = re.compile(r"\.{0,2}/|\.[a-z]\w*/")
_DEFINITIONS = frozenset({"jobs", "bases", "groups", "hardware", "setup"})
_CHOICES = ("levels", "platforms")
_SHORT_NAMES: dict[Any, str] = {"agents": "queue", "commands": "command"}
_ALWAYS_BLOCK = frozenset({"commands", "plugins", "paths", "defaults", *_DEFINITIONS})
SPACED = frozenset(
    {"jobs", "bases", "hardware", "setup"}
)  # empty lines stand between their entries


@dataclass(frozen=True)
class Commented:
    value: Any
    above: Sequence[str] = ()
    below: Sequence[str] = ()


def with_comments(value: Any, comments: Sequence[Comment]) -> Any:
    """Each comment goes above the deepest part of its path that `value` still has."""
    if not comments:
        return value
    parts = dict(enumerate(value)) if isinstance(value, list) else value
    inner: dict[Any, list[Comment]] = {}
    here = []
    for comment in comments:
        key = comment.path[0] if comment.path and isinstance(parts, dict) else None
        if key is not None and (key in parts or (key := _SHORT_NAMES.get(key)) in parts):
            inner.setdefault(key, []).append(comment._replace(path=comment.path[1:]))
        else:
            here.append(comment)
    if inner:
        parts = parts | {key: with_comments(parts[key], found) for key, found in inner.items()}
        value = list(parts.values()) if isinstance(value, list) else parts
    above, below = ([c.text for c in here if c.is_below is side] for side in (False, True))
    return Commented(value, above, below) if here else value


def block_lines(entries: Mapping[str, Any], indent: int, parent: str = "") -> list[str]:
    """The entries of a map that stands under the key `parent`."""
    lines: list[str] = []
    for key, value in entries.items():
        if lines and (not indent or parent in SPACED):
            lines.append("")
        lines += _lines(f"{inline_text(key)}:", value, indent, key, parent)
    return lines


def comments_in(value: Any) -> list[str]:
    if isinstance(value, Commented):
        return [*value.above, *comments_in(value.value), *value.below]
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [text for item in items for text in comments_in(item)]


def flow(value: Any) -> str:
    """On one line, which has no room for comments."""
    if isinstance(value, Commented):
        return flow(value.value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(flow, value)) + "]"
    if not isinstance(value, str):
        return inline_json(value)
    return inline_json(value) if _FLOW_PUNCTUATION.search(value) else _text(value)


def _lines(lead: str, value: Any, indent: int, key: str = "", parent: str = "") -> list[str]:
    margin = " " * indent
    if isinstance(value, Commented):
        above, below = ([margin + text for text in part] for part in (value.above, value.below))
        return [*above, *_lines(lead, value.value, indent, key, parent), *below]
    if isinstance(value, str):
        header, *body = to_yaml({"text": value}).removesuffix("\n").split("\n")
        first = header.removeprefix("text: ") if body else _text(value)
        return [f"{margin}{lead} {first}", *(line and margin + line for line in body)]
    if not value or not isinstance(value, (dict, list, tuple)):
        return [f"{margin}{lead} {flow(value)}"]
    may_flow = (key not in _ALWAYS_BLOCK or (key == "setup" and isinstance(value, list))) and (
        parent not in _DEFINITIONS or isinstance(value, list)
    )
    if (
        may_flow
        and _is_flat(value, 2 if parent in _CHOICES else 1)
        and (lead != "-" or len(value) > 1)
    ):
        line = f"{margin}{lead} {flow(value)}"
        if len(line) <= _WIDTH:
            return [line]
    if not isinstance(value, dict):
        items = (line for item in value for line in _lines("-", item, indent + 2))
        return [margin + lead, *items]
    inner = block_lines(value, indent + 2, key)
    if lead != "-":
        return [margin + lead, *inner]
    first_key = next(at for at, line in enumerate(inner) if not line.lstrip().startswith("#"))
    above = [line[2:] for line in inner[:first_key]]
    return [*above, f"{margin}- {inner[first_key][indent + 2 :]}", *inner[first_key + 1 :]]


def _is_flat(value: Any, depth: int) -> bool:
    """Whether it has no comment or line break, and is nested at most that deep."""
    if not isinstance(value, (dict, list, tuple)):
        return not isinstance(value, Commented) and not (isinstance(value, str) and "\n" in value)
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(_is_flat(item, depth - 1) for item in items)


def _text(text: str) -> str:
    """A leading dot calls for quotes because of numbers, which a path cannot be taken for."""
    is_plain_path = _RELATIVE_PATH.match(text) and inline_text(f"x{text}") == f"x{text}"
    return text if is_plain_path else inline_text(text)
