"""Path lists, as in `sources` and `changes`: folders, files, globs, named sets and exclusions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from pipegen import limits
from pipegen.buildkite.globs import SPECIAL, GlobError, compile_glob
from pipegen.findings import Finding, PipegenError, nearest
from pipegen.repository.paths import PathPattern
from pipegen.yaml.location import Location

_SURELY_A_TYPO = 0.8


class PathSets:
    """The `paths` of the settings."""

    def __init__(
        self, sets: Mapping[str, Sequence[str]], location: Location, findings: list[Finding]
    ) -> None:
        self._sets = sets
        self._location = location
        self._findings = findings
        self._expanded: dict[str, tuple[PathPattern, ...] | None] = {}
        self._lists: dict[tuple[tuple[str, ...], Location], tuple[PathPattern, ...]] = {}
        self._depth = 0
        for name in sets:
            self._named(name, location)

    def expand(self, entries: Iterable[str], location: Location) -> tuple[PathPattern, ...]:
        """The patterns that a list at `location` stands for."""
        key = (tuple(entries), location)
        if key not in self._lists:  # a job has the same list in each of its pipelines
            found = (self._entry(entry, location.at(index)) for index, entry in enumerate(key[0]))
            self._lists[key] = tuple(dict.fromkeys(chain.from_iterable(found)))
        return self._lists[key]

    def _entry(self, entry: str, location: Location) -> Iterator[PathPattern]:
        excludes, text = entry.startswith("!"), entry.removeprefix("!")
        if text not in self._sets:
            if fault := self._fault(text):
                self._findings.append(location.finding("bad-path", fault))
            else:
                segments = (part for part in text.split("/") if part not in ("", "."))
                yield PathPattern("/".join(segments), excludes, location)
            return
        for pattern in self._named(text, location):
            if excludes and pattern.excludes:
                message = f'"{text}" has exclusions of its own, so it cannot be excluded'
                self._findings.append(location.finding("bad-path", message))
            yield PathPattern(pattern.text, excludes or pattern.excludes, pattern.location)

    def _named(self, name: str, used_at: Location) -> tuple[PathPattern, ...]:
        if name not in self._expanded:
            if self._depth == limits.NESTING:
                message = f"path sets are nested deeper than the limit of {limits.NESTING}"
                raise PipegenError([*self._findings, used_at.finding("input-limit", message)])
            self._expanded[name] = None
            self._depth += 1
            self._expanded[name] = self.expand(self._sets[name], self._location.at(name))
            self._depth -= 1
        if (patterns := self._expanded[name]) is None:
            message = f'the path set "{name}" includes itself; write {name}/ for a folder'
            self._findings.append(used_at.finding("bad-path", message))
        return patterns or ()

    def _fault(self, text: str) -> str | None:
        if not text or ".." in text.split("/"):
            return "expected a path from the root of the repository"
        if SPECIAL.isdisjoint(text):
            # A misspelt set would be a path that never changes, and the job would never run.
            is_bare = "/" not in text and "." not in text
            if is_bare and self._sets and (meant := nearest(text, self._sets, _SURELY_A_TYPO)):
                return f'no path set "{text}"; did you mean "{meant}"? Write ./{text} for a path'
            return None
        try:
            compile_glob(text)
        except GlobError as error:
            return f"bad glob: {error}"
        return None
