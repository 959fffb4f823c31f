"""The files of a repository, in the work tree or at a commit."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from pipegen import limits
from pipegen.repository.git import GitError, Repository

_FILE, _LINK, _SUBMODULE = "100644", "120000", "160000"
_MOST_LINKS_FOLLOWED = 40
_GENERATED_FOLDERS = ("node_modules", "__pycache__")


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

    @classmethod
    def on_disk(cls, repository: Repository) -> Tree:
        """The files that are there now, tracked or not, without those that git ignores."""
        deleted = set(repository.paths("ls-files", "-z", "--deleted"))
        others = repository.paths("ls-files", "-z", "--others", "--exclude-standard")
        modes = {
            path: mode for path, mode in cls.of(repository).modes.items() if path not in deleted
        }
        return cls(repository, modes | _modes_on_disk(repository.top, others))

    @classmethod
    def around(cls, folder: Path) -> Tree:
        """What is on disk in the repository around `folder`. Outside git, what is below it."""
        try:
            return cls.on_disk(Repository.around(folder))
        except GitError:
            top = folder.resolve()
            return cls(Repository(top), _modes_on_disk(top, _walk(top)))

    def including(self, paths: Iterable[str], folders: Collection[str] = ()) -> Tree:
        """With more paths, such as deleted ones. Those in `folders` count as submodules."""
        more = {
            path: _SUBMODULE if path in folders else _FILE
            for path in paths
            if path not in self.modes and not any(map(self.hides_files, lineage(path)))
        }
        return replace(self, modes={**self.modes, **more}) if more else self

    @cached_property
    def links(self) -> dict[str, str]:
        """Each link with the path that it points to, which may lie outside the repository."""
        top = self.repository.top
        paths = [path for path, mode in self.modes.items() if mode == _LINK]
        on_disk = () if self.commit else filter(lambda path: (top / path).is_symlink(), paths)
        targets = {path: str((top / path).readlink()) for path in on_disk}
        others = (path for path in paths if path not in targets)
        stored = self.repository.read_objects(f"{self.commit or ''}:./", others)
        targets |= {path: os.fsdecode(target) for path, target in stored.items()}
        return {
            path: posixpath.relpath(top / posixpath.dirname(path) / target, top)
            for path, target in targets.items()
        }

    @cached_property
    def submodules(self) -> list[str]:
        return [path for path, mode in self.modes.items() if mode == _SUBMODULE]

    def submodule(self, path: str) -> Tree:
        """Raises `GitError` if it is not checked out, or lacks the commit that this tree names."""
        if not (self.repository.top / path / ".git").exists():
            raise GitError(f"the submodule {path} is not checked out")
        commit = self.commit and self.repository.ask("rev-parse", f"{self.commit}:{path}")
        inner = Repository(self.repository.top / path)
        if commit is not None and not inner.commit(commit):
            raise GitError(f"the submodule {path} does not have the commit {commit[:12]}")
        return Tree.of(inner, commit)

    def resolve(self, path: str) -> str:
        """The path with every link in it followed."""
        return followed(path, self.links)

    def hides_files(self, path: str) -> bool:
        """Whether the path is a submodule, or a link to anything but a file of this tree."""
        kinds = (_LINK, _SUBMODULE)
        return self.modes.get(path) in kinds and self.modes.get(self.resolve(path), _LINK) in kinds

    def files_below(self, folder: str, _ancestors: tuple[str, ...] = ()) -> Iterator[str]:
        """Links and submodules are followed, but each path still starts with `folder`."""
        real = self.resolve(folder)
        if holder := self._submodule_at(real):
            inside = posixpath.relpath(real, holder)
            below = self.submodule(holder).files_below(inside)
            yield from (f"{folder}/{posixpath.relpath(path, inside)}" for path in below)
        elif real not in _ancestors:
            prefix = "" if real == "." else f"{real}/"
            for path in (path for path in self.modes if path.startswith(prefix)):
                name = f"{folder}/{path.removeprefix(prefix)}"
                hidden = self.hides_files(path) and list(
                    self.files_below(name, (*_ancestors, real))
                )
                yield from hidden or [name]

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of each path that is a readable file. Links and submodules are followed."""
        if self.commit:
            return self._read_at_commit(list(paths))
        contents = {}
        for path in paths:
            file = self.repository.top / path
            if os.access(file, os.R_OK) and file.is_file():
                with file.open("rb") as stream:
                    contents[path] = stream.read(limits.FILE_BYTES + 1)
        return contents

    def _read_at_commit(self, paths: list[str]) -> dict[str, bytes]:
        contents = self.repository.read_objects(f"{self.commit}:", paths, "--follow-symlinks")
        by_submodule: dict[str, dict[str, str]] = {}
        for path in paths:
            if path not in contents and (holder := self._submodule_at(real := self.resolve(path))):
                by_submodule.setdefault(holder, {})[path] = posixpath.relpath(real, holder)
        for holder, inner_paths in by_submodule.items():
            with suppress(GitError):
                found = self.submodule(holder).read(inner_paths.values())
                contents |= {
                    path: found[inner] for path, inner in inner_paths.items() if inner in found
                }
        return contents

    def _submodule_at(self, path: str) -> str | None:
        return next((part for part in lineage(path) if self.modes.get(part) == _SUBMODULE), None)


def followed(path: str, links: Mapping[str, str]) -> str:
    for _ in range(_MOST_LINKS_FOLLOWED):
        if not (link := next((part for part in lineage(path) if part in links), None)):
            break
        path = posixpath.normpath(links[link] + path.removeprefix(link))
    return path


def lineage(path: str) -> Iterator[str]:
    """The folders above a path from the top down, and then the path itself."""
    return accumulate(path.split("/"), "{}/{}".format)


def _modes_on_disk(top: Path, paths: Iterable[str]) -> dict[str, str]:
    """Git lists a repository inside the work tree as a folder, with a slash."""
    files = (path for path in paths if not path.endswith("/"))
    return {path: _LINK if (top / path).is_symlink() else _FILE for path in files}


def _walk(top: Path) -> Iterator[str]:
    """Without hidden folders, virtual environments and installed packages."""
    for folder, subfolders, files in os.walk(top):
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".")
            and name not in _GENERATED_FOLDERS
            and not os.access(Path(folder, name, "pyvenv.cfg"), os.F_OK)
        )
        files += (name for name in subfolders if Path(folder, name).is_symlink())
        yield from (Path(folder, name).relative_to(top).as_posix() for name in sorted(files))
