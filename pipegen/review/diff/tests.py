"""The tests that each pipeline gains and loses, whether the catalogue or the tests changed."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import get_args

from pipegen.data import grouped
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.model import TestFunction
from pipegen.inventory.runs import Inventory
from pipegen.review.diff.model import ChangedTest, TestChange, TestKind
from pipegen.review.diff.partial_losses import PartialLosses
from pipegen.review.diff.renames import earlier_tests
from pipegen.review.diff.sides import Side

_Key = tuple[TestKind, bool, str]
"""What happens, whether that is certain, and in which pipeline."""

_ORDER: tuple[TestKind, ...] = get_args(TestKind)


def empty_inventories(*sides: Side) -> list[Inventory]:
    """Each side's tests, before any pipeline has been added. Rendered files have none."""
    return [
        Inventory(
            Suite(side.tree, side.project.catalog.settings.model.tests if side.project else None)
        )
        for side in sides
        if side.tree
    ]


def compare_tests(
    before: Inventory, after: Inventory, shown: Collection[str]
) -> tuple[TestChange, ...]:
    """Pipelines in which the same happens to the same tests share one change."""
    found: dict[_Key, list[ChangedTest]] = {}
    for key, test in _events(before, after):
        if not key[2] or key[2] in shown:
            found.setdefault(key, []).append(test)
    lost = {test for key, tests in found.items() if key[0] == "lost" for test in tests}
    if unrun := [test for test in found.pop(("unrun", True, ""), ()) if test in lost]:
        found["unrun", True, ""] = unrun
    alike = grouped(found, lambda key: (*key[:2], *found[key])).values()
    changes = [
        TestChange(*keys[0][:2], tuple(key[2] for key in keys if key[2]), found[keys[0]])
        for keys in alike
    ]
    return tuple(sorted(changes, key=lambda c: (_ORDER.index(c.kind), not c.certain)))


def _events(before: Inventory, after: Inventory) -> Iterator[tuple[_Key, ChangedTest]]:
    earlier = earlier_tests(before.tests, after.tests)
    was_unread, is_unread = set(before.unread_files), set(after.unread_files)
    partial_losses = PartialLosses(before, after)
    for test in after.tests:
        now = _pipelines_running(after, test)
        if test in earlier:
            was = _pipelines_running(before, earlier[test])
            if was != now:
                yield from _moves(_changed(after, test, earlier[test], now), was, now)
            still_running = [name for name in was if name in now and now[name] >= was[name]]
            for loss in partial_losses.of(earlier[test], test, still_running):
                changed = _changed(after, test, earlier[test], now)._replace(reason=loss.reason)
                yield (loss.kind, loss.is_certain and was[loss.pipeline], loss.pipeline), changed
        elif test.file not in was_unread:
            changed = _changed(after, test, test, now)
            if now:
                yield from _moves(changed, {}, now)
            else:
                yield ("new-unrun", True, ""), changed
    kept = set(earlier.values())
    for test in (test for test in before.tests if test not in kept):
        kind: TestKind = "unread" if test.file in is_unread else "deleted"
        for pipeline, certain in _pipelines_running(before, test).items():
            yield (kind, certain and kind == "deleted", pipeline), ChangedTest(test.id)


def _moves(
    test: ChangedTest, was: Mapping[str, bool], now: Mapping[str, bool]
) -> Iterator[tuple[_Key, ChangedTest]]:
    """A pipeline that surely ran the test, and now only may, counts as an uncertain loss."""
    if not now:
        yield ("unrun", True, ""), test
    for pipeline, certain in was.items():
        if pipeline not in now:
            yield ("lost", certain, pipeline), test
        elif certain and not now[pipeline]:
            yield ("lost", False, pipeline), test
    for pipeline, certain in now.items():
        if pipeline not in was:
            yield ("gained", certain, pipeline), test


def _changed(
    after: Inventory, test: TestFunction, old: TestFunction, now: Mapping[str, bool]
) -> ChangedTest:
    reason = None if now else "is skipped" if after.runs(test) else after.reason(test)
    return ChangedTest(test.id, old.id if old.id != test.id else None, reason)


def _pipelines_running(inventory: Inventory, test: TestFunction) -> dict[str, bool]:
    """Each with whether that is certain. A test that is sure to be skipped does not run."""
    found: dict[str, bool] = {}
    for run in inventory.runs(test):
        if not run.skipped:
            found[run.pipeline] = run.certain or found.get(run.pipeline, False)
    return found
