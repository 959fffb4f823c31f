"""What most jobs of a platform or a file would each have to say, said once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pipegen.buildkite.steps import Kind
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.data import grouped
from pipegen.importer.decide.layering import Need
from pipegen.importer.model import SourcePipeline
from pipegen.lock.differences import canonical
from pipegen.plan.kinds import FIELDS_OF_KIND

# These make a job what it is, or cannot be taken back by a job that lacks them.
_OWN = {"label", "key", "commands", "depends_on", "passthrough", "interpolate", "vars", "type"}
_SHAREABLE = FIELDS_OF_KIND["command"] - _OWN - {"waive", "matrix"}
# A job that is added later and forgets these would be skipped, ignored or misplaced without a word.
_RISKY = JobFields.fields_with(Trait.CONDITION) | {
    *("soft_fail", "sources", "plugins", "agents", "shard", "parallelism")
}


def file_defaults(jobs: Sequence[tuple[Kind, Mapping[str, Any]]]) -> dict[str, Any]:
    """`jobs` has what each job would say for all of its targets."""
    defaults: dict[str, Any] = {}
    for name in ("platforms", "levels"):
        lists = Counter(tuple(own[name]) for _, own in jobs if isinstance(own.get(name), list))
        for names, uses in lists.most_common(1):
            if 3 * uses >= len(jobs) and (uses > 1 or len(jobs) == 1):
                defaults[name] = list(names)
    for name in dict.fromkeys(name for _, own in jobs for name in own if name in _SHAREABLE):
        concerned = [own for kind, own in jobs if name in FIELDS_OF_KIND[kind]]
        given = [own[name] for own in concerned if name in own]
        lacking = len(concerned) - len(given)
        value, uses = _most_common(given)
        if name == "env" and None not in given:
            value, uses = _shared_entries(given), 0 if lacking else len(given)
        # Where every job says something, a default spares some and costs the others nothing.
        share = 1 if name in _RISKY or not value else 0.51 if lacking else 0.34
        is_usual = uses >= share * len(concerned)
        if is_usual and uses - 1 > lacking and (value != {} or name != "env"):
            defaults[name] = value
    return defaults


def platform_defaults(
    jobs: Sequence[tuple[Kind, Need]], pipelines: Sequence[SourcePipeline]
) -> dict[str, Any]:
    """The usual hardware, and what every job of several levels says."""
    commands = [need for kind, need in jobs if kind == "command"]
    uses = Counter(need.wanted.get("hardware") for need in commands)
    without_hardware = uses.pop(None, 0)
    usual = [name for name, count in uses.most_common(1) if count > 2 * without_hardware]
    defaults = {"hardware": usual[0]} if usual else {}
    # Hardware would override a default.
    taken = {name for need in commands for name, value in need.inherited.items() if value}
    shareable = _SHAREABLE - _RISKY - taken - {"hardware", "gpus"} if len(pipelines) > 1 else set()
    # In a partial pipeline, the template or the file gives most jobs the same dependency.
    if all(pipeline.is_partial for pipeline in pipelines) and len(commands) == len(jobs) > 1:
        given = [need.wanted.get("depends_on") for need in commands]
        value, count = _most_common(given)
        defaults |= {"depends_on": value} if value and None not in given and count > 1 else {}
    said = [(kind, need.overrides()) for kind, need in jobs]
    for name in sorted(shareable):
        values = [own.get(name) for kind, own in said if name in FIELDS_OF_KIND[kind]]
        if len(values) > 1 and all(values):
            is_same = len(set(map(canonical, values))) == 1
            if value := _shared_entries(values) if name == "env" else is_same and values[0]:
                defaults[name] = value
    return defaults


def _most_common(values: Sequence[Any]) -> tuple[Any, int]:
    alike = max(grouped(values, canonical).values(), key=len)
    return alike[0], len(alike)


def _shared_entries(maps: Sequence[Any]) -> dict[str, Any]:
    return {key: text for key, text in maps[0].items() if all(m.get(key) == text for m in maps)}
