"""The jobs whose own tests a change touches, whatever their `sources` say."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import chain

from pipegen.plan.model import Plan, PlannedJob
from pipegen.project import LoadedProject
from pipegen.selection.model import Change, Reason


def with_changed_tests(
    project: LoadedProject, plan: Plan, change: Change, selected: Collection[PlannedJob]
) -> Iterator[tuple[PlannedJob, Reason]]:
    """Looks only at the jobs that are not selected yet, and reads only the changed test files."""
    jobs = [job for job in plan.jobs() if job.does_work and job not in selected]
    if not jobs or not change.tree:
        return
    if not any(path.endswith(".py") for path in chain(change.files, change.tree.modes)):
        return
    # A project without Python does not pay for the shell reader.
    from pipegen.inventory.changes import ChangedTests
    from pipegen.inventory.collection.suite import Suite

    # `tests.mounts` says which files a command means, so the base's settings count too.
    settings = [each.catalog.settings.model.tests for each in (project, *change.before.projects)]
    for index, own in enumerate(settings):
        if own not in settings[:index]:
            tests = ChangedTests(Suite(change.tree, own), change.files)
            for job in jobs:
                if path := tests.file_of(job, plan):
                    yield job, Reason("tests-changed", f"its tests changed: {path}")
