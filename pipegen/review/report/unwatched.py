"""The tracked files that no job watches. A change to one of them may run every job."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from pipegen.inventory.collection.suite import Suite
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError
from pipegen.repository.tree import Tree, lineage
from pipegen.selection.definitions import catalogue_files
from pipegen.selection.inputs import ChangedInputs
from pipegen.selection.model import Change


@dataclass(frozen=True)
class Unwatched:
    folders: dict[str, int]
    """The highest folders in which no job watches anything, with their unwatched files' count."""
    files: tuple[str, ...]
    """The unwatched files of other folders."""


def find_unwatched(project: LoadedProject, suite: Suite) -> Unwatched:
    """Nothing if no job has `sources`, since every job then runs for every file."""
    if not any(job.sources for plan in project.plans() for job in plan.jobs()):
        return Unwatched({}, ())
    tree = suite.tree.tree
    tracked = set(tree.modes)
    with suppress(GitError):
        tracked &= Tree.of(tree.repository).modes.keys() or tracked
    own_files = set(catalogue_files(project, Change(tuple(tracked), tuple(suite.tree.opaque))))
    each_platform = [
        ChangedInputs.of_any_change(project, p, suite) for p in project.catalog.platforms
    ]
    ignored = tracked.intersection(*(inputs.ignored for inputs in each_platform))
    unwatched = tracked.intersection(each_platform[0].unwatched(watched=own_files | ignored))
    with_watched = {above for path in tracked - unwatched - ignored for above in lineage(path)}
    highest = {
        path: next(above for above in lineage(path) if above not in with_watched)
        for path in sorted(unwatched)
    }
    folders = Counter(f"{above}/" for path, above in highest.items() if above != path)
    return Unwatched(dict(folders), tuple(path for path in highest if highest[path] == path))
