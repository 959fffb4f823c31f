"""Many files, summed up as a few folders."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable

from pipegen.data import grouped


def common_folders(files: Iterable[str]) -> list[str]:
    """For each top-level folder, the deepest one that holds all its files. The fullest is first.

    The top of the repository is "".
    """
    by_top = grouped(map(posixpath.dirname, files), lambda folder: folder.partition("/")[0])
    return list(map(posixpath.commonpath, sorted(by_top.values(), key=len, reverse=True)))
