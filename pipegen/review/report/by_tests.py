"""Parity by tests: which of the reference's tests each platform runs, under any job's name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from pipegen.data import grouped
from pipegen.inventory.model import TestFunction
from pipegen.inventory.runs import Inventory

_MOST_FOLDERS = 40

Place = tuple[str, str]
"""A platform and a level."""


@dataclass(frozen=True)
class TestShare:
    """How many of some test functions a platform runs."""

    total: int
    covered: int
    maybe: int
    """How many more it may run. They do not count as covered."""

    @property
    def percent(self) -> float | None:
        return percent(self.covered, self.total)


@dataclass(frozen=True)
class TestParity:
    overall: TestShare
    """Here a test is covered if the platform runs it at any level."""
    by_level: Mapping[str, TestShare]


@dataclass(frozen=True)
class Folder:
    name: str
    tests: int
    platforms: Mapping[str, TestShare]
    unrun: int
    """The tests that no pipeline runs, whether or not the report shows that pipeline."""


def percent(part: int, whole: int) -> float | None:
    """Rounded down, so that 100 means that none is missing."""
    return part * 1000 // whole / 10 if whole else None


class TestMap:
    """Where each test runs. A test that is sure to be skipped counts as not run."""

    def __init__(self, inventory: Inventory, places: Collection[Place]) -> None:
        self._tests = inventory.tests
        self._run_somewhere: set[TestFunction] = set()
        self._possible: dict[Place, set[TestFunction]] = defaultdict(set)
        self._certain: dict[Place, dict[TestFunction, list[str]]] = defaultdict(dict)
        """Each test with the jobs that run it."""
        self._by_job: dict[tuple[Place, str], set[TestFunction]] = defaultdict(set)
        by_name = {"/".join(place): place for place in places}
        for test in inventory.tests:
            for run in (run for run in inventory.runs(test) if not run.skipped):
                self._run_somewhere.add(test)
                if place := by_name.get(run.pipeline):
                    self._possible[place].add(test)
                    self._by_job[place, run.job].add(test)
                    if run.certain:
                        self._certain[place].setdefault(test, []).append(run.job)

    def __bool__(self) -> bool:
        """False if no job runs a test that pipegen can see."""
        return bool(self._run_somewhere)

    def parity(self, platform: str, reference: str, levels: Sequence[str]) -> TestParity:
        def share(at: Sequence[str]) -> TestShare:
            wanted = {test for level in at for test in self._certain[reference, level]}
            return self._share(wanted, platform, at)

        return TestParity(share(levels), {level: share([level]) for level in levels})

    def counterparts(self, job: str, reference: str, place: Place) -> tuple[TestShare, list[str]]:
        """How many tests of the reference's job run at `place`, and in which jobs."""
        platform, level = place
        wanted, running = self._by_job[(reference, level), job], self._certain[place]
        jobs = Counter(name for test in wanted for name in running.get(test, ()))
        return self._share(wanted, platform, [level]), sorted(jobs, key=lambda n: (-jobs[n], n))

    def folders(self, platforms: Sequence[str], levels: Sequence[str]) -> Iterator[Folder]:
        for name, tests in sorted(_by_folder(self._tests).items()):
            shares = {platform: self._share(tests, platform, levels) for platform in platforms}
            unrun = sum(test not in self._run_somewhere for test in tests)
            yield Folder(name, len(tests), shares, unrun)

    def _share(
        self, tests: Collection[TestFunction], platform: str, levels: Sequence[str]
    ) -> TestShare:
        places = [(platform, level) for level in levels]
        covered = sum(any(test in self._certain[at] for at in places) for test in tests)
        possible = sum(any(test in self._possible[at] for at in places) for test in tests)
        return TestShare(len(tests), covered, possible - covered)


def _by_folder(tests: Sequence[TestFunction]) -> dict[str, list[TestFunction]]:
    """The largest folders are split into their subfolders, for as long as the table stays short."""
    folders = {"": list(tests)}
    pending = [""]
    while pending:
        pending.remove(name := max(pending, key=lambda folder: len(folders[folder])))
        depth = name.count("/") + 1
        parts = grouped(folders[name], partial(_folder_of, depth=depth))
        if not name or len(folders) - 1 + len(parts) <= _MOST_FOLDERS:
            del folders[name]
            folders |= parts
            pending += parts.keys() - {name}
            pending.sort()
    return {name or "./": own for name, own in folders.items()}


def _folder_of(test: TestFunction, depth: int) -> str:
    return "".join(f"{part}/" for part in test.file.split("/")[:-1][:depth])
