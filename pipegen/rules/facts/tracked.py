"""What the rules ask about a repository's tracked files."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path

from pipegen.findings import Finding
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError, Repository
from pipegen.repository.paths import PathIndex
from pipegen.repository.tree import Tree
from pipegen.rules.registry import RULE_NOT_RUN, all_rules
from pipegen.selection.checkout import checkout_of


def tree_around(
    folder: Path, findings: list[Finding], project: LoadedProject | None = None
) -> Tree | None:
    """None outside a repository, in one without files, and with a warning if git fails."""
    try:
        tree = Tree.of(checkout_of(project) if project else Repository.around(folder))
    except GitError as error:
        if checkout_top(folder):
            message = f"git cannot list the repository's files ({error}), so {unfinished_rules()}"
            findings.append(Finding.unplaced(RULE_NOT_RUN.name, message, "warning"))
        return None
    return tree if tree.modes else None


def unfinished_rules() -> str:
    """The end of a message about a run that does not know the repository's files."""
    names = (rule.name for rule in all_rules() if rule.needs_tree)
    return f"these rules are skipped in whole or in part: {', '.join(names)}"


def checkout_top(folder: Path) -> Path | None:
    """Found without git, which may be missing or may refuse the repository."""
    folder = folder.resolve()
    return next(
        (path for path in (folder, *folder.parents) if os.path.lexists(path / ".git")), None
    )


def listed_tree(paths: list[str]) -> Tree:
    """Plain files below the working folder, for a user who lists them in place of git."""
    return Tree(Repository(Path()), dict.fromkeys(paths, "100644"))


@lru_cache(maxsize=8)
def index_of(tree: Tree) -> PathIndex:
    return PathIndex(tree.modes)
