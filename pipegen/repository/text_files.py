"""A repository's text files."""

from __future__ import annotations

import os
from functools import lru_cache

from pipegen.findings import PipegenError
from pipegen.repository.tree import Tree
from pipegen.text.source import Source, decode


@lru_cache(maxsize=256)
def read_source(tree: Tree, path: str) -> Source | None:
    """A tracked text file, named from the working folder as all findings name their files."""
    if path not in tree.modes or (content := tree.read([path]).get(path)) is None:
        return None
    try:
        return decode(os.path.relpath(tree.repository.top / path), content)
    except PipegenError:
        return None
