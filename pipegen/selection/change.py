"""Finds out what a build changes: a complete list, or the reason why there is none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

from pipegen.buildkite.build import Build
from pipegen.buildkite.schema import Schema
from pipegen.catalog.files import LOCK_FILE, YAML_SUFFIXES, ProjectFiles, is_job_file
from pipegen.catalog.history import project_at
from pipegen.findings import PipegenError, counted
from pipegen.lock.drift import relocked
from pipegen.lock.selection_rules import change_settings
from pipegen.lock.snapshot import PartName
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError, Repository
from pipegen.repository.links import all_links, index_with_aliases
from pipegen.repository.tree import Tree
from pipegen.selection.base import Base, PushSources, find_base
from pipegen.selection.clone import Clone
from pipegen.selection.definitions import project_files
from pipegen.selection.file_list import read_list, unclear_lines
from pipegen.selection.model import BaseProject, Change, UnknownChange

NOTHING_KNOWN = BaseProject(has_all_rules=False)

# Without renames, so that a moved file counts under both of its names.
_EVERY_PATH = ("-z", "--no-renames", "--ignore-submodules=untracked")
_DIFF = ("diff-tree", "-r", "--name-only", *_EVERY_PATH)


@dataclass(frozen=True)
class History:
    """What git knows about a build's change."""

    project: LoadedProject
    schema: Schema
    tree: Tree
    """The checkout."""
    build: Build
    pushes: PushSources
    revision: str | None = None
    """What `--base` names."""
    fetch: bool = True

    def change(self) -> Change | UnknownChange:
        """The change from the base to the work tree."""
        try:
            return self._change()
        except GitError as error:
            return UnknownChange(f"the changed files are unknown: {error}", NOTHING_KNOWN)

    @property
    def list_starts_at_base(self) -> bool:
        """False outside a build, where someone may make up a list to see what would run."""
        return self.revision is not None or self.build.is_known

    def had_file(self, path: str) -> bool:
        """Whether HEAD or the base has the file, which the change may have deleted."""
        with suppress(GitError):
            old_trees = self._old_trees if self.list_starts_at_base else ()
            return any(path in tree.modes for tree in (self._head_tree, *old_trees))
        return False

    def completed(self, files: Collection[str]) -> Change:
        """The listed files, plus what git knows: old names of moved files, and former links."""
        moves = ("diff-tree", "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R")
        listed = set(files)
        for commit in self.base.commits:
            words = self.tree.repository.ask(*moves, commit, "HEAD", "--").split("\0")
            pairs = zip(words[1::3], words[2::3], strict=True)
            listed |= {old for old, new in pairs if new in listed}
        return change_of(listed, self.tree, self._old_trees)

    @cached_property
    def _head_tree(self) -> Tree:
        return Tree.of(self.tree.repository, "HEAD")

    @cached_property
    def _old_trees(self) -> list[Tree]:
        return [Tree.of(self.tree.repository, commit) for commit in self.base.commits]

    @cached_property
    def base(self) -> Base:
        repository = self.tree.repository
        if not (head := repository.commit("HEAD")):
            return Base((), doubt="the repository has no commits")
        clone = Clone(repository, head, fetch=self.fetch)
        base = find_base(clone, self.build, self.revision, self.pushes)
        if head in base.commits and self.build.is_running and self.revision is None:
            # Otherwise only the files that a hook has edited would count as changed.
            return replace(base, doubt=base.doubt or f"HEAD itself is {base.title}")
        return base

    def _change(self) -> Change | UnknownChange:
        base, repository = self.base, self.tree.repository
        doubt = base.doubt and f"the changed files are unknown: {base.doubt}"
        if doubt and not base.commits:
            return UnknownChange(doubt, NOTHING_KNOWN)
        old_trees = self._old_trees
        before, fault = _base_project(self.project, self.schema, old_trees)
        files = changed_files(repository, base.commits)
        if base.may_be_old:
            # The true base may be a later commit, so an edit counts even if it was undone.
            edits = _edits_since(repository, base.commits)
            files |= edits.keys()
            paths = [path for path, count in edits.items() if count > 1]
            repeated = change_of(paths, self.tree, old_trees)
            for path, name in project_files(self.project, repeated):
                fault = fault or f"{path} was edited more than once since a base that may be old"
                if _may_pick_levels(name):
                    before = replace(before, has_all_rules=False)
        old_settings = {change_settings(old).push_base for old in before.projects}
        if base.is_push and old_settings - {self.pushes.setting}:
            fault = fault or "this push edits changes.push_base"
        if because := doubt or fault:
            return UnknownChange(because, before)
        notes = (f"{counted(len(files), 'file')} changed since {base.title}",)
        change = change_of(files, self.tree, old_trees)
        return replace(change, before=before, has_exact_base=True, notes=notes)


def listed_change(
    project: LoadedProject, name: str, content: bytes, history: History | None, tree: Tree | None
) -> Change | UnknownChange:
    """The change that a list of files describes. `name` is the list's, for messages.

    `history` is None outside git. `tree` is None for the example, whose files do not exist.
    """
    files, top = read_list(content), tree.repository.top if tree else Path()
    unclear = unclear_lines(files, top, tree if history else None)
    if line := next(filterfalse(history.had_file, unclear) if history else unclear, None):
        because = f'{name} seems not to have one path a line: "{line[:80]}" is no known file'
        return unknown_change(because, history)
    notes = (f"{counted(len(files), 'file')} changed, as listed in {name}",)
    change = change_of(files, tree)
    if history and history.list_starts_at_base:
        with suppress(GitError):
            change = history.completed(files)
    return _with_base(project, replace(change, notes=notes), history)


def _with_base(
    project: LoadedProject, change: Change, history: History | None
) -> Change | UnknownChange:
    """Add the old catalogue to a listed change, if the list has one of its files or has a base."""
    has_base = history is not None and history.revision is not None
    edited = list(project_files(project, change))
    if not edited and not has_base:
        return change
    known = history.change() if history else UnknownChange("there is no repository", NOTHING_KNOWN)
    if isinstance(known, UnknownChange) and has_base:
        return known
    may_edit_rules = any(_may_pick_levels(name) for _, name in edited)
    before = replace(known.before, has_all_rules=known.before.has_all_rules or not may_edit_rules)
    # Deleting a group or a `wait` from one job file can change the jobs of other files. So the
    # old text of a listed job file is needed.
    compared = known.files if isinstance(known, Change) else ()
    for path, own_name in () if has_base else edited:
        if (own_name == LOCK_FILE or is_job_file(own_name)) and path not in compared:
            because = f"{path} is listed, and git cannot tell what it held before; pass --base"
            return UnknownChange(because, before)
    return replace(change, before=before, has_exact_base=has_base)


def unknown_change(because: str, history: History | None) -> UnknownChange:
    return UnknownChange(because, history.change().before if history else NOTHING_KNOWN)


def _base_project(
    project: LoadedProject, schema: Schema, trees: Sequence[Tree]
) -> tuple[BaseProject, str | None]:
    """The project in each old tree, and what went wrong if one of them cannot be loaded."""
    now, top = project.files, trees[0].repository.top
    if not now.root.resolve().is_relative_to(top):
        return BaseProject(), None
    projects, fault, has_all_rules = [], None, True
    lock_changes = frozenset[tuple[str, PartName]]()
    for tree in trees:
        old, title = None, f"the catalogue at {(tree.commit or '')[:12]}"
        try:
            if not (old := project_at(tree, [now.root])):
                fault = f"{title} does not exist"
                continue
            if old.files.contents != now.contents:
                projects.append(LoadedProject.load(old.files, schema))
            for lock in tree.read([(old.root / LOCK_FILE).relative_to(top).as_posix()]).values():
                lock_changes |= relocked(now.root, lock)
        except (GitError, PipegenError) as error:
            cause = error.findings[0].message if isinstance(error, PipegenError) else error
            fault = f"{title} does not load: {cause}"
            has_all_rules &= old is not None and _level_files(old.files) == _level_files(now)
    return BaseProject(tuple(projects), has_all_rules, lock_changes), fault


def _may_pick_levels(name: str) -> bool:
    """Whether a path below the project's root can hold a `when` or `parts`."""
    name = name.lower()
    is_settings_or_platform = name.endswith(YAML_SUFFIXES) and name.count("/") == 1
    return is_settings_or_platform or name == "platforms"


def _level_files(files: ProjectFiles) -> dict[str, bytes]:
    return {name: content for name, content in files.contents.items() if _may_pick_levels(name)}


def change_of(files: Collection[str], tree: Tree | None, old_trees: Sequence[Tree] = ()) -> Change:
    """The files, also under each name that links give them."""
    if tree is None:
        return Change(tuple(files))
    folders = {path for each in (tree, *old_trees) for path in files if each.hides_files(path)}
    index = index_with_aliases(files, folders, all_links(tree))
    return Change(tuple(index.paths), tuple(index.folders), tree=tree, old_trees=tuple(old_trees))


def changed_files(
    repository: Repository, commits: Sequence[str], head: str | None = None
) -> set[str]:
    """The tracked paths that differ between any of the commits and `head`, or the work tree."""
    committed = (repository.paths(*_DIFF, commit, head or "HEAD", "--") for commit in commits)
    # `git diff` would list committed and edited files at once, but it may rewrite the index.
    status = ("status", "--porcelain", "--untracked-files=no", *_EVERY_PATH)
    edited = () if head else repository.paths(*status)
    return {entry[len("XY ") :] for entry in edited}.union(*committed)


def _edits_since(repository: Repository, commits: Sequence[str]) -> Counter[str]:
    """For each path, how many of the later commits change it."""
    later = repository.run("rev-list", "HEAD", "--not", *commits, "--")
    each_commit = ("--stdin", "-c", "--root", "--no-commit-id")
    return Counter(repository.paths(*_DIFF, *each_commit, stdin=later))
