"""The commit that a build's changes start from. Fetching touches only refs and objects."""

from __future__ import annotations

import re
import time

from pipegen.buildkite.build import USUAL_DEFAULT_BRANCH, Build
from pipegen.git import GitError, Repository

FETCH_SECONDS = 60
"""The time limit for all fetches of one run together."""

_FIRST_DEPTH = "--depth=50"
_DEEPER = ("--deepen=100", "--deepen=1000", "--unshallow")
_FULL_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


class NoBaseError(Exception):
    """Why there is nothing to compare with."""


class BaseFinder:
    def __init__(self, repository: Repository, *, fetch: bool) -> None:
        self._repository = repository
        remotes = self._repository.ask("remote").split()
        self._remote = "origin" if "origin" in remotes or not remotes else remotes[0]
        self._may_fetch = fetch and bool(remotes)
        self._deadline = time.monotonic() + FETCH_SECONDS
        self.notes: list[str] = []
        """The fetches that failed."""

    def find(self, build: Build, explicit: str | None) -> tuple[str, str]:
        """The commit to compare with, and what it is."""
        if not (head := self._repository.commit("HEAD")):
            raise NoBaseError("the repository has no commits")
        default = build.get("PIPELINE_DEFAULT_BRANCH") or self._default_branch()
        if explicit is not None:
            return self._from_revision(head, explicit, "--base")
        if commit := build.get("MERGE_QUEUE_BASE_COMMIT"):
            return self._from_revision(head, commit, "the merge queue's base")
        if revision := build.get("GIT_DIFF_BASE"):
            return self._from_revision(head, revision, "BUILDKITE_GIT_DIFF_BASE")
        if branch := build.get("MERGE_QUEUE_BASE_BRANCH"):
            return self._from_branch(head, branch, "the merge queue's target")
        if build.pull_request:
            branch = build.get("PULL_REQUEST_BASE_BRANCH") or default
            return self._from_branch(head, branch, "the pull request's base")
        if build.get("TAG"):
            raise NoBaseError("a tag has no base")
        if build.branch == default:
            return self._parent(head, default)
        return self._from_branch(head, default, "the default branch")

    def _default_branch(self) -> str:
        prefix = f"refs/remotes/{self._remote}/"
        if target := self._repository.ask("symbolic-ref", "--quiet", f"{prefix}HEAD"):
            return target.removeprefix(prefix)
        names = (USUAL_DEFAULT_BRANCH, "master")
        return next((name for name in names if self._copy_of(name)), USUAL_DEFAULT_BRANCH)

    def _parent(self, head: str, branch: str) -> tuple[str, str]:
        for wanted in (head, self._refspec(branch)):
            if not self._repository.commit(f"{head}^") and self._is_shallow():
                self._fetch("--deepen=1", wanted)
        if not (parent := self._repository.commit(f"{head}^")):
            raise NoBaseError(f"this clone has no commit before {head[:12]}")
        return parent, f"{parent[:12]}, the previous commit of {branch}"

    def _from_revision(self, head: str, revision: str, role: str) -> tuple[str, str]:
        if revision.startswith(f"{self._remote}/") and self._is_branch_name(revision):
            return self._from_branch(head, revision.removeprefix(f"{self._remote}/"), role)
        is_hash = _FULL_HASH.fullmatch(revision)
        if not self._repository.commit(revision):
            if not is_hash and self._is_branch_name(revision):
                return self._from_branch(head, revision, role)
            if is_hash:
                self._fetch(*self._first_depth(), revision)
            elif self._is_shallow():
                self._fetch(_DEEPER[0], head)  # for a revision such as HEAD~3
        if not (commit := self._repository.commit(revision)):
            raise NoBaseError(f'"{revision}" ({role}) is not a commit of this clone')
        return self._merge_base(head, commit, commit, commit[:12] if is_hash else revision, role)

    def _from_branch(self, head: str, branch: str, role: str) -> tuple[str, str]:
        if not self._is_branch_name(branch):
            raise NoBaseError(f'"{branch}" ({role}) is not the name of a branch')
        refspec = self._refspec(branch)
        # A checkout is reused between builds, and its copy of the branch may be old.
        self._fetch(*(() if self._copy_of(branch) else self._first_depth()), refspec)
        if not (copy := self._copy_of(branch)):
            raise NoBaseError(f'this clone has no branch "{branch}" ({role})')
        return self._merge_base(head, copy, refspec, copy.split("/", 2)[2], role)

    def _merge_base(
        self, head: str, base: str, refspec: str, title: str, role: str
    ) -> tuple[str, str]:
        deeper = iter(_DEEPER)
        while not (commit := self._repository.ask("merge-base", base, head)):
            if not self._is_shallow():
                raise NoBaseError(f"HEAD shares no history with {title} ({role})")
            depth = next(deeper, None)
            # HEAD may be a merge that was made here, which the remote cannot be asked for.
            if not depth or not (self._fetch(depth, refspec, head) or self._fetch(depth, refspec)):
                raise NoBaseError(f"this clone is too shallow to join HEAD to {title} ({role})")
        return commit, f"{commit[:12]}, the merge base with {title} ({role})"

    def _copy_of(self, branch: str) -> str | None:
        refs = (f"refs/remotes/{self._remote}/{branch}", f"refs/heads/{branch}")
        return next((ref for ref in refs if self._repository.commit(ref)), None)

    def _refspec(self, branch: str) -> str:
        return f"+refs/heads/{branch}:refs/remotes/{self._remote}/{branch}"

    def _first_depth(self) -> list[str]:
        return [_FIRST_DEPTH] if self._is_shallow() else []

    def _fetch(self, *arguments: str) -> bool:
        seconds = round(self._deadline - time.monotonic())
        if not self._may_fetch or seconds <= 0:
            return False
        quietly = ("--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
        try:
            self._repository.run("fetch", *quietly, self._remote, *arguments, timeout=seconds)
        except GitError as error:
            note = f"cannot fetch from {self._remote}, so the base may be out of date: {error}"
            if note not in self.notes:
                self.notes.append(note)
            return False
        return True

    def _is_shallow(self) -> bool:
        return self._repository.ask("rev-parse", "--is-shallow-repository") == "true"

    def _is_branch_name(self, name: str) -> bool:
        return bool(self._repository.ask("check-ref-format", "--normalize", f"refs/heads/{name}"))
