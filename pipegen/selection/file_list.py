"""A list of changed files that another tool wrote.

A misread line would not match the `sources` that it should, so jobs would be left out. Each line
must therefore clearly be one path of the repository.
"""

from __future__ import annotations

import codecs
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from pipegen.repository.git import GitError
from pipegen.repository.tree import Tree, lineage

_STATUS_COLUMN = re.compile(r"[ACDMRTUX][0-9]*\t")
_QUOTED = re.compile(r'"((?:[^"\\]|\\[abfnrtv"\\]|\\[0-3][0-7]{2})*)"')
# A space is allowed only in the file's own name, before the first dot.
_PLAIN = re.compile(r"[\w.-]+|(?:[\w.-]+/)+(?:[\w-]+\s)*[\w.-]+")
_DELETIONS = (
    "log",
    "-z",
    "-m",
    "--max-count=200",
    "--diff-filter=D",
    "--no-renames",
    "--name-only",
)
_HISTORY_SECONDS = 20


def read_list(content: bytes) -> list[str]:
    """One path a line, as `git diff --name-only` prints them, or paths that end in NUL."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", "replace").encode()
    text = os.fsdecode(content.removeprefix(codecs.BOM_UTF8))
    if "\0" in text:
        paths = text.split("\0")
    else:
        paths = [path for line in re.split("[\r\n]", text) for path in _paths_in(line.strip())]
    return list(dict.fromkeys(path.removeprefix("./") for path in paths if path.strip()))


def unclear_lines(paths: Sequence[str], top: Path, tree: Tree | None) -> Iterator[str]:
    """The lines that may not be one path. `tree` is None outside git."""
    checker = _PathChecker(top, tree)
    return (path for path in paths if not checker.is_one_path(path))


def starts_at_the_top(path: str) -> bool:
    return not {"", ".", ".."}.intersection(path.split("/"))


class _PathChecker:
    def __init__(self, top: Path, tree: Tree | None) -> None:
        self._top, self._tree = top, tree

    def is_one_path(self, path: str) -> bool:
        if self._tree and path in self._tree.modes:
            return True
        if not starts_at_the_top(path):
            return False
        if self._exists(path):
            return not (self._top / path).is_dir()
        # The file was deleted, or somebody asks what a new file would select.
        return self._looks_like_a_file(unicodedata.normalize("NFC", path)) or path in self._deleted

    def _looks_like_a_file(self, path: str) -> bool:
        words = path.split()
        if not _PLAIN.fullmatch(path) or (len(words) > 1 and any(map(self._exists, words))):
            return False
        if self._tree is None:
            return True
        # If its folder does not exist, the paths probably do not start at the top.
        return (
            len(words) == 1
            and posixpath.dirname(path) in self._folders
            and path not in self._folders
        )

    def _exists(self, path: str) -> bool:
        return os.path.lexists(self._top / path)

    @cached_property
    def _folders(self) -> set[str]:
        parents = {posixpath.dirname(path) for path in (self._tree.modes if self._tree else ())}
        return {folder for parent in parents if parent for folder in lineage(parent)}

    @cached_property
    def _deleted(self) -> set[str]:
        """The files that recent commits have deleted."""
        if self._tree is None:
            return set()
        try:
            log = self._tree.repository.run(*_DELETIONS, "--format=", timeout=_HISTORY_SECONDS)
        except GitError:
            return set()
        return set(os.fsdecode(log).split("\0"))


def _paths_in(line: str) -> list[str]:
    paths = line.split("\t")[1:] if _STATUS_COLUMN.match(line) else [line]
    return [_unquoted(path) for path in paths]


def _unquoted(path: str) -> str:
    """Git quotes and escapes a name that is not plain ASCII."""
    if not (quoted := _QUOTED.fullmatch(path)):
        return path
    return os.fsdecode(os.fsencode(quoted[1]).decode("unicode_escape").encode("latin-1"))
