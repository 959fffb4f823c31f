"""The commit that a build's changes start from: the last one that is known to be tested."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import filterfalse

from pipegen.buildkite.build import Build
from pipegen.buildkite.interpolation import interpolate_or_keep
from pipegen.buildkite.webhook import read_push
from pipegen.catalog.load import AUTO
from pipegen.findings import PipegenError
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError
from pipegen.selection.clone import Branch, Clone
from pipegen.selection.levels import judge_levels

_FULL_HASH = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")
_NAME_AND_STEPS = re.compile(r"(?:refs/(?:heads|remotes)/)?([^~^]*)(.*)", re.DOTALL)
_SKIPS_THE_BUILD = re.compile(r"\[(?:ci[ -]skip|skip[ -]ci)\]", re.IGNORECASE)
_NARROWED = "pipegen-narrowed:"
_HOW_TO_DO_BETTER = "pass --base, or set changes.push_base to parent or last_passed"


@dataclass(frozen=True)
class Base:
    commits: tuple[str, ...]
    """With `doubt`, the best guess or nothing."""
    title: str = ""
    doubt: str | None = None
    """Why the changes cannot be counted from here."""
    may_be_old: bool = False
    """The true base may be any later commit of HEAD's history."""
    is_push: bool = False


@dataclass(frozen=True)
class PushSources:
    """Where the commit before a push can come from."""

    setting: str
    """The value of `changes.push_base`."""
    webhook: Callable[[], str | None]
    passed_commits: Callable[[str], Iterable[str]]
    """The commits of a branch's passed builds, newest first. May raise `PipegenError`."""


def narrowed_mark(platform: str, only: Iterable[str]) -> str:
    """The meta-data key by which an upload says that it left jobs out, whatever had changed.

    `only` is what `--only` names. Without it, the build was narrowed in another way.
    """
    names = hashlib.sha256(repr(sorted(set(only))).encode()).hexdigest()[:16]
    return f"{_NARROWED}{platform}:{names}"


def is_narrower(marks: Iterable[str], platform: str | None, only: Sequence[str]) -> bool:
    """Whether a build with these meta-data keys may have left out a job that this one needs."""
    own = {
        mark for mark in marks if mark.startswith(_NARROWED + (f"{platform}:" if platform else ""))
    }
    return bool(own) and not (platform and only and narrowed_mark(platform, only) in own)


def job_keys(
    project: LoadedProject, build: Build, platform: str | None, levels: Sequence[str]
) -> set[str]:
    """The keys of the jobs that this build chooses from. A build that ran none of them is no base.

    Comments, releases and check runs start webhook builds too, which may pass without a test.
    """
    keys = set()
    for name in [platform] if platform else project.catalog.platforms:
        picked = {level.lower() for level in levels}
        if AUTO in picked:
            picked = {each.level for each in judge_levels(project, name, build) if each.picked}
        for level, plan in project.plans_of(name).items():
            if level in picked or not picked:
                keys |= {job.key for job in plan.jobs() if not job.is_setup}
    return {interpolate_or_keep(key, build.env.get) for key in keys}


def find_base(clone: Clone, build: Build, explicit: str | None, pushes: PushSources) -> Base:
    def branch(name: str) -> Branch:
        return Branch(clone.remote, name)

    if explicit is not None:
        return _from_revision(clone, build, explicit, "--base")
    if revision := build.get("GIT_DIFF_BASE"):
        return _from_revision(clone, build, revision, "BUILDKITE_GIT_DIFF_BASE")
    # Not the entry ahead in the queue: that one may be merged without having passed.
    if target := build.merge_queue_target:
        return _from_branch(clone, build, branch(target), "the merge queue's target")
    default = build.get("PIPELINE_DEFAULT_BRANCH") or clone.default_branch()
    if build.pull_request:
        target = build.get("PULL_REQUEST_BASE_BRANCH") or default
        return _from_branch(clone, build, branch(target), "the pull request's base")
    if build.get("TAG"):
        return Base((), doubt="a tag has no base")
    if build.branch != default:
        return _from_branch(clone, build, branch(default), "the default branch")
    base = _before_push(clone, branch(default), pushes)
    # With no better base, the parent still tells which rules were in force.
    parent = None if base.commits else clone.repository.commit(f"{clone.head}^")
    return replace(base, commits=(parent,) if parent else base.commits, is_push=True)


def _before_push(clone: Clone, branch: Branch, pushes: PushSources) -> Base:
    if pushes.setting == "last_passed":
        # Builds may finish out of order, and an old commit may be built again.
        is_later = partial(clone.is_ancestor, clone.head)
        try:
            commit = next(filterfalse(is_later, pushes.passed_commits(branch.name)), None)
        except PipegenError as error:
            return Base((), doubt=error.findings[0].message)
        if not commit:
            return Base((), doubt=f"no earlier push to {branch.name} has passed with these jobs")
        return _ancestor(clone, branch, commit, f"the last passed commit of {branch.name}")
    body = pushes.webhook()
    push = read_push(body, branch.name) if body else None
    if push and push.after not in (None, clone.head):
        return Base((), doubt=f"the webhook is about {push.after[:12]}, which is not checked out")
    if push and not push.before:
        return Base((), doubt=f"this push created {branch.name}")
    if push and push.before:
        base = _ancestor(clone, branch, push.before, "the commit before the push")
    elif pushes.setting != "parent":
        return Base((), doubt=f"no webhook names the commit before this push; {_HOW_TO_DO_BETTER}")
    elif parent := clone.deepen_until(f"{clone.head}^", branch):
        base = Base((parent,), f"{parent[:12]}, the previous commit of {branch.name}")
    else:
        return Base((), doubt=f"this clone has no commit before {clone.head[:12]}")
    for commit in base.commits:
        if _SKIPS_THE_BUILD.search(clone.repository.ask("log", "-1", "--format=%B", commit, "--")):
            return replace(base, doubt=f"{base.title}, had no build: its message skips CI")
    return base


def _ancestor(clone: Clone, branch: Branch, commit: str, role: str) -> Base:
    if _FULL_HASH.fullmatch(commit) and clone.deepen_until(commit, branch):
        return Base((commit,), f"{commit[:12]}, {role}")
    cause = clone.fetch_error or "was the branch rewritten?"
    return Base((), doubt=f"{commit[:12]}, {role}, is not an ancestor of HEAD here; {cause}")


def _from_revision(clone: Clone, build: Build, revision: str, role: str) -> Base:
    """A revision that starts with a branch is looked up on the remote, where that is meant."""
    name, steps = _NAME_AND_STEPS.findall(revision)[0]
    remote, _, below = name.partition("/")
    repository = clone.repository
    if remote in clone.remotes and below:
        below = clone.default_branch() if below == "HEAD" else below
        return _from_branch(clone, build, Branch(remote, below), role, steps)
    if _FULL_HASH.fullmatch(name):
        if not repository.commit(name):
            clone.fetch_commit(name)
    elif clone.is_branch_name(name):
        # In a build, a local branch is only what an earlier checkout left behind.
        is_left_behind = build.is_known and repository.commit(f"refs/heads/{name}")
        if is_left_behind or not repository.commit(name):
            return _from_branch(clone, build, Branch(clone.remote, name), role, steps)
    own_branch = Branch(clone.remote, build.branch or clone.default_branch())
    if not (commit := repository.commit(revision) or clone.deepen_until(revision, own_branch)):
        return Base((), doubt=f'"{revision}" ({role}) is not a commit of this clone')
    title = revision[:12] if _FULL_HASH.fullmatch(revision) else revision
    return _merge_base(clone, commit, commit, f"{title} ({role})")


def _from_branch(clone: Clone, build: Build, branch: Branch, role: str, steps: str = "") -> Base:
    """`steps` is the rest of a revision such as `origin/main~2`."""
    if not clone.is_branch_name(branch.name):
        return Base((), doubt=f'"{branch.name}" ({role}) is not the name of a branch')
    may_be_old = bool(clone.remotes) and not clone.refresh(branch)
    failure = clone.fetch_error
    if not (copy := clone.copy_of(branch)):
        cause = f"; {failure}" if failure else ""
        return Base((), doubt=f'this clone has no branch "{branch.name}" ({role}){cause}')
    title = f"{copy.split('/', 2)[2]}{steps} ({role})"
    # In a pod, only the container that made the clone has git's credentials.
    if failure and build.is_in_pod and (cloned_at := clone.cloned_for_this_job_at()):
        failure, title = None, f"{title}, as this pod cloned it"
        may_be_old = cloned_at <= clone.committed_at()
    base = _merge_base(clone, copy + steps, branch, title)
    advice = "--no-fetch uses the clone as it is"
    doubt = f"{title} may be out of date: {failure}; {advice}" if failure else base.doubt
    return replace(base, doubt=doubt, may_be_old=may_be_old)


def _merge_base(clone: Clone, tip: str, source: Branch | str, title: str) -> Base:
    try:
        commits = clone.merge_bases(tip, source)
    except GitError as error:
        cause = f"; {clone.fetch_error}" if clone.fetch_error else ""
        return Base((), doubt=f"{error} to join HEAD to {title}{cause}")
    if not commits:
        return Base((), doubt=f"HEAD shares no history with {title}")
    short = " and ".join(commit[:12] for commit in commits)
    return Base(tuple(commits), f"{short}, the merge base with {title}")
