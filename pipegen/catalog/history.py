"""A project's files as they were at a commit."""

from __future__ import annotations

from pathlib import Path

from pipegen.catalog.files import FOLDERS, ProjectFiles, is_project_file
from pipegen.git import Repository


def files_at(repository: Repository, commit: str, root: Path) -> ProjectFiles:
    """`root` is a folder of the work tree. Findings show the files as `commit:path`."""
    inside = root.resolve().relative_to(repository.top)
    prefix = "".join(f"{part}/" for part in inside.parts)
    contents: dict[str, bytes] = {}
    for folder in FOLDERS:
        found = repository.read_tree(
            commit, prefix + folder, lambda name: is_project_file(name.removeprefix(prefix))
        )
        contents |= {name.removeprefix(prefix): content for name, content in found.items()}
    return ProjectFiles(Path(f"{commit[:12]}:{prefix or '.'}"), contents)
