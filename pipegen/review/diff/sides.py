"""What can be compared: a project at a commit or in the work tree, or a rendered file."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

from pipegen.buildkite.schema import Schema
from pipegen.buildkite.steps import walk
from pipegen.catalog.bundled import is_example
from pipegen.catalog.files import ProjectFiles, find_root, require_root
from pipegen.catalog.history import project_at
from pipegen.data import without
from pipegen.findings import PipegenError, refusal, suggest
from pipegen.inventory.collection.suite import Suite
from pipegen.plan.memo import JobMemo
from pipegen.plan.model import Group, Plan, PlannedJob, PlanStep
from pipegen.plan.model import walk as walk_plan
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.repository.git import GitError, Repository
from pipegen.repository.tree import Tree
from pipegen.selection.change import changed_files
from pipegen.selection.checkout import checkout_of
from pipegen.text.source import decode, read_bytes
from pipegen.yaml.location import Location
from pipegen.yaml.reader import read_documents

_FILE_PIPELINE = "pipeline"


@dataclass(frozen=True)
class Side:
    title: str
    renders: Mapping[str, Callable[[], RenderedPipeline]]
    """By the pipeline's name."""
    project: LoadedProject | None = None
    tree: Tree | None = None
    """The repository's files. None for a rendered file, and for the example."""
    suite: Suite | None = None
    """The tests of `tree`, if they have been read already."""

    def render(self, name: str) -> RenderedPipeline | None:
        return self.renders[name]() if name in self.renders else None


def file_side(path: Path) -> Side:
    source = decode(path.as_posix(), read_bytes(path))
    documents = read_documents(source)
    document = documents[0] if len(documents) == 1 else None
    if isinstance(document, list):
        document = {"steps": document}
    if (
        not isinstance(document, dict)
        or not isinstance(document.get("steps"), list)
        or not all(step.kind or step.fields for step in walk(document))
    ):
        message = "expected a rendered pipeline: one document with a list of steps"
        raise PipegenError([source.finding(1, 1, "not-a-pipeline", message)])
    pipeline = RenderedPipeline(_FILE_PIPELINE, document, Location(source))
    return Side(source.name, {pipeline.name: lambda: pipeline})


def project_sides(
    start: Path, base: str | None, head: str | None, schema: Schema
) -> tuple[Side, Side]:
    """No `head` means the work tree, and no `base` the last commit. `base` may be a git range."""
    root = find_root(start) if head or ".." in (base or "") else require_root(start)
    try:
        # With no project in the work tree, the revisions may have one here or further up.
        folders = [root] if root else [start, *start.resolve().parents]
        history = _History(Repository.around(root or start), folders)
        old, new = history.endpoints(base, head)
        before = history.files(old.commit) if old.commit else None
        on_disk = Path(os.path.relpath(root or start))
        after = history.files(new.commit) if new.commit else ProjectFiles.read(on_disk)
    except GitError as error:
        raise _no_history(error) from None
    if before is None and after is None:
        raise refusal("no-project", "neither revision has a project here")
    base_project, head_project = _projects(before, after, schema)
    has_files = not (root and is_example(root))
    try:
        old_tree, new_tree = (
            history.trees(old.commit, new.commit, head_project) if has_files else (None, None)
        )
    except GitError as error:
        raise _no_history(error) from None
    return _side(old.title, base_project, old_tree), _side(new.title, head_project, new_tree)


def sides_since(commit: str, tree: Tree, files: ProjectFiles, schema: Schema) -> tuple[Side, Side]:
    """A commit of the checkout, and the checkout's `tree` with the project's `files` in it."""
    old_tree = Tree.of(tree.repository, commit)
    found = project_at(old_tree, [files.root])
    old, new = _projects(found.files if found else None, files, schema)
    return _side("the base", old, old_tree), _side("this change", new, tree)


def _projects(
    before: ProjectFiles | None, after: ProjectFiles | None, schema: Schema
) -> tuple[LoadedProject | None, LoadedProject | None]:
    memo = JobMemo()
    new = LoadedProject.load(after, schema, memo) if after else None
    if before and after and before.contents == after.contents:
        return new, new
    return LoadedProject.load(before, schema, memo) if before else None, new


class _Revision(NamedTuple):
    title: str
    commit: str | None = None


_WORK_TREE = _Revision("the work tree")
_NO_COMMITS = _Revision("an empty repository")


@dataclass(frozen=True)
class _History:
    repository: Repository
    folders: Sequence[Path]
    """The folders in which to look for the project."""

    def endpoints(self, base: str | None, head: str | None) -> tuple[_Revision, _Revision]:
        if base is None:
            commit = self.repository.commit("HEAD")
            return _Revision("HEAD", commit) if commit else _NO_COMMITS, _WORK_TREE
        if head is not None or ".." not in base:
            return self._revision(base), _WORK_TREE if head is None else self._revision(head)
        dots = "..." if "..." in base else ".."
        old, new = (self._revision(end or "HEAD") for end in base.split(dots, 1))
        if dots == "..":
            return old, new
        try:
            fork = self.repository.run("merge-base", str(old.commit), str(new.commit))
        except GitError:
            message = f"{base} has no merge base; a shallow clone needs `git fetch --unshallow`"
            raise refusal("unknown-revision", message) from None
        return old._replace(commit=fork.decode().strip()), new

    def files(self, commit: str) -> ProjectFiles | None:
        found = project_at(Tree.of(self.repository, commit), self.folders)
        return found.files if found else None

    def trees(
        self, old: str | None, new: str | None, project: LoadedProject | None
    ) -> tuple[Tree, Tree]:
        own = self.repository
        # Only a project in the work tree can be in a submodule of the code that it tests.
        if project and not new and (checkout := checkout_of(project)) != own:
            # The revisions belong to that submodule, so both sides have the same code.
            return (tree := Tree.on_disk(checkout)), tree
        before = Tree.of(own, old) if old else Tree(own, {})
        return before, Tree.of(own, new) if new else Tree.on_disk(own)

    def _revision(self, revision: str) -> _Revision:
        if commit := self.repository.commit(revision):
            return _Revision(commit[:12] if revision == commit else revision, commit)
        names = self.repository.run("for-each-ref", "--format=%(refname:short)")
        hint = suggest(revision, names.decode(errors="replace").split())
        advice = hint if "did you mean" in hint else "; fetch it, or give two rendered files"
        raise refusal("unknown-revision", f'unknown revision "{revision}"{advice}')


def _no_history(error: GitError) -> PipegenError:
    return refusal("git", f"cannot read the project's history: {error}")


def _side(title: str, project: LoadedProject | None, tree: Tree | None) -> Side:
    return Side(title, project.renders() if project else {}, project, tree)


def render_base(
    base: Side, head: Side, name: str, new: RenderedPipeline | None
) -> RenderedPipeline | None:
    """Render the base, and reuse the steps of `new`, the head's render, that cannot differ.

    If none can, the result is `new` itself. A step depends on its job, the top-level fields and the
    templates. Two jobs count as the same only if their projects were loaded with one `JobMemo`.
    """
    if base.project and base.project is head.project:
        return new
    if not (base.project and head.project and new and new.plan and name in base.renders):
        return base.render(name)
    platform, [level] = new.plan.platform, new.plan.levels
    old_plan = base.project.plans_of(platform).get(level)
    new_plan = head.project.plans_of(platform)[level]
    if not old_plan or _shared_inputs(base.project, old_plan) != _shared_inputs(
        head.project, new_plan
    ):
        return base.render(name)
    old_steps, new_steps = list(walk_plan(old_plan.entries)), list(walk_plan(new_plan.entries))
    if len(old_steps) == len(new_steps) and all(map(_is_same, old_steps, new_steps)):
        return new
    rendered = {job.planned.key: (job.planned, job.step) for job in new.jobs if job.planned}

    def known(job: PlannedJob) -> dict[str, Any] | None:
        if job.key in rendered and _is_same(job, rendered[job.key][0]):
            return cast("dict[str, Any]", rendered[job.key][1].fields)
        return None

    return base.project.renderer.render(old_plan, known)


def _is_same(old: PlanStep, new: PlanStep) -> bool:
    """Jobs with equal layers and vars share one `scope` object, so the layers can be left out."""
    if isinstance(old, Group) and repr(old.spec) != repr(new.spec):
        return False
    return without(vars(old), "layers", "jobs") == without(vars(new), "layers", "jobs")


def _shared_inputs(project: LoadedProject, plan: Plan) -> object:
    """What every step of the plan depends on."""
    files = project.files.contents
    templates = {name: content for name, content in files.items() if name.startswith("templates/")}
    return templates, project.catalog.platforms[plan.platform].model.template, repr(plan.fields)


def changed_paths(base: Tree, head: Tree) -> set[str]:
    """With the files that git does not track yet, and the links to changed files."""
    paths = base.modes.keys() ^ head.modes.keys()
    if base.commit and (head.commit or head.repository.commit("HEAD")):
        try:
            paths |= changed_files(head.repository, [base.commit], head.commit)
        except GitError as error:
            raise _no_history(error) from None
    elif base is not head:
        paths |= head.modes.keys()
    return paths | {link for link in head.links if head.resolve(link) in paths}


def sharing_files(base: Tree, head: Tree, changed: Container[str]) -> tuple[Tree, Tree]:
    """The same trees, but a file that has not changed is read only once, from `head`."""
    contents: dict[str, bytes] = {}

    class SharingTree(Tree):
        def read(self, paths: Iterable[str]) -> dict[str, bytes]:
            is_shared = {path: path in head.modes and path not in changed for path in paths}
            contents.update(head.read(p for p in is_shared if is_shared[p] and p not in contents))
            own = super().read(path for path in is_shared if not is_shared[path])
            return own | {path: contents[path] for path in is_shared if path in contents}

    old, new = (SharingTree(tree.repository, tree.modes, tree.commit) for tree in (base, head))
    return old, new
