"""Many patterns against many paths, without trying every pair."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate

from pipegen.buildkite.globs import compile_glob
from pipegen.catalog.paths import PathPattern

_CHARACTER_SET_OR_ESCAPE = re.compile(r"\\.?|\[(?:\\.|[^\]])*\]", re.DOTALL)
_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
_MOST_ALTERNATIVES = 64


class PathIndex:
    """A set of paths is an integer, with one bit for each path."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted(set(map(_composed, paths)))
        self._known: dict[str, int] = {}

    def covered(self, patterns: Sequence[PathPattern], *, by_parents: bool = False) -> int:
        """The paths that are included and not excluded. Exclusions alone exclude from everything.

        With `by_parents`, a path also stands for all that is below it, as a submodule does.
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

    @property
    def everything(self) -> int:
        return (1 << len(self.paths)) - 1

    def describe(self, chosen: int) -> str:
        """The first path of a set that is not empty, and how many more it has."""
        first, others = self.paths[(chosen & -chosen).bit_length() - 1], chosen.bit_count() - 1
        return f"{first} and {others:,} more" if others else first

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
        folders = accumulate(pattern.text.split("/")[:-1], "{}/{}".format)
        return sum(self._exactly(_composed(folder)) for folder in folders)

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
        """The paths that might match: those that have the rarest piece of text in the shape."""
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
    shapes, pending = [], [_CHARACTER_SET_OR_ESCAPE.sub("*", glob)]
    while pending:
        if not (braces := _INNERMOST_BRACES.search(shape := pending.pop())):
            shapes.append(shape)
            continue
        options = braces[1].split(",")
        if len(shapes) + len(pending) + len(options) > _MOST_ALTERNATIVES:
            options = ["*"]
        pending += [shape[: braces.start()] + option + shape[braces.end() :] for option in options]
    return shapes


def _composed(path: str) -> str:
    """macOS and some editors spell an accented letter as two characters."""
    return unicodedata.normalize("NFC", path)
