"""Say the fields of one job at several targets in the fewest overrides.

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
"""From low precedence to high, each with the targets that it applies to."""

_INHERITED = "${{ inherited }}"
_LISTS = ("commands", "sources", "artifact_paths")
_WORTH_INHERITING = 60  # characters
CANNOT_BE_CLEARED = NULL_SAYS_SOMETHING - {"group"}
# One target's value of these would be wrong for a target that is added later.
_ONLY_IF_UNANIMOUS = JobFields.fields_with(Trait.CONDITION) | {
    *("key", "depends_on", "hardware", "agents", "image", "plugins", "soft_fail", "setup")
}


class Need(NamedTuple):
    """What a job has at one target without saying anything, and what it must have."""

    inherited: Mapping[str, Any]
    wanted: Mapping[str, Any]
    harmless: Collection[str] = ()
    """Inherited fields that may stay although they are not wanted."""

    @property
    def is_possible(self) -> bool:
        return CANNOT_BE_CLEARED.isdisjoint(self.inherited.keys() - self.wanted.keys())

    def wanting(self, **fields: Any) -> Need:
        return self._replace(wanted={**self.wanted, **fields})

    def above(self, defaults: Mapping[str, Any]) -> Need:
        return self._replace(inherited=_laid_over(self.inherited, defaults))

    def resets(self) -> list[str]:
        """The maps that cannot lose an entry. A null in a lower slot has to clear them."""
        return [
            name
            for name, value in self.wanted.items()
            if name != "vars" and _are_maps(below := self.inherited.get(name), value)
            if not _can_patch(name, below, value)
        ]

    def overrides(self) -> dict[str, Any]:
        """The least that turns the inherited fields into the wanted ones."""
        values: dict[str, Any] = {}
        for name, value in self.wanted.items():
            below = self.inherited.get(name, ABSENT if name in CANNOT_BE_CLEARED else None)
            if not _are_maps(below, value):
                values |= {} if _is_same(below, value) else {name: value}
            elif patch := _changed(below, value) if name == "vars" else patch_for(below, value):
                values[name] = patch
        unwanted = without(self.inherited, *self.wanted, *self.harmless, "vars")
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


def layered(needs: Mapping[ImportTarget, Need], slots: Slots) -> dict[Slot, dict[str, Any]]:
    """The fields for each slot. Each target needs a slot of its own, and the first one has all."""
    needs = dict(needs)
    resets = dict.fromkeys(name for need in needs.values() for name in need.resets())
    result: dict[Slot, dict[str, Any]] = {}
    for slot, targets in slots.items():
        own = [needs[target] for target in targets]
        # What one level says would also reach the platforms that come to run it later.
        is_level = slot[:1] == ("levels",)
        if len(own) == 1:
            values = own[0].overrides()
        else:
            values = _common({target: needs[target] for target in targets}, unanimous=is_level)
        values |= {} if result else resets
        result[slot] = {name: _spliced(name, value, own) for name, value in values.items()}
        needs |= {target: needs[target].above(values) for target in targets}
    return result


def _common(needs: Mapping[ImportTarget, Need], unanimous: bool) -> dict[str, Any]:
    """What several targets can be given together, so that none has to say more than before."""
    below = {target: need.inherited for target, need in needs.items()}
    wanted = {target: need.wanted for target, need in needs.items()}
    values = {}
    for name in dict.fromkeys(name for need in needs.values() for name in need.overrides()):
        lower, own = _column(below, name), _column(wanted, name)
        is_strict = unanimous or name in _ONLY_IF_UNANIMOUS
        if _are_maps(*own.values()) and any(own.values()):
            keys = next(iter(own.values()))
            entries = {k: _best(_column(lower, k), _column(own, k), is_strict) for k in keys}
            values[name] = {k: item for k, item in entries.items() if item is not ABSENT} or ABSENT
        elif all(item is ABSENT for item in own.values()):
            values[name] = None
        else:
            values[name] = _best(lower, own, is_strict)
    return {name: value for name, value in values.items() if value is not ABSENT}


def _column(maps: Mapping[ImportTarget, Any], key: str) -> dict[ImportTarget, Any]:
    return {t: own.get(key, ABSENT) if _are_maps(own) else ABSENT for t, own in maps.items()}


def _best(
    below: Mapping[ImportTarget, Any], wanted: Mapping[ImportTarget, Any], unanimous: bool
) -> Any:
    """The value that most platforms want, or else the first platform's."""
    if any(value is ABSENT for value in wanted.values()):
        return ABSENT
    wanting: dict[str, list[ImportTarget]] = {}
    for target, value in wanted.items():
        wanting.setdefault(canonical(value), []).append(target)
    if len(wanting) > 1 and (unanimous or any(map(_are_maps, wanted.values()))):
        return ABSENT

    def rank(targets: list[ImportTarget]) -> tuple[int, ...]:
        platforms, value = {target.platform for target in targets}, wanted[targets[0]]
        # Of two lists the shorter one, because the other may only have to add to it.
        length = len(value) if isinstance(value, list) else 0
        return len(platforms), next(iter(wanted)).platform in platforms, len(targets), -length

    best = max(wanting.values(), key=rank)
    settled = {target for target in wanted if _is_same(below[target], wanted[target])}
    return wanted[best[0]] if settled < set(best) else ABSENT


def _spliced(name: str, value: Any, needs: Sequence[Need]) -> Any:
    """A list that holds the one that it replaces says so, and does not repeat it."""
    below = needs[0].inherited.get(name)
    if name not in _LISTS or not value or not below or len("".join(below)) < _WORTH_INHERITING:
        return value
    if all(need.inherited.get(name) == below for need in needs):
        for start in range(len(value) - len(below) + 1):
            if value[start : start + len(below)] == below:
                return [*value[:start], _INHERITED, *value[start + len(below) :]]
    return value


def _laid_over(below: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    result = merged(below, without(values, "vars"))
    # A var may itself be a patch for a var of the hardware, so its nulls have to stay.
    result |= {"vars": {**below.get("vars", {}), **values["vars"]}} if "vars" in values else {}
    return result | {name: None for name in CANNOT_BE_CLEARED if values.get(name, "") is None}


def _can_patch(name: str, below: Any, wanted: Any) -> bool:
    patch = patch_for(below, wanted)
    # In `env` a null is text, and `agents` may be empty only by saying so.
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
