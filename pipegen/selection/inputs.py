"""What a change means for the inputs of jobs, and which files no job watches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache

from pipegen.catalog.tests import TestSettings
from pipegen.inventory.collection.config import FILE_NAMES, Configs
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.files import Files, base_name
from pipegen.inventory.inputs import Input, InputKind, JobInputs
from pipegen.lock.selection_rules import change_rules, change_settings
from pipegen.plan.model import Plan, PlannedJob
from pipegen.project import LoadedProject
from pipegen.repository.links import all_links
from pipegen.repository.paths import PathIndex
from pipegen.repository.tree import Tree, followed
from pipegen.selection.model import Change, Code, Reason

_REASONS: dict[InputKind, tuple[Code, str]] = {
    "test": ("tests-changed", "its tests changed: {}"),
    "script": ("script-changed", "a script that it runs changed: {}"),
    "support": ("tests-changed", "its test support changed: {}"),
    "module": ("import-changed", "{}, which changed"),
}


class ChangedInputs:
    """The changed files that are inputs, under the rules of one project on one platform."""

    def __init__(self, project: LoadedProject, platform: str, change: Change) -> None:
        self._project, self._change = project, change
        self._index = index = PathIndex(change.files, change.folders)
        self._depth = change_settings(project).imports
        self._ignored = set(
            index.members(index.wholly_covered(change_rules(project, platform).ignore))
        )

    def of(self, job: PlannedJob, plan: Plan, *, guesses: bool = True) -> Iterator[Input]:
        """`changes.ignore` wins over an import, but not over what the job itself runs."""
        change, settings = self._change, self._project.catalog.settings.model.tests
        if change.tree:
            inputs = _inputs_among(
                change.tree, change.files, change.folders, change.old_trees, settings
            )
            for each in inputs.of(job, plan, self._depth, guesses=guesses):
                if not each.importers or each.path not in self._ignored:
                    yield each

    def reason(self, job: PlannedJob, plan: Plan) -> Reason | None:
        if not (first := next(self.of(job, plan), None)):
            return None
        code, text = _REASONS[first.kind]
        return Reason(code, text.format(first.chain))

    def unwatched(
        self, plan: Plan, running: Iterable[PlannedJob] = (), watched: Iterable[str] = ()
    ) -> list[str]:
        """The changed files that no `sources`, input, `run_all` or `ignore` of the project covers.

        `running` are the jobs of `plan` that run. `watched` are files that are known to be covered.
        """
        project, index, covered = self._project, self._index, 0
        for platform in project.catalog.platforms:
            covered |= index.covered(change_rules(project, platform).run_all, by_parents=True)
        jobs = [
            (job, own)
            for plans in project.expansion.plans.values()
            for own in plans.values()
            for job in own.jobs()
        ]
        for sources in {job.sources for job, _ in jobs}:
            covered |= index.covered(sources, by_parents=True)
        left = set(map(self._real_name, index.paths)) - self._ignored
        left -= set(map(self._real_name, (*watched, *index.members(covered))))
        # A guess that a job elsewhere may run a file is no reason to run nothing here.
        asked = [(job, plan, True) for job in running] + [(job, own, False) for job, own in jobs]
        for job, own, guesses in asked:
            for each in self.of(job, own, guesses=guesses) if left else ():
                left.discard(self._real_name(each.path))
                if not left:
                    break
        return sorted(left)

    def _real_name(self, path: str) -> str:
        """Links give a file several names, and a job need watch only one."""
        real = followed(path, self._links) if self._links else path
        return real if self._index.has(real) else path

    @cached_property
    def _links(self) -> dict[str, str]:
        return all_links(self._change.tree) if self._change.tree else {}


@lru_cache(maxsize=2)  # every pipeline of a build asks about the same files
def _inputs_among(
    tree: Tree,
    files: tuple[str, ...],
    folders: tuple[str, ...],
    old_trees: tuple[Tree, ...],
    settings: TestSettings | None,
) -> JobInputs:
    """Deleted files are put back, with no content, so that what used them still finds them."""
    names = [path for path in files if base_name(path) in FILE_NAMES]
    former = {path for old in old_trees for path in names if Configs(Files(old)).named(path).values}
    return JobInputs(Suite(tree.including(files, folders), settings), files, former)
