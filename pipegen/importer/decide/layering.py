"""Find the fewest overrides that give one job its fields at several targets.

A "slot" is a place in a definition that can hold fields, such as `("platforms", "amd")`.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pipegen.buildkite.spelling import NULL_SAYS_SOMETHING
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.data import merged, without
from pipegen.importer.model import ImportTarget
from pipegen.lock.differences import ABSENT, canonical

Slot = tuple[str, ...]
Slots = Mapping[Slot, Sequence[ImportTarget]]
"""The targets that each slot applies to. The slots go from low to high precedence."""

_INHERITED = "${{ inherited }}"
_LISTS = ("commands", "sources", "artifact_paths")
_SHORTEST_INHERITED_LIST = 60  # characters
CANNOT_BE_CLEARED = NULL_SAYS_SOMETHING - {"group"}
# These are shared only if all targets agree, since a target that is added later inherits them.
_ONLY_IF_UNANIMOUS = JobFields.fields_with(Trait.CONDITION) | {
    *("key", "depends_on", "hardware", "agents", "image", "plugins", "soft_fail", "setup")
}


class FieldDiff(NamedTuple):
    """The fields that a job inherits at one target, and the fields that it must have there."""

    inherited: Mapping[str, Any]
    wanted: Mapping[str, Any]
    may_stay: Collection[str] = ()
    """Inherited fields that may stay although they are not wanted."""

    @property
    def is_possible(self) -> bool:
        return CANNOT_BE_CLEARED.isdisjoint(self.inherited.keys() - self.wanted.keys())

    def with_wanted(self, **fields: Any) -> FieldDiff:
        return self._replace(wanted={**self.wanted, **fields})

    def with_inherited(self, defaults: Mapping[str, Any]) -> FieldDiff:
        return self._replace(inherited=_merged_fields(self.inherited, defaults))

    def maps_to_clear(self) -> list[str]:
        """Maps with an inherited entry that no override can remove. A lower slot sets them null."""
        return [
            name
            for name, value in self.wanted.items()
            if name != "vars" and _are_maps(below := self.inherited.get(name), value)
            if not _can_patch(name, below, value)
        ]

    def overrides(self) -> dict[str, Any]:
        """The smallest set of overrides."""
        values: dict[str, Any] = {}
        for name, value in self.wanted.items():
            below = self.inherited.get(name, ABSENT if name in CANNOT_BE_CLEARED else None)
            if not _are_maps(below, value):
                values |= {} if _is_same(below, value) else {name: value}
            elif patch := _changed(below, value) if name == "vars" else patch_for(below, value):
                values[name] = patch
        unwanted = without(self.inherited, *self.wanted, *self.may_stay, "vars")
        return values | {name: None for name, value in unwanted.items() if value is not None}


def slots_for(targets: Collection[ImportTarget]) -> Slots:
    """The slots of a new job or group."""
    slots: dict[Slot, list[ImportTarget]] = {(): list(targets)}
    for target in targets:
        slots.setdefault(("levels", target.level), []).append(target)
    platforms = list(dict.fromkeys(target.platform for target in targets))
    if len(platforms) == 1:
        return slots
    slots = {slot: own for slot, own in slots.items() if len(own) > 1}
    for platform in platforms:
        slots |= platform_slots([target for target in targets if target.platform == platform])
    return slots


def platform_slots(targets: Sequence[ImportTarget]) -> dict[Slot, list[ImportTarget]]:
    start = ("platforms", targets[0].platform)
    return {start: list(targets)} | {(*start, "levels", t.level): [t] for t in targets}


def fields_by_slot(
    diffs: Mapping[ImportTarget, FieldDiff], slots: Slots
) -> dict[Slot, dict[str, Any]]:
    """The fields of each slot. The first slot must have all targets, and each target its own."""
    diffs = dict(diffs)
    maps_to_clear = dict.fromkeys(name for diff in diffs.values() for name in diff.maps_to_clear())
    result: dict[Slot, dict[str, Any]] = {}
    for slot, targets in slots.items():
        own = [diffs[target] for target in targets]
        # A level's override also applies to platforms that are added later.
        is_level = slot[:1] == ("levels",)
        if len(own) == 1:
            values = own[0].overrides()
        else:
            values = _shared_overrides(
                {target: diffs[target] for target in targets}, unanimous=is_level
            )
        values |= {} if result else maps_to_clear
        result[slot] = {
            name: _with_inherited_marker(name, value, own) for name, value in values.items()
        }
        diffs |= {target: diffs[target].with_inherited(values) for target in targets}
    return result


def _shared_overrides(diffs: Mapping[ImportTarget, FieldDiff], unanimous: bool) -> dict[str, Any]:
    """The fields to set for several targets at once. No target needs more overrides after that."""
    below = {target: diff.inherited for target, diff in diffs.items()}
    wanted = {target: diff.wanted for target, diff in diffs.items()}
    values = {}
    for name in dict.fromkeys(name for diff in diffs.values() for name in diff.overrides()):
        lower, own = _value_by_target(below, name), _value_by_target(wanted, name)
        is_strict = unanimous or name in _ONLY_IF_UNANIMOUS
        if _are_maps(*own.values()) and any(own.values()):
            keys = next(iter(own.values()))
            entries = {
                k: _best_shared_value(
                    _value_by_target(lower, k), _value_by_target(own, k), is_strict
                )
                for k in keys
            }
            values[name] = {k: item for k, item in entries.items() if item is not ABSENT} or ABSENT
        elif all(item is ABSENT for item in own.values()):
            values[name] = None
        else:
            values[name] = _best_shared_value(lower, own, is_strict)
    return {name: value for name, value in values.items() if value is not ABSENT}


def _value_by_target(maps: Mapping[ImportTarget, Any], key: str) -> dict[ImportTarget, Any]:
    return {t: own.get(key, ABSENT) if _are_maps(own) else ABSENT for t, own in maps.items()}


def _best_shared_value(
    below: Mapping[ImportTarget, Any], wanted: Mapping[ImportTarget, Any], unanimous: bool
) -> Any:
    """The value that most platforms want, or else the first platform's. ABSENT if none helps."""
    if any(value is ABSENT for value in wanted.values()):
        return ABSENT
    by_value: dict[str, list[ImportTarget]] = {}
    for target, value in wanted.items():
        by_value.setdefault(canonical(value), []).append(target)
    if len(by_value) > 1 and (unanimous or any(map(_are_maps, wanted.values()))):
        return ABSENT

    def rank(targets: list[ImportTarget]) -> tuple[int, ...]:
        platforms, value = {target.platform for target in targets}, wanted[targets[0]]
        # Prefer the shorter list, because the longer one may be able to extend it.
        length = len(value) if isinstance(value, list) else 0
        return len(platforms), next(iter(wanted)).platform in platforms, len(targets), -length

    best = max(by_value.values(), key=rank)
    already_right = {target for target in wanted if _is_same(below[target], wanted[target])}
    return wanted[best[0]] if already_right < set(best) else ABSENT


def _with_inherited_marker(name: str, value: Any, diffs: Sequence[FieldDiff]) -> Any:
    """If a list contains the inherited list, write `${{ inherited }}` in place of that part."""
    below = diffs[0].inherited.get(name)
    if (
        name not in _LISTS
        or not value
        or not below
        or len("".join(below)) < _SHORTEST_INHERITED_LIST
    ):
        return value
    if all(diff.inherited.get(name) == below for diff in diffs):
        for start in range(len(value) - len(below) + 1):
            if value[start : start + len(below)] == below:
                return [*value[:start], _INHERITED, *value[start + len(below) :]]
    return value


def _merged_fields(below: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    result = merged(below, without(values, "vars"))
    # A null in a var may remove an entry from the hardware's var, so it has to stay.
    result |= {"vars": {**below.get("vars", {}), **values["vars"]}} if "vars" in values else {}
    return result | {name: None for name in CANNOT_BE_CLEARED if values.get(name, "") is None}


def _can_patch(name: str, below: Any, wanted: Any) -> bool:
    patch = patch_for(below, wanted)
    # A null cannot remove an entry of `env`, nor the last entry of `agents`.
    takes_no_null = name == "env" or (name == "agents" and not wanted)
    return _is_same(merged(below, patch), wanted) and not (takes_no_null and None in patch.values())


def patch_for(below: Any, wanted: Any) -> dict[str, Any]:
    patch = {
        key: patch_for(below[key], value) if _are_maps(value, below.get(key)) else value
        for key, value in _changed(below, wanted).items()
    }
    return patch | {key: None for key in below if key not in wanted}


def _changed(below: Any, wanted: Any) -> dict[str, Any]:
    return {k: value for k, value in wanted.items() if not _is_same(below.get(k, ABSENT), value)}


def _are_maps(*values: Any) -> bool:
    return all(isinstance(value, dict) for value in values)


def _is_same(one: Any, other: Any) -> bool:
    if one is other or isinstance(one, str):
        return bool(one == other)
    return bool(one == other) and canonical(one) == canonical(other)
