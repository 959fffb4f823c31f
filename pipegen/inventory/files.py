"""The files and folders of a tree, as pytest and a shell see them. The top folder is `.`."""

from __future__ import annotations

import os
import posixpath
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from pipegen.repository.text_files import read_source
from pipegen.repository.tree import Tree
from pipegen.shell.listings import ANY_FOLDERS

TOP = "."


def parent(path: str) -> str:
    return path.rpartition("/")[0] or TOP


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))


def upwards(folder: str) -> Iterator[str]:
    """The folder, then each folder above it."""
    while folder != TOP:
        yield folder
        folder = parent(folder)
    yield TOP


def is_within(path: str, folder: str) -> bool:
    return folder in (TOP, path) or path.startswith(f"{folder}/")


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text or "[" in text


class Files:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._fetched: dict[str, bytes] = {}

    def is_file(self, path: str) -> bool:
        return path in self.tree.modes

    def is_folder(self, path: str) -> bool:
        return path in self._children

    def exists(self, path: str) -> bool:
        return self.is_file(path) or self.is_folder(path)

    def is_opaque(self, path: str) -> bool:
        """Whether the path is in a submodule or behind a link, where the files are not known."""
        return bool(self.opaque) and not self.opaque.isdisjoint(upwards(path))

    def is_untracked(self, path: str) -> bool:
        """Whether it is on disk, although the tree lacks it."""
        return not self.exists(path) and os.path.lexists(self.tree.repository.top / path)

    def is_ignored_by_git(self, path: str) -> bool:
        """Such a path is made by a build or an installer, so it may well exist in a job."""
        question = ("--no-literal-pathspecs", "check-ignore", "--", path, f"{path}/")
        return bool(self.tree.repository.ask(*question))

    def children(self, folder: str) -> list[str]:
        return self._children.get(folder, [])

    @property
    def folders(self) -> Iterable[str]:
        return self._children

    @cached_property
    def python_files(self) -> list[str]:
        return sorted(path for path in self.tree.modes if path.endswith(".py"))

    def python_files_in(self, folder: str) -> list[str]:
        """At any depth."""
        paths = self.python_files
        if folder == TOP:
            return paths
        return paths[bisect_left(paths, f"{folder}/") : bisect_left(paths, f"{folder}0")]

    def glob(self, pattern: str, recursive: bool = False) -> list[str]:
        """As a shell expands it. With `recursive`, `**` is any number of folders."""
        found = [TOP]
        for part in pattern.split("/"):
            if part == ANY_FOLDERS or (part == "**" and recursive):
                found = [path for path in self._children if any(is_within(path, f) for f in found)]
                continue
            found = [
                child
                for folder in found
                for child in self.children(folder)
                if fnmatchcase(name := base_name(child), part.replace("[^", "[!"))
                and (part.startswith(".") or not name.startswith("."))
            ]
        return sorted(found)

    def fetch(self, paths: Iterable[str]) -> None:
        """Get files ahead of `read`, since one question to git is much faster than many."""
        if self.tree.commit:
            self._fetched = self.tree.read(paths)

    def read(self, path: str) -> bytes | None:
        if path in self._fetched:
            return self._fetched[path]
        return self.tree.read([path]).get(path) if self.is_file(path) else None

    def text(self, path: str) -> str | None:
        """None unless it is a readable text file."""
        source = read_source(self.tree, path)
        return source.text if source else None

    @cached_property
    def opaque(self) -> set[str]:
        """Submodules, and links to folders or to what is outside the tree."""
        return set(filter(self.tree.hides_files, (*self.tree.submodules, *self.tree.links)))

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = defaultdict(list, {TOP: []})
        for path in self.tree.modes:
            is_new = True
            while is_new:
                folder = parent(path)
                is_new = folder not in children
                children[folder].append(path)
                path = folder
        return dict(children)
