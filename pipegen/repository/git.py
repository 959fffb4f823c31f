"""Runs git. No command here changes the work tree or the index."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import ClassVar


class GitError(Exception):
    """git is missing, failed or took too long. The message is git's own where there is one."""


@dataclass(frozen=True)
class Repository:
    top: Path
    build_checkout: ClassVar[Path | None] = None
    """The checkout of the running build. The command line sets it."""

    @classmethod
    def around(cls, folder: Path) -> Repository:
        top = cls(folder).run("rev-parse", "--show-toplevel").removesuffix(b"\n")
        return cls(Path(os.fsdecode(top)).resolve())

    def run(self, *arguments: str, stdin: bytes = b"", timeout: float | None = None) -> bytes:
        command = ["git", "--no-optional-locks", "--literal-pathspecs", *self._trust(), *arguments]
        try:
            # A new session has no terminal, so a fetch cannot ask for a password. It also lets
            # us stop git and its ssh together.
            process = subprocess.Popen(
                command, cwd=self.top, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise GitError(f"cannot run git: {error}") from None
        with process:
            try:
                output, errors = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                raise GitError(f"git {arguments[0]} took more than {timeout:g} s") from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGTERM)
        if process.returncode:
            first_line = errors.decode(errors="replace").strip().partition("\n")[0]
            if b"safe.directory" in errors:
                first_line += "; add it to git's safe.directory if you trust its owner"
            raise GitError(first_line.removeprefix("fatal: ") or f"git {arguments[0]} failed")
        return output

    def _trust(self) -> list[str]:
        """Let git read a build's own checkout, which in a pod often belongs to another user.

        That adds no risk, since the job runs code from there. Each parent may be a submodule.
        """
        if not self.build_checkout:
            return []
        top, trusted = self.top.resolve(), self.build_checkout.resolve()
        folders = (folder for folder in (top, *top.parents) if folder.is_relative_to(trusted))
        return [word for folder in folders for word in ("-c", f"safe.directory={folder}")]

    def ask(self, *arguments: str) -> str:
        """The output of a command as text. Empty if the command fails."""
        try:
            return os.fsdecode(self.run(*arguments)).strip()
        except GitError:
            return ""

    def commit(self, revision: str) -> str | None:
        """The commit that `revision` names, if this clone has it."""
        return (
            self.ask("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}") or None
        )

    def paths(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        output = self.run(*arguments, stdin=stdin)
        return [os.fsdecode(path) for path in output.split(b"\0") if path]

    def read_objects(self, prefix: str, paths: Iterable[str], *options: str) -> dict[str, bytes]:
        """The content of each path that is a file. `prefix` says where to look, such as `HEAD:`."""
        paths = [path for path in paths if "\n" not in path]  # git reads one request a line
        request = b"".join(os.fsencode(f"{prefix}{path}\n") for path in paths)
        answer = self.run("cat-file", "--batch", *options, stdin=request) if paths else b""
        contents, at = {}, 0
        for path in paths:
            start = answer.index(b"\n", at) + 1
            *kind, size = answer[at:start].split()
            at = start + int(size) + 1 if size.isdigit() else start
            if size.isdigit() and kind[-1] == b"blob":
                contents[path] = answer[start : at - 1]
        return contents
