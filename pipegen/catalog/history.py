"""A project's files as they were at a commit."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pipegen.catalog.files import FOLDERS, ROOT_CANDIDATES, ProjectFiles, is_project_file
from pipegen.repository.git import GitError
from pipegen.repository.tree import Tree


class ProjectAtCommit(NamedTuple):
    root: Path
    """The folder of the work tree that held `platforms/` at the commit."""
    files: ProjectFiles


def project_at(tree: Tree, roots: Iterable[Path]) -> ProjectAtCommit | None:
    """The project in the first of the folders that has one in the commit's tree.

    A project may have moved into or out of `.buildkite/`, so both places are tried for each folder.
    """
    for root in map(Path.resolve, roots):
        home = root.parent if root.name in ROOT_CANDIDATES else root
        for folder in dict.fromkeys([root, *(home / name for name in ROOT_CANDIDATES)]):
            is_inside = folder.resolve().is_relative_to(tree.repository.top)
            if is_inside and (files := _files_in(tree, folder)).has_settings:
                return ProjectAtCommit(folder, files)
    return None


def _files_in(tree: Tree, root: Path) -> ProjectFiles:
    """`root` is a folder of the work tree. Findings show the files as `commit:path`."""
    commit, inside = tree.commit or "", root.resolve().relative_to(tree.repository.top)
    prefix = "".join(f"{part}/" for part in inside.parts)
    paths = (path for folder in FOLDERS for path in tree.files_below(prefix + folder))
    wanted = [path for path in paths if is_project_file(path.removeprefix(prefix))]
    found = tree.read(wanted)
    if missing := next((path for path in wanted if path not in found), None):
        raise GitError(f"{missing} at {commit[:12]} is not a file of this repository")
    contents = {path.removeprefix(prefix): content for path, content in found.items()}
    return ProjectFiles(Path(f"{commit[:12]}:{prefix or '.'}"), contents)
