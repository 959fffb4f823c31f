"""The one path matcher: a pattern, and an index that matches many patterns against many paths."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, islice

from pipegen.buildkite.globs import SPECIAL, alternatives, compile_glob
from pipegen.yaml.location import Location

_MOST_ALTERNATIVES = 64


@dataclass(frozen=True)
class PathPattern:
    """Matches a path from the repository's root, and everything below it."""

    text: str
    excludes: bool
    location: Location

    @property
    def is_glob(self) -> bool:
        return not SPECIAL.isdisjoint(self.text)

    def matches(self, path: str) -> bool:
        if not self.text or path == self.text or path.startswith(f"{self.text}/"):
            return True
        return self.is_glob and compile_glob(f"{self.text}{{,/**}}").matches(path)

    def may_match_below(self, folder: str) -> bool:
        """For a submodule or a link, whose files git does not list."""
        if self.matches(folder) or self.text.startswith(f"{folder}/"):
            return True
        return self.is_glob and compile_glob(self.text).may_start_with(f"{folder}/")


class PathIndex:
    """Matches patterns against many paths. A result is a bit set, with one bit for each path."""

    def __init__(self, paths: Iterable[str], folders: Iterable[str] = ()) -> None:
        """`folders` stand for files that are not listed, as a submodule does."""
        self.folders = set(map(_composed, folders))
        self.paths = sorted({*map(_composed, paths), *self.folders})
        self._known: dict[str, int] = {}
        self._known_below: dict[str, int] = {}

    def covered(self, patterns: Sequence[PathPattern], *, by_parents: bool = False) -> int:
        """The paths that are included and not excluded. Exclusions alone exclude from everything.

        With `by_parents`, a path also counts if a pattern may match something below it.
        """
        included = excluded = 0
        for pattern in patterns:
            if pattern.excludes:
                excluded |= self._matching(pattern)
            else:
                included |= self._matching(pattern) | (by_parents and self._parents(pattern))
        if patterns and all(pattern.excludes for pattern in patterns):
            included = self.everything
        return included & ~excluded

    def wholly_covered(self, patterns: Sequence[PathPattern]) -> int:
        """As `covered`, but without the folders from which something may be excluded."""
        found = self.covered(patterns)
        for pattern in (pattern for pattern in patterns if pattern.excludes):
            found &= ~self._parents(pattern)
        return found

    @property
    def everything(self) -> int:
        return (1 << len(self.paths)) - 1

    def members(self, chosen: int) -> list[str]:
        return [
            path for path, bit in zip(self.paths, f"{chosen:b}"[::-1], strict=False) if bit == "1"
        ]

    def describe(self, chosen: int) -> str:
        """The first path of a set that is not empty, and how many more it has."""
        first, others = self.paths[(chosen & -chosen).bit_length() - 1], chosen.bit_count() - 1
        return f"{first} and {others:,} more" if others else first

    def bits_of(self, paths: Iterable[str]) -> int:
        """The opposite of `members`. Paths that the index does not have are left out."""
        return sum(map(self._exactly, set(map(_composed, paths))))

    def has_glob(self, glob: str) -> bool:
        """Whether the glob matches a whole path, which is how `if_changed` matches."""
        glob = _composed(glob)
        return any(compile_glob(glob).matches(self.paths[i]) for i in self._glob_candidates(glob))

    def names_in(self, folder: str) -> list[str]:
        """The files and folders directly in `folder`. The name of a folder ends in a slash."""
        prefix = folder and f"{folder}/"
        below = (self.paths[index].removeprefix(prefix) for index in self._starting_with(prefix))
        return list(dict.fromkeys("".join(path.partition("/")[:2]) for path in below))

    def _matching(self, pattern: PathPattern) -> int:
        if pattern.text not in self._known:
            self._known[pattern.text] = self._find(replace(pattern, text=_composed(pattern.text)))
        return self._known[pattern.text]

    def _find(self, pattern: PathPattern) -> int:
        below = self._starting_with(pattern.text and f"{pattern.text}/")
        found = self._exactly(pattern.text) | ((1 << len(below)) - 1) << below.start
        if pattern.is_glob:
            for index in self._glob_candidates(pattern.text):
                found |= pattern.matches(self.paths[index]) << index
        return found

    def _parents(self, pattern: PathPattern) -> int:
        """The paths above the pattern. Any may be a submodule, which a file list does not show."""
        if (text := _composed(pattern.text)) not in self._known_below:
            folders = set(accumulate(text.split("/")[:-1], "{}/{}".format))
            folders.update(filter(replace(pattern, text=text).may_match_below, self.folders))
            self._known_below[text] = sum(map(self._exactly, folders))
        return self._known_below[text]

    def _exactly(self, path: str) -> int:
        index = bisect_left(self.paths, path)
        return (self.paths[index : index + 1] == [path]) << index

    def _starting_with(self, prefix: str) -> range:
        def start(path: str) -> str:
            return path[: len(prefix)]

        return range(bisect_left(self.paths, prefix), bisect_right(self.paths, prefix, key=start))

    def _glob_candidates(self, glob: str) -> set[int]:
        return {index for shape in _shapes(glob) for index in self._candidates(shape)}

    def _candidates(self, shape: str) -> Iterator[int]:
        """The paths that might match. They are looked up by the rarest literal part of `shape`."""
        prefix, *stretches = re.split(r"[*?]+", shape)
        stretches = [stretch.lstrip("/") for stretch in stretches]  # `**/` can match nothing
        holders: list[Sequence[int]] = [self._starting_with(prefix)]
        holders += (
            self._by_trigram.get(part, ()) for text in stretches for part in _trigrams(text)
        )
        longest = max(stretches, key=len, default="")
        return (index for index in min(holders, key=len) if longest in self.paths[index])

    @cached_property
    def _by_trigram(self) -> dict[str, list[int]]:
        holders: dict[str, list[int]] = {}
        for index, path in enumerate(self.paths):
            for part in _trigrams(path):
                holders.setdefault(part, []).append(index)
        return holders


def _trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(len(text) - 2)}


def _shapes(glob: str) -> list[str]:
    """Globs of only text, `*` and `?`, which together match at least what `glob` does."""
    choices = list(islice(alternatives(glob), _MOST_ALTERNATIVES + 1))
    if len(choices) > _MOST_ALTERNATIVES:
        return ["*"]
    return ["".join(token if len(token) == 1 else "*" for token in tokens) for tokens in choices]


def _composed(path: str) -> str:
    """macOS and some editors spell an accented letter as two characters."""
    return unicodedata.normalize("NFC", path)
