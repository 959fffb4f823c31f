"""Readable names for jobs, groups and hardware."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from itertools import count

from pipegen.buildkite.interpolation import preview
from pipegen.importer.model import SourceStep

_LONGEST = 48
_DECORATION = re.compile(r"(?<!\w):[\w+-]+:|\{\{.*?\}\}|%[nNtT]\b")
_EMOJI = re.compile(r":([\w+-]+):")
_WORD = re.compile(r"[^\W_]+")


class Names:
    """Hands out names that are unique whatever their case."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {name.lower() for name in taken}
        self._numbers: dict[str, count[int]] = {}

    def claim(self, *wishes: str) -> str:
        """The first wish that is free, or else the first with a number."""
        name = next((wish for wish in wishes if wish.lower() not in self._taken), wishes[0])
        while name.lower() in self._taken:
            name = f"{wishes[0]}-{next(self._numbers.setdefault(wishes[0], count(2)))}"
        self._taken.add(name.lower())
        return name


def slug(text: str) -> str:
    """Whole words, as many as fit."""
    words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
    name = words[0][:_LONGEST] if words else ""
    for word in words[1:]:
        if len(name) + len(word) >= _LONGEST:
            break
        name += f"-{word}"
    return name


def name_for(step: SourceStep) -> str:
    """From what a person would call the step: its label, or else its key or what it runs."""
    fields = step.fields
    own = fields.get(step.kind)
    label = preview(str(fields.get("label") or (isinstance(own, str) and own) or ""))
    plugin = next(iter(fields.get("plugins", ())), "")
    plugin = next(iter(plugin), "") if isinstance(plugin, dict) else str(plugin)
    wishes = (
        _DECORATION.sub(" ", label),
        preview(step.step.key or ""),
        " ".join(_EMOJI.findall(label)),
        " ".join(" ".join(fields.get("commands", ())[:1]).split()[:3]),
        plugin.partition("#")[0].rpartition("/")[2],
    )
    return next(filter(None, map(slug, wishes)), step.kind)
