"""A project's files as they were at a commit."""

from __future__ import annotations

from pathlib import Path

from pipegen.catalog.files import FOLDERS, ProjectFiles, is_project_file
from pipegen.repository.git import GitError, Repository
from pipegen.repository.tree import Tree


def files_at(repository: Repository, commit: str, root: Path) -> ProjectFiles:
    return files_in(Tree.of(repository, commit), root)


def files_in(tree: Tree, root: Path) -> ProjectFiles:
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
