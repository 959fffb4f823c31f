"""Read-only questions to git. Nothing here touches the work tree or the index."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from subprocess import PIPE

_LINK_MODE = b"120000"
_MOST_LINKS_FOLLOWED = 8


class GitError(Exception):
    """git is missing, failed or took too long. The message is git's own where there is one."""


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> Repository:
        top = cls(folder).run("rev-parse", "--show-toplevel").removesuffix(b"\n")
        return cls(Path(os.fsdecode(top)).resolve())

    def run(self, *arguments: str, stdin: bytes = b"", timeout: float | None = None) -> bytes:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
        try:
            # In a session of its own, a fetch has no terminal to ask for a password on,
            # and its ssh can be stopped with it.
            process = subprocess.Popen(
                command, cwd=self.top, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise GitError(f"cannot run git: {error}") from None
        with process:
            try:
                output, complaint = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                raise GitError(f"git {arguments[0]} took more than {timeout:g} s") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGTERM)
        if process.returncode:
            said = complaint.decode(errors="replace").strip().partition("\n")[0]
            raise GitError(said.removeprefix("fatal: ") or f"git {arguments[0]} failed")
        return output

    def commit(self, revision: str) -> str | None:
        """The commit that `revision` names, if this clone has it."""
        try:
            found = self.run("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            return None
        return found.decode().strip()

    def paths(self, *arguments: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return [os.fsdecode(path) for path in self.run(*arguments).split(b"\0") if path]

    def tracked_files(self) -> list[str]:
        return self.paths("ls-files", "-z")

    def read_tree(
        self, commit: str, folder: str, wanted: Callable[[str], bool]
    ) -> dict[str, bytes]:
        """The wanted files below `folder`, by their paths from the top. Links are followed."""
        names = [name for name in self._files(commit, folder, folder) if wanted(name)]
        contents = self.read_files(commit, names)
        if missing := next((name for name in names if name not in contents), None):
            raise GitError(f"{missing} at {commit[:12]} is not a file of this repository")
        return contents

    def read_files(self, commit: str, names: list[str]) -> dict[str, bytes]:
        """The content of each name that is a file at the commit. Links are followed."""
        names = [name for name in names if "\n" not in name]  # git reads one request a line
        request = b"".join(os.fsencode(f"{commit}:{name}\n") for name in names)
        answer = self.run("cat-file", "--batch", "--follow-symlinks", stdin=request)
        contents, at = {}, 0
        for name in names:
            start = answer.index(b"\n", at) + 1
            *kind, size = answer[at:start].split()
            at = start + int(size) + 1 if size.isdigit() else start
            if size.isdigit() and kind[-1] == b"blob":
                contents[name] = answer[start : at - 1]
        return contents

    def _files(self, commit: str, folder: str, shown_as: str, links: int = 0) -> list[str]:
        names = []
        for entry in self.run("ls-tree", "-r", "-z", commit, "--", folder).split(b"\0")[:-1]:
            details, _, raw_path = entry.partition(b"\t")
            path = os.fsdecode(raw_path)
            name, below = shown_as + path.removeprefix(folder), []
            if details.startswith(_LINK_MODE) and links < _MOST_LINKS_FOLLOWED:
                target = os.fsdecode(self.run("cat-file", "blob", details.split()[2].decode()))
                target = os.path.normpath(PurePosixPath(path).parent / target)
                if not target.startswith(("..", "/")):
                    below = self._files(commit, target, name, links + 1)
            names += below or [name]
        return names
