"""The preset that vLLM-Omni's uploader picks for a step from the text of its pytest `-m` options.

The uploader searches the text and does not parse it, so this does the same.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

_DEFAULT_CHIPS = ("H100", "L4")
"""The first one that a step names is used."""
_OTHER_CHIPS = ("B200",)
"""A build can move a step that names one of these to that chip."""

_EXPRESSION = re.compile(r"""-m\s+("[^"]*"|'[^']*'|\S+)""")
_MARK = re.compile(
    rf"\b(not\s+)?(?:({'|'.join(_DEFAULT_CHIPS + _OTHER_CHIPS)})|cards_(\d{{1,3}}))\b"
)


class HardwareMarks(NamedTuple):
    chips: frozenset[str]
    gpu_counts: frozenset[int]
    excludes_counts: bool
    """`not cards_1` alone asks for the chip's largest preset."""

    @classmethod
    def of(cls, script: str) -> HardwareMarks:
        marks = [mark for text in _EXPRESSION.findall(script) for mark in _MARK.findall(text)]
        return cls(
            frozenset(chip for negated, chip, _ in marks if chip and not negated),
            frozenset(int(cards) for negated, _, cards in marks if cards and not negated),
            any(negated and cards for negated, _, cards in marks),
        )

    @property
    def has_count(self) -> bool:
        return bool(self.gpu_counts) or self.excludes_counts

    @property
    def default_chip(self) -> str | None:
        """The uploader leaves out a step that names none."""
        return next((chip for chip in _DEFAULT_CHIPS if chip in self.chips), None)

    @property
    def other_chips(self) -> list[str]:
        return [chip for chip in _OTHER_CHIPS if chip in self.chips]

    def preset(self, chip: str, presets: Collection[str]) -> str:
        """The name of the preset that the marks ask for on a chip. It may not exist."""
        stem = f"{chip.lower()}_"
        counts = (name.removeprefix(stem) for name in presets if name.startswith(stem))
        largest = max((int(count) for count in counts if count.isdecimal()), default=1)
        return f"{stem}{max(self.gpu_counts, default=largest)}"
