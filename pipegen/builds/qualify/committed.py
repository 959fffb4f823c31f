"""The project as the checkout's commit has it. A build cannot prove uncommitted edits."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from pipegen.buildkite.schema import Schema
from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.history import project_at
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError, Repository
from pipegen.repository.tree import Tree
from pipegen.selection.checkout import checkout_of


def committed_project(
    on_disk: ProjectFiles, schema: Schema, start: Path
) -> tuple[LoadedProject, str]:
    """The project and the checkout's commit. Raises `GitError` if either cannot be read."""
    own = Repository.around(on_disk.root)
    project = LoadedProject.load(_files_at_head(own, on_disk.root), schema)
    checkout = checkout_of(replace(project, files=on_disk), start)
    # If the catalogue is in a submodule, the checkout's commit says which version of it ran.
    if checkout != own and own.top.is_relative_to(checkout.top):
        project = LoadedProject.load(_files_at_head(checkout, on_disk.root), schema)
    return project, _head(checkout)


def _files_at_head(repository: Repository, root: Path) -> ProjectFiles:
    commit = _head(repository)
    if not (found := project_at(Tree.of(repository, commit), [root])):
        raise GitError(f"the catalogue is not in {commit[:12]}")
    return found.files


def _head(repository: Repository) -> str:
    if not (commit := repository.commit("HEAD")):
        raise GitError("the repository has no commit")
    return commit
