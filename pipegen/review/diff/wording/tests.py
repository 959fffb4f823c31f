"""Tests that are gained and lost, as headings and lines."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pipegen.findings import counted, some_of
from pipegen.review.diff.model import ChangedTest, Section, TestChange
from pipegen.review.folders import common_folders

_MOST_LINES = 10
_MOST_FOLDERS = 3
_VERBS = {
    "lost": ("no longer runs", "no longer run", "may no longer run"),
    "gained": ("now runs", "now run", "may now run"),
}
"""For one pipeline, for several, and where it is not certain."""


def sections_on_tests(changes: Iterable[TestChange]) -> Iterator[Section]:
    listed: set[ChangedTest] = set()
    for change in changes:
        # The tests that now run nowhere come first, and need not be named again for each pipeline.
        others = [test for test in change.tests if test not in listed]
        yield Section("", _title(change), list(_lines(others, "-+"[change.kind == "gained"])))
        listed.update(change.tests if change.kind == "unrun" else ())


def _title(change: TestChange) -> str:
    count = len(change.tests)
    folders = [folder or "." for folder in common_folders(test.file for test in change.tests)]
    where = f"in {some_of(folders, _MOST_FOLDERS)}"
    runs = "runs" if count == 1 else "run"
    if change.kind == "unrun":
        return f"{counted(count, 'test')} {where} now {runs} nowhere"
    if change.kind == "new-unrun":
        return f"{counted(count, 'new test')} {where} {runs} nowhere"
    one, several, perhaps = _VERBS["gained" if change.kind == "gained" else "lost"]
    verb = perhaps if not change.certain else one if len(change.pipelines) == 1 else several
    cause = {"deleted": " (deleted)", "unread": " (their files cannot be read)"}.get(
        change.kind, ""
    )
    what = ("some cases of " if change.kind == "lost-cases" else "") + counted(count, "test")
    return f"{', '.join(change.pipelines)} {verb} {what} {where}{cause}"


def _lines(tests: Sequence[ChangedTest], sign: str) -> Iterator[str]:
    """A few tests are named. Many are counted by file."""
    if len(tests) <= _MOST_LINES:
        entries = [(test.id, test.reason) for test in tests]
    else:
        counts = Counter((test.file, test.reason) for test in tests).most_common()
        entries = [(f"{file}: {counted(count, 'test')}", why) for (file, why), count in counts]
    for name, reason in entries[:_MOST_LINES]:
        yield f"{sign} {name}  ({reason})" if reason else f"{sign} {name}"
    if len(entries) > _MOST_LINES:
        yield f"  and {counted(len(entries) - _MOST_LINES, 'more file')}"
