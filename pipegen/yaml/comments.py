"""The comments of a YAML text, each with the value that it is about."""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from pipegen.data import KeyPath
from pipegen.yaml.layout import YamlNode, descend, layout

_COMMENT = re.compile("(?<!\\S)#[^\n\r\x85\u2028\u2029]*")
_EDITOR_DIRECTIVE = "yaml-language-server:"


class Comment(NamedTuple):
    path: KeyPath
    """The entry that it stands above or beside. Empty below the last one."""
    text: str
    is_below: bool = False


def comments(text: str) -> Iterator[Comment]:
    """Every comment. Its path starts with the number of its document."""
    entries = [
        found for index, root in enumerate(layout(text)) for found in descend(root, (index,))
    ]
    starts = [entry.start for _, entry in entries]
    scalars = [entry.value for _, entry in entries if entry.value.kind == "scalar"]
    gap_starts = [0, *(scalar.end for scalar in scalars)]
    gap_ends = [*(_content_start(text, s) for s in scalars), len(text)]
    for start, end in zip(gap_starts, gap_ends, strict=True):
        for match in _COMMENT.finditer(text, start, end):
            beside = text[text.rfind("\n", 0, match.start()) + 1 : match.start()].strip(" \t-")
            owner = bisect(starts, match.start()) - bool(beside)
            if _EDITOR_DIRECTIVE not in match[0]:
                is_last = owner == len(entries)
                yield Comment(() if is_last else entries[owner][0], match[0].rstrip(), is_last)


def _content_start(text: str, scalar: YamlNode) -> int:
    """A block scalar may have a comment beside its `|` or `>`."""
    is_block = text.startswith(("|", ">"), scalar.start)
    return max(scalar.start, text.find("\n", scalar.start)) if is_block else scalar.start
