"""The files of a repository, for asking whether a path or a glob matches any."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from pipegen.buildkite.globs import compile_glob
from pipegen.catalog.paths import PathPattern

_LITERAL_START = re.compile(r"[^*?[{\\]*")


class Tree:
    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = sorted(paths)
        self._answers: dict[tuple[str, str], bool] = {}

    def has_path(self, pattern: PathPattern) -> bool:
        """An entry of `sources`, which also matches everything below it."""
        return self._any("path", pattern.text, pattern.matches)

    def has_glob(self, glob: str) -> bool:
        return self._any("glob", glob, compile_glob(glob).matches)

    def has_folder(self, path: str) -> bool:
        return any(self._starting_with(f"{path}/"))

    def neighbours(self, path: str) -> list[str]:
        """What is in the folder in which `path` would be."""
        folder = path[: path.rfind("/") + 1]
        below = (name.removeprefix(folder) for name in self._starting_with(folder))
        return list(dict.fromkeys("".join(name.partition("/")[:2]) for name in below))

    def _any(self, kind: str, text: str, matches: Callable[[str], bool]) -> bool:
        if (kind, text) not in self._answers:
            start = _LITERAL_START.findall(text)[0]
            self._answers[kind, text] = any(map(matches, self._starting_with(start)))
        return self._answers[kind, text]

    def _starting_with(self, start: str) -> Iterator[str]:
        later = (self._paths[i] for i in range(bisect_left(self._paths, start), len(self._paths)))
        return takewhile(lambda path: path.startswith(start), later)
