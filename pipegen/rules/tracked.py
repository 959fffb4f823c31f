"""What the rules ask about a repository's tracked files."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path

from pipegen.catalog.path_index import PathIndex
from pipegen.findings import PipegenError
from pipegen.git import GitError, Repository
from pipegen.source import Source, decode
from pipegen.tree import Tree


def tree_around(folder: Path) -> Tree | None:
    """None outside a repository, and in one to which no file has been added yet."""
    try:
        tree = Tree.of(Repository.around(folder))
    except GitError:
        return None
    return tree if tree.modes else None


def listed_tree(paths: list[str]) -> Tree:
    """Plain files below the working folder, for a user who lists them in place of git."""
    return Tree(Repository(Path()), dict.fromkeys(paths, "100644"))


@lru_cache(maxsize=8)
def index_of(tree: Tree) -> PathIndex:
    return PathIndex(tree.modes)


@lru_cache(maxsize=256)
def read_source(tree: Tree, path: str) -> Source | None:
    """A tracked text file, named from the working folder as all findings name their files."""
    content = tree.read([path]).get(path) if path in tree.modes else None
    try:
        return decode(os.path.relpath(tree.repository.top / path), content) if content else None
    except PipegenError:
        return None
