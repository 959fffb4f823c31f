"""The history of a clone, which may be old or shallow. Fetching touches only refs and objects."""

from __future__ import annotations

import re
import time
from typing import NamedTuple

from pipegen.buildkite.build import USUAL_DEFAULT_BRANCH
from pipegen.repository.git import GitError, Repository

FETCH_SECONDS = 60
"""The time limit for all fetches of one run together."""

_FIRST_DEPTH = "--depth=50"
_DEEPER = ("--deepen=100", "--deepen=1000", "--unshallow")


class Branch(NamedTuple):
    remote: str
    name: str

    @property
    def ref(self) -> str:
        return f"refs/remotes/{self.remote}/{self.name}"

    @property
    def refspec(self) -> str:
        return f"+refs/heads/{self.name}:{self.ref}"


class Clone:
    def __init__(self, repository: Repository, head: str, *, fetch: bool) -> None:
        self.repository = repository
        self.head = head
        self.remotes = repository.ask("remote").split()
        self.remote = "origin" if "origin" in self.remotes or not self.remotes else self.remotes[0]
        self.may_fetch = fetch and bool(self.remotes)
        self.fetch_error: str | None = None
        """Why the last fetch failed, if it did."""
        self._deadline = time.monotonic() + FETCH_SECONDS

    def default_branch(self) -> str:
        prefix = f"refs/remotes/{self.remote}/"
        if target := self.repository.ask("symbolic-ref", "--quiet", f"{prefix}HEAD"):
            return target.removeprefix(prefix)
        usual = (Branch(self.remote, name) for name in (USUAL_DEFAULT_BRANCH, "master"))
        return next((branch.name for branch in usual if self.copy_of(branch)), USUAL_DEFAULT_BRANCH)

    def is_branch_name(self, name: str) -> bool:
        return bool(self.repository.ask("check-ref-format", "--normalize", f"refs/heads/{name}"))

    def copy_of(self, branch: Branch) -> str | None:
        refs = (branch.ref, f"refs/heads/{branch.name}")
        return next((ref for ref in refs if self.repository.commit(ref)), None)

    def refresh(self, branch: Branch) -> bool:
        """A checkout is reused between builds, so its copy of a branch may be old."""
        depth = () if self.repository.commit(branch.ref) else self._first_depth()
        return self._fetch(branch.remote, *depth, branch.refspec)

    def cloned_for_this_job_at(self) -> int | None:
        """The time of `git clone`, unless the log of HEAD shows that an earlier job used it."""
        log = self.repository.ask("log", "-g", "--date=unix", "--format=%gd %gs", "HEAD", "--")
        cloned = re.search(r"^HEAD@\{(\d+)\} clone: ", log, re.MULTILINE)
        return int(cloned[1]) if cloned and log.count("} checkout: ") <= 1 else None

    def committed_at(self) -> int:
        return int(self.repository.run("rev-list", "-1", "--timestamp", self.head, "--").split()[0])

    def fetch_commit(self, commit: str) -> None:
        self._fetch(self.remote, *self._first_depth(), commit)

    def is_ancestor(self, commit: str, of: str) -> bool:
        """A commit is its own ancestor."""
        return self.repository.ask("merge-base", "--end-of-options", commit, of) == commit

    def deepen_until(self, revision: str, branch: Branch) -> str | None:
        """The commit that `revision` names, if it is an ancestor of HEAD."""
        for depth in ("--deepen=1", *_DEEPER[:-1], None):
            commit = self.repository.commit(revision)
            if commit and self.is_ancestor(commit, self.head):
                return commit
            if not depth or not self._is_shallow() or not self._deepen(depth, branch):
                break
        return None

    def merge_bases(self, tip: str, source: Branch | str) -> list[str]:
        """There are several after criss-cross merges. `source` is what to fetch for `tip`."""
        for depth in (*_DEEPER, None):
            found = self.repository.ask("merge-base", "--all", tip, self.head).split()
            if not self._is_shallow() or (found and self._is_proven(tip, found)):
                return found
            if not depth or not self._deepen(depth, source):
                break
        raise GitError("this clone is too shallow")

    def _is_proven(self, tip: str, found: list[str]) -> bool:
        """Where a shallow history is cut off, a later merge base may be hidden."""
        if found[0] in (self.head, self.repository.commit(tip)):
            return True
        return not self.repository.run(
            "rev-list", "--max-parents=0", tip, self.head, "--not", *found
        )

    def _deepen(self, depth: str, source: Branch | str) -> bool:
        remote, wanted = (
            (source.remote, source.refspec) if isinstance(source, Branch) else (self.remote, source)
        )
        # The remote may lack either: a merge that was made here, or the branch of a fork.
        attempts = ((wanted, self.head), (wanted,), (self.head,))
        return any(self._fetch(remote, depth, *refs) for refs in attempts)

    def _first_depth(self) -> list[str]:
        return [_FIRST_DEPTH] if self._is_shallow() else []

    def _is_shallow(self) -> bool:
        return self.repository.ask("rev-parse", "--is-shallow-repository") == "true"

    def _fetch(self, remote: str, *arguments: str) -> bool:
        if not self.may_fetch:
            return False
        quietly = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
        try:
            if (seconds := round(self._deadline - time.monotonic())) <= 0:
                raise GitError(f"fetching took more than {FETCH_SECONDS} s")
            self.repository.run("fetch", *quietly, remote, *arguments, timeout=seconds)
        except GitError as error:
            self.fetch_error = f"cannot fetch from {remote}: {error}"
            return False
        self.fetch_error = None
        return True
