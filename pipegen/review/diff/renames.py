"""Finds the removed steps that were only renamed. Indexes keep this linear in the steps."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable

from pipegen.data import listed, strings_with, without
from pipegen.lock.differences import canonical
from pipegen.lock.snapshot import Part, PartName, Snapshot, siblings
from pipegen.yaml.scalars import as_text

_NAMING_FIELDS = ("key", "label", "group")
_LEAST_SIMILARITY = 0.6


def find_renames(before: Snapshot, after: Snapshot) -> dict[PartName, PartName]:
    """The new name for each old one."""
    matcher = _RenameFinder(before, after)
    # From the surest clue to the weakest.
    matcher.match(lambda part: as_text(part.fields.get("key")))
    matcher.match(_fields_but_names)
    matcher.match(_commands)
    matcher.match(lambda part: as_text(part.fields.get("label")))
    matcher.match_similar()
    matcher.match_groups()
    return matcher.renames


class _RenameFinder:
    def __init__(self, before: Snapshot, after: Snapshot) -> None:
        self._before, self._after = before, after
        self._removed = {name: part for name, part in before.items() if name not in after}
        self._added = {name: part for name, part in after.items() if name not in before}
        self.renames: dict[PartName, PartName] = {}

    def match(self, clue: Callable[[Part], str]) -> None:
        """Pair the parts for which `clue` gives the same text, in order."""
        waiting: dict[tuple[str, str], deque[PartName]] = {}
        for name, part in self._removed.items():
            if shown := clue(part):
                waiting.setdefault((name.role, shown), deque()).append(name)
        for name, part in list(self._added.items()):
            if candidates := waiting.get((name.role, clue(part))):
                self._pair(candidates.popleft(), name)

    def match_similar(self) -> None:
        """Pair steps with similar commands that share a word that no other step has."""
        if not self._removed or not self._added:
            return
        old_owner, new_owner = _unique_words(self._before), _unique_words(self._after)
        votes = Counter(
            (old_owner[word], new) for word, new in new_owner.items() if word in old_owner
        )
        for (old, new), _ in votes.most_common():
            if old not in self._removed or new not in self._added or old.role != new.role:
                continue
            if are_similar(
                _commands(self._before[old]).split(), _commands(self._after[new]).split()
            ):
                self._pair(old, new)

    def match_groups(self) -> None:
        """Pair groups that have mostly the same members."""
        old_members, new_members = siblings(self._before), siblings(self._after)
        for old in list(self._removed):
            members = [self.renames.get(name, name) for name in old_members.get(old, ())]
            new_groups = Counter(self._after[name].group for name in members if name in self._after)
            for new, _ in new_groups.most_common(1):
                if new and new in self._added and are_similar(members, new_members[new]):
                    self._pair(old, new)

    def _pair(self, old: PartName, new: PartName) -> None:
        self.renames[old] = new
        del self._removed[old], self._added[new]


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


def are_similar(one: Iterable[object], other: Iterable[object]) -> bool:
    first, second = set(one), set(other)
    return len(first & second) >= _LEAST_SIMILARITY * len(first | second)
