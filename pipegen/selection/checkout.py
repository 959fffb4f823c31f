"""The repository that holds a project's code and tests. The catalogue may be in another one."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pipegen.catalog.bundled import is_example
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError, Repository
from pipegen.repository.paths import PathIndex
from pipegen.repository.tree import Tree

if TYPE_CHECKING:
    from pipegen.inventory.collection.suite import Suite


def checkout_of(project: LoadedProject, start: Path | None = None) -> Repository:
    """Raises `GitError` outside git. `start` is the folder in which pipegen was run.

    If the catalogue is in a submodule, the code may be in that submodule or in the repository
    around it. The repository that has the most of the jobs' `sources` is chosen.
    """
    candidates = [Repository.around(project.files.root)]
    while outer := candidates[0].ask("rev-parse", "--show-superproject-working-tree"):
        candidates.insert(0, Repository(Path(outer).resolve()))
    if start and start.resolve() != candidates[-1].top:
        with suppress(GitError):
            candidates.insert(0, Repository.around(start))
    if len(set(candidates)) == 1:
        return candidates[0]
    plans = project.plans()
    sources = {each.text: each for plan in plans for job in plan.jobs() for each in job.sources}

    def score(repository: Repository) -> tuple[int, int]:
        index = PathIndex(Tree.of(repository).modes)
        found = sum(bool(index.covered([each])) for each in sources.values() if not each.is_glob)
        return found, -len(repository.top.parts)

    return max(candidates, key=score)


def suite_on_disk(project: LoadedProject, start: Path | None = None) -> Suite:
    """The tests of the checkout, tracked or not."""
    from pipegen.inventory.collection.suite import Suite  # most callers need no tests

    root = project.files.root
    try:
        if is_example(root):
            tree = Tree(Repository(root), {})  # the example's paths are made up
        else:
            tree = Tree.on_disk(checkout_of(project, start))
    except GitError:
        tree = Tree.around(root)
    return Suite(tree, project.catalog.settings.model.tests)
