"""Names for hardware: after the chip, with a word for what sets an entry apart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from string import ascii_lowercase
from typing import Any

from pipegen.importer.model import ImportedMachine, SourceStep
from pipegen.importer.names import label_of, slug, words
from pipegen.importer.read.machines import CHIP_MODEL, leaves
from pipegen.yaml.scalars import as_text

_CHIP = re.compile(CHIP_MODEL)
_SAYS_NOTHING = frozenset({"gpu", "gpus", "cuda", "nvidia"})


def machine_name(machine: ImportedMachine, steps: Sequence[SourceStep]) -> list[str]:
    """The best first. For a queue such as `gpu_4`, the steps may still tell which chip it has."""
    own = slug(machine.name) or "default"
    evidence: list[Iterable[str]] = [[own]]
    if _SAYS_NOTHING.issuperset(words(own)):
        evidence += [
            (as_text(value) for _, value in leaves(machine.fields)),
            (c.text for step in steps for c in step.comments if c.path[:1] == ("agents",)),
            (f"{label_of(step)} {step.script}" for step in steps),
        ]
    for texts in evidence:
        if chips := {word for text in texts for word in words(text) if _CHIP.fullmatch(word)}:
            return [chips.pop(), own] if len(chips) == 1 else [own]
    return [own]


def name_suffixes(fields: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Words for how `fields` differ from `other`, the best first."""
    own, others = _features(fields), _features(other)
    found = [name for name, _ in own - others if name]
    found += [f"no-{name}" for name, _ in others - own if name and name not in found]
    found = list(dict.fromkeys(found))
    # A number would be taken for a GPU count.
    return [*found[:1], *(f"{found[0]}-{more}" for more in found[1:8]), *ascii_lowercase[1:]]


def _features(fields: Mapping[str, Any]) -> Counter[tuple[str, str]]:
    """A few words for each value: its key, or the value itself where the key says little."""
    features: Counter[tuple[str, str]] = Counter()
    for path, value in leaves(fields):
        key, text = path[-1] if path else "", as_text(value)
        if path[:1] == ("plugins",) and len(path) > 2:
            features[slug(str(path[2]).partition("#")[0].rpartition("/")[2]), ""] = 1
        if path and "${{" not in text:
            telling = text if isinstance(key, int) or key == "name" else key
            features["-".join(words(telling)[:3]), text] += 1
    return features
