"""Finds the removed steps and tests that were only renamed or moved."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from itertools import product
from typing import Generic, TypeVar

from pipegen.data import grouped, listed, strings_with, without
from pipegen.inventory.files import base_name
from pipegen.inventory.model import TestFunction
from pipegen.lock.differences import canonical
from pipegen.lock.snapshot import Part, PartName, Snapshot, siblings
from pipegen.yaml.scalars import as_text

T = TypeVar("T", bound=Hashable)

_NAMING_FIELDS = ("key", "label", "group")
_LEAST_SIMILARITY = 0.6
_MOST_PAIRS_TRIED = 10_000  # among the tests of one file or one name


class _Pairing(Generic[T]):
    """Pairs old items with new ones, each at most once. Try the surest clue first."""

    def __init__(self, old: Iterable[T], new: Iterable[T]) -> None:
        self.old, self.new = dict.fromkeys(old), dict.fromkeys(new)
        """The items that have no partner yet."""
        self.pairs: dict[T, T] = {}

    def by_clue(self, clue: Callable[[T], Hashable | None]) -> None:
        """Pair the items that have the same clue, in order. None is no clue."""
        waiting = {key: deque(items) for key, items in grouped(self.old, clue).items()}
        waiting.pop(None, None)
        for item in list(self.new) if waiting else ():
            if candidates := waiting.get(clue(item)):
                self._pair(candidates.popleft(), item)

    def by_content(
        self, candidates: Iterable[tuple[T, T]], content: Callable[[T], Iterable[object]]
    ) -> None:
        """Pair the candidates that have most of their content in common."""
        content_of = cache(lambda item: set(content(item)))
        for old, new in candidates if self.old and self.new else ():
            if old in self.old and new in self.new:
                one, other = content_of(old), content_of(new)
                if len(one & other) >= _LEAST_SIMILARITY * len(one | other):
                    self._pair(old, new)

    def _pair(self, old: T, new: T) -> None:
        self.pairs[old] = new
        del self.old[old], self.new[new]


def renamed_steps(before: Snapshot, after: Snapshot) -> dict[PartName, PartName]:
    """The new name for each old one."""
    pairing = _Pairing(
        (part for name, part in before.items() if name not in after),
        (part for name, part in after.items() if name not in before),
    )
    if not (pairing.old and pairing.new):
        return {}

    def by_text(text: Callable[[Part], str]) -> None:
        pairing.by_clue(lambda part: (part.name.role, found) if (found := text(part)) else None)

    def renames() -> dict[PartName, PartName]:
        return {old.name: new.name for old, new in pairing.pairs.items()}

    by_text(lambda part: as_text(part.fields.get("key")))
    by_text(_fields_but_names)
    by_text(_commands)
    by_text(lambda part: as_text(part.fields.get("label")))
    pairing.by_content(_sharing_a_rare_word(before, after), lambda part: _commands(part).split())

    new_names, old_members, new_members = renames(), siblings(before), siblings(after)

    def members(group: Part) -> list[PartName]:
        names = old_members.get(group.name) or new_members.get(group.name, [])
        return [new_names.get(name, name) for name in names]

    def with_main_new_group(old: Part) -> list[tuple[Part, Part]]:
        groups = Counter(after[name].group for name in members(old) if name in after)
        return [(old, after[name]) for name, _ in groups.most_common(1) if name]

    pairing.by_content([pair for old in pairing.old for pair in with_main_new_group(old)], members)
    return renames()


def _sharing_a_rare_word(before: Snapshot, after: Snapshot) -> Iterator[tuple[Part, Part]]:
    """Old and new steps whose commands share words that no other step has, the most first."""
    old_owner, new_owner = _unique_words(before), _unique_words(after)
    votes = Counter((old_owner[word], new) for word, new in new_owner.items() if word in old_owner)
    for (old, new), _ in votes.most_common():
        if old.role == new.role:
            yield before[old], after[new]


def _fields_but_names(part: Part) -> str:
    if part.job is None:
        return ""  # bare groups are all alike
    return canonical(without(part.fields, *_NAMING_FIELDS))


def _commands(part: Part) -> str:
    """What a step runs. In a rendered file that may lie in a wrapper script's variable."""
    if part.job is None:
        return ""
    if part.job.planned:
        return "\n".join(part.job.planned.spec.commands or ())
    if commands := listed(part.job.step.get("commands")):
        return "\n".join(text for _, text in strings_with("", [commands, part.fields.get("env")]))
    return ""


def _unique_words(parts: Snapshot) -> dict[str, PartName]:
    """The words that only one step's commands have, each with that step."""
    owners: dict[str, PartName | None] = {}
    for name, part in parts.items():
        for word in dict.fromkeys(_commands(part).split()):
            owners[word] = None if word in owners else name
    return {word: name for word, name in owners.items() if name}


def earlier_tests(
    before: Sequence[TestFunction], after: Sequence[TestFunction]
) -> dict[TestFunction, TestFunction]:
    """The old version of each test of `after` that is not new."""
    pairing = _Pairing(before, after)

    def with_the_same(
        clue: Callable[[TestFunction], str],
    ) -> Iterator[tuple[TestFunction, TestFunction]]:
        added = grouped(pairing.new, clue)
        for key, removed in grouped(pairing.old, clue).items():
            if len(removed) * len(added.get(key, ())) <= _MOST_PAIRS_TRIED:
                yield from product(removed, added.get(key, ()))

    pairing.by_clue(lambda test: test.id)
    pairing.by_clue(lambda test: (base_name(test.file), test.name, test.fingerprint))
    pairing.by_clue(lambda test: (test.name, test.fingerprint))
    pairing.by_clue(lambda test: (test.file, test.fingerprint))
    pairing.by_clue(lambda test: test.fingerprint)
    pairing.by_clue(lambda test: (base_name(test.file), test.name))
    # Moved and edited, then renamed and edited.
    pairing.by_content(with_the_same(lambda test: test.name.rpartition("::")[2]), _words)
    pairing.by_content(with_the_same(lambda test: test.file), _words)
    return {new: old for old, new in pairing.pairs.items()}


def _words(test: TestFunction) -> set[bytes]:
    """The words of its arguments and body."""
    return set(re.findall(rb"\w+", test.source.partition(b"(")[2]))
