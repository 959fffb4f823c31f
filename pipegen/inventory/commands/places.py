"""Which files of the repository a word of a command means."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from pipegen.inventory.files import TOP, Files, base_name, is_glob, is_within, joined
from pipegen.shell.calls import CHECKOUT, Mounts, Word, is_known, resolve


class PathTarget(NamedTuple):
    """A path on the command line."""

    path: str
    node: str = ""
    """What follows the first `::`."""
    is_certain: bool = True
    written: str = ""


class Places(NamedTuple):
    """The repository, as a command sees it from its folder."""

    files: Files
    cwd: str | None
    mounts: Mounts
    has_globstar: bool = False
    copies: tuple[tuple[str, str], ...] = ()
    """Where the job may have copied tests to, each with the file or folder that it copied."""

    @property
    def knows_cwd(self) -> bool:
        return self.cwd is not None and not self.cwd.startswith("/")

    @property
    def folder(self) -> str:
        """The command's folder, or the best guess."""
        if self.cwd is None:
            return TOP
        return self.cwd if self.knows_cwd else self._with_same_end(self.cwd) or TOP

    def exact(self, word: Word) -> str | None:
        """The path from the top of the repository, if it is certain."""
        path = resolve(word, self.cwd, self.mounts)
        return None if path is None or path.startswith(("/", "../")) or path == ".." else path

    def expanded(self, word: Word) -> list[Word]:
        """A glob that matches nothing stays as it is, as in a shell."""
        pattern = self.exact(word) if word.is_glob and not word.text.startswith("-") else None
        if pattern is None:
            return [word]
        found = self.files.glob(pattern, self.has_globstar)
        if word.text.endswith("/"):
            found = list(filter(self.files.is_folder, found))
        if word.text.startswith("/"):
            return [Word(f"{CHECKOUT}/{path}") for path in found] or [Word(word.text)]
        return [Word(posixpath.relpath(path, self.folder)) for path in found] or [Word(word.text)]

    def targets(self, word: Word) -> list[PathTarget]:
        """One certain target, which may not exist, or every path that the word may mean."""
        written, _, node = word.value.partition("::")
        if is_known(written) and not word.is_glob and (path := self.exact(Word(written))):
            return [PathTarget(path, node if word.known else "", word.known, word.text)]
        node = node if is_known(node) else ""
        return [PathTarget(path, node, False, word.text) for path in self._guesses(written)]

    def originals(self, word: Word) -> Iterator[PathTarget]:
        """The files and folders of which the word may name a copy."""
        written, _, node = word.text.partition("::")
        path = resolve(Word(written), self.cwd, self.mounts) if word.known else None
        if path is None:
            return
        for copy, original in self.copies:
            if is_within(copy, path) or (word.is_glob and fnmatchcase(copy, path)):
                yield PathTarget(original, node if copy == path else "", False)
            elif is_within(path, copy):
                found = self.files.glob(joined(original, posixpath.relpath(path, copy)))
                yield from (PathTarget(each, node, False) for each in found)

    def mount_of(self, absolute: str) -> str | None:
        """Where a container probably has the checkout, if it has this path."""
        end = self._with_same_end(absolute := posixpath.normpath(absolute))
        return absolute.removesuffix(f"/{end}") if end else None

    def _guesses(self, written: str) -> list[str]:
        glob = re.sub(r"\*+", "*", "".join(c if is_known(c) else "*" for c in written))
        if is_known(written) and not is_glob(glob) and (self.cwd or written.startswith("/")):
            absolute = posixpath.normpath(posixpath.join(self.cwd or "", written))
            if path := self._with_same_end(absolute):
                return [path]
            if written.endswith(".py"):  # an image may hold a copy anywhere
                return [p for p in self.files.python_files if base_name(p) == base_name(written)]
            # It holds the tests of another project, or else it is the checkout.
            return [] if "/test" in absolute else [TOP]
        parts = [part for part in glob.split("/") if part not in ("", ".", "..")]
        if self.knows_cwd and not glob.startswith(("/", "*")):
            return self._matching(joined(self.folder, glob))
        for start in range(len(parts)):
            if found := self._matching(f"*{'/'.join(parts[start:])}"):
                return found
        return [] if glob.endswith(".py") else [TOP]

    def _matching(self, glob: str) -> list[str]:
        """Here `*` also matches a slash, since it stands for a variable."""
        paths = (*self.files.folders, *self.files.python_files)
        return [path for path in paths if fnmatchcase(path, glob)]

    def _with_same_end(self, absolute: str) -> str | None:
        """The repository's path with the same end as a container's, such as `/app/tests`."""
        parts = absolute.strip("/").split("/")
        ends = ("/".join(parts[start:]) for start in range(len(parts)))
        return next(filter(self.files.exists, ends), None)
