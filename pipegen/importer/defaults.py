"""What most jobs of a file would each have to say, said once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pipegen.buildkite.steps import Kind
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.importer.inherited import Overrides, is_same
from pipegen.importer.writer import block_lines
from pipegen.plan.kinds import FIELDS_OF_KIND

# These make a job what it is, or cannot be taken back by a job that lacks them.
_OWN = {"label", "key", "commands", "group", "gpus", "depends_on", "passthrough", "interpolate"}
_SHAREABLE = sorted(FIELDS_OF_KIND["command"] - _OWN - {"type", "waive", "matrix"})
# A job that is added later and forgets these would be skipped or ignored without a word.
_ONLY_IF_UNANIMOUS = JobFields.fields_with(Trait.CONDITION) | {
    "soft_fail",
    "sources",
    "plugins",
    "agents",
}


def common_fields(jobs: Sequence[tuple[Kind, Overrides]]) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    for name in _SHAREABLE:
        concerned = [own for kind, own in jobs if name in FIELDS_OF_KIND[kind]]
        given = [own.values[name] for own in concerned if name in own.values]
        lacking = len(concerned) - len(given)
        if any(name in own.resets for own in concerned):
            defaults[name] = None
        elif len(given) < 2:
            continue
        elif name == "env" and None not in given:
            defaults |= {name: shared} if not lacking and (shared := _shared(given)) else {}
        else:
            spelt, uses = Counter(map(repr, given)).most_common(1)[0]
            value = next(value for value in given if repr(value) == spelt)
            is_risky = name in _ONLY_IF_UNANIMOUS and value not in (None, False, {})
            saved = (uses - 1) * len(block_lines({name: value}, 2)) - lacking
            is_usual = uses == len(concerned) if is_risky else 2 * uses > len(concerned)
            if is_usual and saved > 0:
                defaults[name] = value
    return defaults


def _shared(maps: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        key: value
        for key, value in maps[0].items()
        if all(key in other and is_same(other[key], value) for other in maps)
    }
