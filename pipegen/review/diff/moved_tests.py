"""Finds the tests that were only moved or renamed, which are no loss."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Hashable, Sequence

from pipegen.data import grouped
from pipegen.inventory.model import TestFunction
from pipegen.review.diff.renames import are_similar

_MOST_PAIRS_TRIED = 10_000  # in one file


def earlier_versions(
    before: Sequence[TestFunction], after: Sequence[TestFunction]
) -> dict[TestFunction, TestFunction]:
    """For each test of `after` that `before` has too, the test that it was."""
    old, new = dict.fromkeys(before), dict.fromkeys(after)
    pairs: dict[TestFunction, TestFunction] = {}

    def pair(was: TestFunction, now: TestFunction) -> None:
        pairs[now] = was
        del old[was], new[now]

    def match(clue: Callable[[TestFunction], Hashable]) -> None:
        waiting = {key: deque(tests) for key, tests in grouped(old, clue).items()}
        for test in list(new) if old else ():
            if candidates := waiting.get(clue(test)):
                pair(candidates.popleft(), test)

    def match_similar(clue: Callable[[TestFunction], Hashable]) -> None:
        added = grouped(new, clue)
        for key, removed in grouped(old, clue).items():
            if 0 < len(removed) * len(added.get(key, ())) <= _MOST_PAIRS_TRIED:
                words = {test: _words(test) for test in (*removed, *added[key])}
                for was in removed:
                    alike = (
                        t for t in added[key] if t in new and are_similar(words[was], words[t])
                    )
                    if now := next(alike, None):
                        pair(was, now)

    # From the surest clue to the weakest.
    match(lambda test: test.id)
    match(lambda test: (_file_name(test), test.name, test.fingerprint))
    match(lambda test: (test.name, test.fingerprint))
    match(lambda test: (test.file, test.fingerprint))
    match(lambda test: test.fingerprint)
    match(lambda test: (_file_name(test), test.name))
    match_similar(lambda test: test.name.rpartition("::")[2])  # moved and edited
    match_similar(lambda test: test.file)  # renamed and edited
    return pairs


def _file_name(test: TestFunction) -> str:
    return test.file.rpartition("/")[2]


def _words(test: TestFunction) -> set[bytes]:
    """Of its arguments and body."""
    return set(re.findall(rb"\w+", test.source.partition(b"(")[2]))
