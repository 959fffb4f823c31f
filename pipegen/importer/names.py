"""Readable names for jobs, groups, hardware and files."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import count, takewhile

from pipegen.buildkite.interpolation import preview
from pipegen.importer.model import SourceStep

_LONGEST = 48
_EMOJI_OR_TOKEN = re.compile(r"(?<!\w):[\w+-]+:|\{\{.*?\}\}|%[nNtT]\b")
_IN_BRACKETS = re.compile(r"\([^()]*\)")
_EMOJI = re.compile(r":([\w+-]+):")
_WORD = re.compile(r"[^\W_]+")
_FILLER = frozenset({"test", "tests", "with", "the", "on", "for", "and"})


class Names:
    """Gives out names that are unique, ignoring case."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = {name.lower() for name in taken}
        self._numbers: dict[str, count[int]] = {}

    def claim(self, *candidates: str) -> str:
        """The first candidate that is free. If none is, the first one with a number."""
        name = next(
            (candidate for candidate in candidates if candidate.lower() not in self._taken),
            candidates[0],
        )
        while name.lower() in self._taken:
            name = f"{candidates[0]}-{next(self._numbers.setdefault(candidates[0], count(2)))}"
        self._taken.add(name.lower())
        return name


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", text).lower())


def slug(text: str) -> str:
    """Lower-case words joined by dashes, cut at a word to a readable length."""
    name, *others = words(text) or [""]
    name = name[:_LONGEST]
    for word in others:
        if len(name) + len(word) >= _LONGEST:
            break
        name += f"-{word}"
    return name


def label_of(step: SourceStep) -> str:
    own = step.fields.get(step.kind)
    return preview(str(step.fields.get("label") or (isinstance(own, str) and own) or ""))


def without_emoji(label: str) -> str:
    """The label without emoji, and without tokens that Buildkite replaces, such as `%N`."""
    return _EMOJI_OR_TOKEN.sub(" ", label)


def label_words(label: str) -> list[str]:
    """The label's words, without fillers such as `test`."""
    return [word for word in words(without_emoji(label)) if word not in _FILLER]


def name_candidates(
    step: SourceStep, group: SourceStep | None = None, levels: Collection[str] = ()
) -> list[str]:
    """Names for a step, the best first: from its label, or else its key or what it runs.

    The names of `levels` are left out, because the job may later run at other levels.
    """
    label = label_of(step)
    short, whole = (
        [word for word in label_words(text) if word not in levels]
        for text in (_IN_BRACKETS.sub(" ", label), label)
    )
    shortest = _shortened(short, label_words(label_of(group)) if group else [])
    plugin = next(iter(step.fields.get("plugins", ())), "")
    plugin = next(iter(plugin), "") if isinstance(plugin, dict) else str(plugin)
    from_label = [" ".join(part) for part in (shortest, short, whole) if part]
    others = (
        without_emoji(label),
        preview(step.step.key or ""),
        " ".join(_EMOJI.findall(label)),
        " ".join(" ".join(step.fields.get("commands", ())[:1]).split()[:3]),
        plugin.partition("#")[0].rpartition("/")[2],
    )
    candidates = list(dict.fromkeys(map(slug, from_label)))
    return candidates or [next(filter(None, map(slug, others)), step.kind)]


def _shortened(own: list[str], of_group: list[str]) -> list[str]:
    """Keep one word of the start that a label shares with its group's. Prefer one with a digit."""
    shared = [
        word for word, _ in takewhile(lambda p: p[0] == p[1], zip(own, of_group, strict=False))
    ]
    own = sorted(shared, key=str.isalpha)[:1] + own[len(shared) :]
    return own[1:] if own and own[0] in own[1:] else own
