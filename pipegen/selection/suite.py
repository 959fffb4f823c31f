"""A project's tests, as they are on disk."""

from __future__ import annotations

from pathlib import Path

from pipegen.catalog.bundled import BUNDLED
from pipegen.inventory.collection.suite import Suite
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError, Repository
from pipegen.repository.tree import Tree
from pipegen.selection.checkout import checkout_of


def suite_on_disk(project: LoadedProject, start: Path | None = None) -> Suite:
    """`start` is the folder in which pipegen was run."""
    root = project.files.root
    try:
        if root.resolve() == BUNDLED.resolve():
            tree = Tree(Repository(root), {})  # the example's paths are made up
        else:
            tree = Tree.on_disk(checkout_of(project, start))
    except GitError:
        tree = Tree.around(root)
    return Suite(tree, project.catalog.settings.model.tests)
