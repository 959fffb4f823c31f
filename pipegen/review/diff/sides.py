"""What can be compared: a project at a commit or in the work tree, or a rendered file."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pipegen.buildkite.schema import Schema
from pipegen.buildkite.steps import walk
from pipegen.catalog.bundled import BUNDLED
from pipegen.catalog.files import ProjectFiles, find_root, require_root
from pipegen.catalog.history import project_at
from pipegen.findings import PipegenError, refusal, suggest
from pipegen.plan.memo import JobMemo
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.repository.git import GitError, Repository
from pipegen.repository.tree import Tree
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
        before = history.files(old) if old else None
        after = (
            history.files(new) if new else ProjectFiles.read(Path(os.path.relpath(root or start)))
        )
    except GitError as error:
        raise _no_history(error) from None
    if before is None and after is None:
        raise refusal("no-project", "neither revision has a project here")
    memo = JobMemo()
    head_project = LoadedProject.load(after, schema, memo) if after else None
    if before and after and before.contents == after.contents:
        base_project = head_project
    else:
        base_project = LoadedProject.load(before, schema, memo) if before else None
    is_example = root and root.resolve() == BUNDLED.resolve()  # its paths are made up
    try:
        old_tree, new_tree = (None, None) if is_example else history.trees(old, new, head_project)
    except GitError as error:
        raise _no_history(error) from None
    return (
        _side(
            _title(base or "HEAD", old) if old else "an empty repository", base_project, old_tree
        ),
        _side(_title(head, new) if new else "the work tree", head_project, new_tree),
    )


@dataclass(frozen=True)
class _History:
    repository: Repository
    folders: Sequence[Path]
    """The folders in which to look for the project."""

    def endpoints(self, base: str | None, head: str | None) -> tuple[str | None, str | None]:
        """The two commits. The base is None before the first commit."""
        if base is None:
            return self.repository.commit("HEAD"), None
        if head is not None or ".." not in base:
            return self._commit(base), None if head is None else self._commit(head)
        dots = "..." if "..." in base else ".."
        old, new = (self._commit(end or "HEAD") for end in base.split(dots, 1))
        if dots == "..":
            return old, new
        try:
            return self.repository.run("merge-base", old, new).decode().strip(), new
        except GitError:
            message = f"{base} has no merge base; a shallow clone needs `git fetch --unshallow`"
            raise refusal("unknown-revision", message) from None

    def files(self, commit: str) -> ProjectFiles | None:
        found = project_at(Tree.of(self.repository, commit), self.folders)
        return found.files if found else None

    def trees(
        self, old: str | None, new: str | None, project: LoadedProject | None
    ) -> tuple[Tree, Tree]:
        own = self.repository
        # A project at a commit has no folder of its own to look around from.
        if project and not new and (checkout := checkout_of(project)) != own:
            # The revisions are those of the catalogue's submodule, so the code is the same in both.
            return (tree := Tree.on_disk(checkout)), tree
        before = Tree.of(own, old) if old else Tree(own, {})
        return before, Tree.of(own, new) if new else Tree.on_disk(own)

    def _commit(self, revision: str) -> str:
        if commit := self.repository.commit(revision):
            return commit
        names = self.repository.run("for-each-ref", "--format=%(refname:short)")
        hint = suggest(revision, names.decode(errors="replace").split())
        advice = hint if "did you mean" in hint else "; fetch it, or give two rendered files"
        raise refusal("unknown-revision", f'unknown revision "{revision}"{advice}')


def _no_history(error: GitError) -> PipegenError:
    return refusal("git", f"cannot read the project's history: {error}")


def _title(revision: str | None, commit: str) -> str:
    is_plain_name = revision and ".." not in revision and not commit.startswith(revision)
    return f"{revision} ({commit[:12]})" if is_plain_name else commit[:12]


def _side(title: str, project: LoadedProject | None, tree: Tree | None) -> Side:
    return Side(title, project.renders() if project else {}, project, tree)
