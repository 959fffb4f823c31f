"""The tests that each pipeline gains and loses, whether the catalogue or the tests changed."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple, get_args

from pipegen.data import grouped
from pipegen.inventory.collection.config import may_hold_settings
from pipegen.inventory.collection.python.modules import parse_python
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.model import TestFunction
from pipegen.inventory.runs import Inventory, script_jobs
from pipegen.render.pipeline import RenderedPipeline
from pipegen.review.diff.lost_tests.affected_files import AffectedFiles
from pipegen.review.diff.lost_tests.job_commands import SideTests
from pipegen.review.diff.lost_tests.possible_losses import PossibleLosses
from pipegen.review.diff.model import ChangedTest, TestChange, TestKind
from pipegen.review.diff.renames import earlier_tests
from pipegen.review.diff.sides import Side, changed_paths, sharing_files
from pipegen.text.secrets import Secrets

_ORDER: tuple[TestKind, ...] = get_args(TestKind)


class _Event(NamedTuple):
    kind: TestKind
    certain: bool
    pipeline: str = ""
    """Empty for a test that runs nowhere."""


class TestComparison:
    """Takes one pipeline at a time. It reads only the test files that the change can affect."""

    def __init__(self, base: Side, head: Side) -> None:
        assert base.tree and head.tree
        changed = changed_paths(base.tree, head.tree)
        old_tree, new_tree = sharing_files(base.tree, head.tree, changed)
        old_settings, new_settings = (
            side.project.catalog.settings.model.tests if side.project else None
            for side in (base, head)
        )
        parse = cache(parse_python)  # most files are the same on both sides
        self._before = before = SideTests(Suite(old_tree, old_settings), changed, parse)
        self._after = after = SideTests(Suite(new_tree, new_settings), changed, parse)
        if head.suite:
            after.suite.share_with(head.suite, but=())
        affected = AffectedFiles(before.definitions, after.definitions)
        self._affected, self._edited = affected.by(changed), affected.by_name
        if ((old_settings and old_settings.helpers) or {}) != (
            (new_settings and new_settings.helpers) or {}
        ):
            self._affected.update(before.suite.tree.python_files, after.suite.tree.python_files)
        before.suite.share_with(after.suite, but=self._affected)

    def add(self, old: RenderedPipeline | None, new: RenderedPipeline | None) -> None:
        for side, pipeline in ((self._before, old), (self._after, new)):
            if pipeline and side.suite.tree.python_files:
                side.jobs += script_jobs(pipeline)

    def result(self, shown: Collection[str], secrets: Secrets) -> tuple[TestChange, ...]:
        """Pipelines in which the same happens to the same tests share one change."""
        before, after = self._before, self._after
        if self._scripts_do_the_same():
            if before.jobs == after.jobs and not self._affected:
                return ()
            before.share_traces(after)
        for side in (before, after):
            side.inventory.add_jobs(side.jobs)
        before.suite.only = after.suite.only = self._files_to_compare()
        found: dict[_Event, list[ChangedTest]] = {}
        for event, test in self._events(shown):
            found.setdefault(event, []).append(test._replace(reason=secrets.hide(test.reason)))
        alike = grouped(found, lambda event: (event.kind, event.certain, *found[event])).values()
        changes = [
            TestChange(first.kind, first.certain, names if first.pipeline else (), found[first])
            for events in alike
            for first, names in [(events[0], tuple(event.pipeline for event in events))]
        ]
        return tuple(sorted(changes, key=lambda c: (_ORDER.index(c.kind), not c.certain)))

    def _scripts_do_the_same(self) -> bool:
        """Whether a script runs the same commands, with the same settings, in both trees."""
        old, new = self._before.suite, self._after.suite
        return (
            old.tree.tree.modes == new.tree.tree.modes
            and old.mounts == new.mounts
            and not any(map(may_hold_settings, self._after.changed_files))
            and not any(self._after.changed_scripts(job.script) for job in self._after.jobs)
        )

    def _files_to_compare(self) -> set[str]:
        """The affected files, and those of each command that only one side has."""
        files = set(self._affected)
        for side, other in ((self._before, self._after), (self._after, self._before)):
            same = {each.key for each in other.commands}
            searches = {e.command.selection.search for e in side.commands if e.key not in same}
            files.update(*(search.files for search in searches))
        return files

    def _events(self, shown: Collection[str]) -> Iterator[tuple[_Event, ChangedTest]]:
        before, after = self._before.inventory, self._after.inventory
        earlier = earlier_tests(before.tests, after.tests)
        was_unread, is_unread = set(before.unread_files), set(after.unread_files)
        losses = PossibleLosses(self._before, self._after, self._edited)
        for test in after.tests:
            old = earlier.get(test)
            if not old and test.file in was_unread:
                continue
            everywhere = _pipelines_running(after, test)
            now = {name: everywhere[name] for name in everywhere if name in shown}
            was = _pipelines_running(before, old, shown) if old else {}
            changed = ChangedTest(test.id, old.id if old and old.id != test.id else None)
            if not everywhere and (was or not old):
                reason = "is skipped" if after.runs(test) else after.reason(test)
                changed = changed._replace(reason=reason)
                yield _Event("unrun" if old else "new-unrun", True), changed
            for name, certain in was.items():
                if name not in now:
                    yield _Event("lost", certain, name), changed
                elif old and (loss := losses.of(old, test, name, certain, now[name])):
                    event = _Event(loss.kind, loss.is_certain, name)
                    yield event, changed._replace(reason=loss.reason)
            yield from ((_Event("gained", now[n], n), changed) for n in now if n not in was)
        kept = set(earlier.values())
        for test in (test for test in before.tests if test not in kept):
            kind: TestKind = "unread" if test.file in is_unread else "deleted"
            for name, certain in _pipelines_running(before, test, shown).items():
                yield _Event(kind, certain and kind == "deleted", name), ChangedTest(test.id)


def _pipelines_running(
    inventory: Inventory, test: TestFunction, among: Collection[str] | None = None
) -> dict[str, bool]:
    """Each with whether that is certain. A test that is sure to be skipped does not run."""
    found: dict[str, bool] = {}
    for run in inventory.runs(test):
        if not run.skipped and (among is None or run.pipeline in among):
            found[run.pipeline] = run.certain or found.get(run.pipeline, False)
    return found
