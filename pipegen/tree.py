"""The files of a repository, in the work tree or at a commit."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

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

    @property
    def links(self) -> list[str]:
        return [path for path, mode in self.modes.items() if mode == _LINK]

    @property
    def submodules(self) -> list[str]:
        return [path for path, mode in self.modes.items() if mode == _SUBMODULE]

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of each path that is a readable file. Links are followed."""
        if self.commit:
            return self.repository.read_files(self.commit, list(paths))
        contents = {}
        for path in paths:
            file = self.repository.top / path
            if os.access(file, os.R_OK) and file.is_file():
                with file.open("rb") as stream:
                    contents[path] = stream.read(limits.FILE_BYTES + 1)
        return contents
