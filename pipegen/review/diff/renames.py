"""Which removed steps live on under new names. No pair is tried that an index does not suggest."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable

from pipegen.data import listed, strings_with, without
from pipegen.differences import canonical
from pipegen.review.snapshot import Outline, Part, PartName, siblings
from pipegen.yaml.scalars import as_text

_NAMING_FIELDS = ("key", "label", "group")
_LEAST_SIMILARITY = 0.6


def find_renames(before: Outline, after: Outline) -> dict[PartName, PartName]:
    """The new name for each old one."""
    matcher = _Matcher(before, after)
    # From the surest sign to the weakest.
    matcher.match(lambda part: as_text(part.fields.get("key")))
    matcher.match(_all_but_names)
    matcher.match(_work)
    matcher.match(lambda part: as_text(part.fields.get("label")))
    matcher.match_similar()
    matcher.match_groups()
    return matcher.renames


class _Matcher:
    def __init__(self, before: Outline, after: Outline) -> None:
        self._before, self._after = before, after
        self._removed = {name: part for name, part in before.items() if name not in after}
        self._added = {name: part for name, part in after.items() if name not in before}
        self.renames: dict[PartName, PartName] = {}

    def match(self, sign: Callable[[Part], str]) -> None:
        """Pair the parts that show the same sign, in order."""
        waiting: dict[tuple[str, str], deque[PartName]] = {}
        for name, part in self._removed.items():
            if shown := sign(part):
                waiting.setdefault((name.role, shown), deque()).append(name)
        for name, part in list(self._added.items()):
            if candidates := waiting.get((name.role, sign(part))):
                self._pair(candidates.popleft(), name)

    def match_similar(self) -> None:
        """Pair steps that do much the same, and share a word that no other step has."""
        if not self._removed or not self._added:
            return
        old_owner, new_owner = _sole_owners(self._before), _sole_owners(self._after)
        votes = Counter(
            (old_owner[word], new) for word, new in new_owner.items() if word in old_owner
        )
        for (old, new), _ in votes.most_common():
            if old not in self._removed or new not in self._added or old.role != new.role:
                continue
            if _similar(_work(self._before[old]).split(), _work(self._after[new]).split()):
                self._pair(old, new)

    def match_groups(self) -> None:
        """Pair groups that have much the same members."""
        old_members, new_members = siblings(self._before), siblings(self._after)
        for old in list(self._removed):
            members = [self.renames.get(name, name) for name in old_members.get(old, ())]
            homes = Counter(self._after[name].group for name in members if name in self._after)
            for new, _ in homes.most_common(1):
                if new and new in self._added and _similar(members, new_members[new]):
                    self._pair(old, new)

    def _pair(self, old: PartName, new: PartName) -> None:
        self.renames[old] = new
        del self._removed[old], self._added[new]


def _all_but_names(part: Part) -> str:
    if part.job is None:
        return ""  # bare groups are all alike
    return canonical(without(part.fields, *_NAMING_FIELDS))


def _work(part: Part) -> str:
    """What a step runs. In a rendered file that may lie in a wrapper script's variable."""
    if part.job is None:
        return ""
    if part.job.planned:
        return "\n".join(part.job.planned.spec.commands or ())
    if commands := listed(part.job.step.get("commands")):
        return "\n".join(text for _, text in strings_with("", [commands, part.fields.get("env")]))
    return ""


def _sole_owners(parts: Outline) -> dict[str, PartName]:
    owners: dict[str, PartName | None] = {}
    for name, part in parts.items():
        for word in dict.fromkeys(_work(part).split()):
            owners[word] = None if word in owners else name
    return {word: name for word, name in owners.items() if name}


def _similar(one: Iterable[object], other: Iterable[object]) -> bool:
    first, second = set(one), set(other)
    return len(first & second) >= _LEAST_SIMILARITY * len(first | second)
