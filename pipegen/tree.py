"""The files of a repository, in the work tree or at a commit."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from pipegen import limits
from pipegen.git import Repository

_LINK, _SUBMODULE = "120000", "160000"


@dataclass(frozen=True, eq=False)
class Tree:
    repository: Repository
    modes: Mapping[str, str]
    """Git's file mode for each path. Paths start at the top of the repository."""
    commit: str | None = None
    """None for the work tree."""

    @classmethod
    def of(cls, repository: Repository, commit: str | None = None) -> Tree:
        """The tracked files."""
        command = ("ls-tree", "-r", "-z", commit) if commit else ("ls-files", "--stage", "-z")
        entries = (entry.partition("\t") for entry in repository.paths(*command))
        return cls(repository, {path: details[:6] for details, _, path in entries}, commit)

    @cached_property
    def links(self) -> dict[str, str]:
        """Each link with the path that it points to, which may lie outside the repository."""
        paths = [path for path, mode in self.modes.items() if mode == _LINK]
        targets = self.repository.read_objects(f"{self.commit or ''}:./", paths)
        return {
            path: posixpath.normpath(posixpath.join(path, "..", os.fsdecode(target)))
            for path, target in targets.items()
        }

    @property
    def submodules(self) -> list[str]:
        return [path for path, mode in self.modes.items() if mode == _SUBMODULE]

    def files_below(self, folder: str, _visited: tuple[str, ...] = ()) -> Iterator[str]:
        """A link to a folder is followed, and its files are listed under the link's name."""
        if folder in self.links and folder not in _visited:
            target = self.links[folder]
            below = self.files_below(target, (*_visited, folder))
            yield from (folder + path.removeprefix(target) for path in below)
        for path in (path for path in self.modes if path.startswith(f"{folder}/")):
            yield from (path in self.links and list(self.files_below(path, _visited))) or [path]

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of each path that is a readable file. Links are followed."""
        if self.commit:
            return self.repository.read_objects(f"{self.commit}:", paths, "--follow-symlinks")
        contents = {}
        for path in paths:
            file = self.repository.top / path
            if os.access(file, os.R_OK) and file.is_file():
                with file.open("rb") as stream:
                    contents[path] = stream.read(limits.FILE_BYTES + 1)
        return contents
