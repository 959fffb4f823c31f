"""The project as it was at the base of a change."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from pipegen.buildkite.schema import Schema
from pipegen.catalog.files import LOCK_FILE, ROOT_CANDIDATES, YAML_SUFFIXES, ProjectFiles
from pipegen.catalog.history import files_in
from pipegen.findings import PipegenError
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError
from pipegen.repository.tree import Tree
from pipegen.selection.request import BaseProject, LockLine

Relocked = Callable[[bytes], frozenset[LockLine]]
"""Given an old lock, the lines that have other hashes today."""


def read_before(
    project: LoadedProject, schema: Schema, trees: Sequence[Tree], relocked: Relocked
) -> tuple[BaseProject, str | None]:
    """The project in each old tree, and what went wrong if one of them cannot be had."""
    now, top = project.files, trees[0].repository.top
    if not now.root.resolve().is_relative_to(top):
        return BaseProject(), None
    projects, lines, fault, has_all_rules = [], frozenset[LockLine](), None, True
    for tree in trees:
        files, title = None, f"the catalogue at {(tree.commit or '')[:12]}"
        try:
            root, files = _old_files(tree, now.root.resolve())
            if not files.has_settings:
                fault = f"{title} does not exist"
            elif files.contents != now.contents:
                projects.append(LoadedProject.load(files, schema))
            for lock in tree.read([(root / LOCK_FILE).relative_to(top).as_posix()]).values():
                lines |= relocked(lock)
        except (GitError, PipegenError) as error:
            cause = error.findings[0].message if isinstance(error, PipegenError) else error
            fault = f"{title} does not load: {cause}"
            has_all_rules &= files is not None and _level_files(files) == _level_files(now)
    return BaseProject(tuple(projects), has_all_rules, lines), fault


def may_pick_levels(name: str) -> bool:
    """Whether a path below the project's root can hold a `when` or `parts`."""
    name = name.lower()
    is_settings_or_platform = name.endswith(YAML_SUFFIXES) and name.count("/") == 1
    return is_settings_or_platform or name == "platforms"


def _old_files(tree: Tree, root: Path) -> tuple[Path, ProjectFiles]:
    """The change may have moved the project into or out of `.buildkite/`."""
    home = root.parent if root.name in ROOT_CANDIDATES else root
    for folder in dict.fromkeys([root, *(home / name for name in ROOT_CANDIDATES)]):
        if (
            folder.is_relative_to(tree.repository.top)
            and (files := files_in(tree, folder)).has_settings
        ):
            break
    return folder, files


def _level_files(files: ProjectFiles) -> dict[str, bytes]:
    return {name: content for name, content in files.contents.items() if may_pick_levels(name)}
