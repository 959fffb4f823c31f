"""What a change means for the inputs of jobs, and which files no job watches."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import chain

from pipegen.buildkite.build_env import BuildEnv
from pipegen.catalog.changes import ImportDepth
from pipegen.catalog.tests import TestSettings
from pipegen.findings import PipegenError
from pipegen.inventory.collection.config import FILE_NAMES, PROJECT_FILES, Configs
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.files import Files, base_name
from pipegen.inventory.imports import uses_test_framework
from pipegen.inventory.inputs import Input, InputKind, JobInputs
from pipegen.jobscript.script import JobScript, plain_script, script_of_plan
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

    def __init__(
        self, project: LoadedProject, platform: str, change: Change, inputs: JobInputs | None = None
    ) -> None:
        self._project, self._tree = project, change.tree
        self._index = index = PathIndex(change.files, change.folders)
        self._depth = change_settings(project).imports
        ignore = change_rules(project, platform).ignore
        self.ignored = set(index.members(index.wholly_covered(ignore)))
        if change.tree and not inputs:
            settings = project.catalog.settings.model.tests
            inputs = _inputs_among(
                change.tree, change.files, change.folders, change.old_trees, settings
            )
        self._inputs = inputs

    @classmethod
    def of_any_change(cls, project: LoadedProject, platform: str, suite: Suite) -> ChangedInputs:
        """As if every file had changed."""
        tree = suite.tree.tree
        change = Change(tuple(tree.modes), tuple(suite.tree.opaque), tree=tree)
        return cls(project, platform, change, _all_inputs(suite))

    def of(self, script: JobScript, *, guesses: bool = True) -> Iterator[Input]:
        """`changes.ignore` wins over an import, but not over what the job itself runs."""
        found = self._inputs.of(script, self._depth, guesses=guesses) if self._inputs else ()
        return (each for each in found if not (each.importers and each.path in self.ignored))

    def has_rules_of(self, other: ChangedInputs) -> bool:
        return (self._depth, self.ignored) == (other._depth, other.ignored)

    def reason(self, script: JobScript) -> Reason | None:
        if not (first := next(self.of(script), None)):
            return None
        code, text = _REASONS[first.kind]
        return Reason(code, text.format(first.chain))

    def unwatched(self, watched: Iterable[str], running: Iterable[JobScript] = ()) -> list[str]:
        """The changed files that no `sources`, input or `run_all` of the project covers.

        `watched` are files to pass over. `running` are the jobs that this build is sure to run.
        """
        project, index, covered = self._project, self._index, 0
        for platform in project.catalog.platforms:
            covered |= index.covered(change_rules(project, platform).run_all, by_parents=True)
        jobs = [(job, own) for own in project.plans() for job in own.jobs()]
        for sources in {job.sources for job, _ in jobs}:
            covered |= index.covered(sources, by_parents=True)
        left = set(map(self._real_name, index.paths))
        left -= set(map(self._real_name, (*watched, *index.members(covered))))
        # A guess that a job elsewhere may run a file is no reason to run nothing here.
        found = chain(
            (each for script in running for each in self.of(script)),
            (
                each
                for job, plan in jobs
                for each in self.of(script_of_job(project, plan, job), guesses=False)
            ),
        )
        while left and self._inputs and (each := next(found, None)):
            left.discard(self._real_name(each.path))
        return sorted(left)

    def _real_name(self, path: str) -> str:
        """Links give a file several names, and a job need watch only one."""
        real = followed(path, self._links) if self._links else path
        return real if self._index.bits_of([real]) else path

    @cached_property
    def _links(self) -> dict[str, str]:
        return all_links(self._tree) if self._tree else {}


def script_of_job(project: LoadedProject, plan: Plan, job: PlannedJob) -> JobScript:
    """From the finished step, so that what a template adds counts."""
    if job.kind != "command":
        return plain_script("")
    try:
        return _scripts_by_key(project, plan)(job.key)
    except PipegenError:  # it is reported only if the job is selected
        return script_of_plan(job, BuildEnv(plan.fields.get("env")).expand)


@lru_cache(maxsize=2)
def _scripts_by_key(project: LoadedProject, plan: Plan) -> Callable[[str], JobScript]:
    """Only the jobs that are asked for are rendered."""
    previews = project.renderer.previews(plan)

    @cache
    def script(key: str) -> JobScript:
        pipeline = previews[key]()
        return pipeline.script(pipeline.jobs[0])

    return script


def imports_beyond_sources(
    project: LoadedProject, suite: Suite, plan: Plan, job: PlannedJob
) -> list[Input]:
    """What a job's tests import that its `sources` omit, even with `imports: none`."""
    depth: ImportDepth = "all" if change_settings(project).imports == "all" else "direct"
    found = [
        each
        for each in _all_inputs(suite).of(script_of_job(project, plan, job), depth)
        if each.importers
    ]
    index = PathIndex(each.path for each in found)
    listed = set(index.members(index.covered(job.sources)))
    unlisted = (each for each in found if each.path not in listed)
    return sorted(unlisted, key=lambda each: (each.kind == "support", each.path))


@lru_cache(maxsize=2)
def _all_inputs(suite: Suite) -> JobInputs:
    return JobInputs(suite, suite.tree.tree.modes)


@lru_cache(maxsize=2)  # every pipeline of a build asks about the same files
def _inputs_among(
    tree: Tree,
    files: tuple[str, ...],
    folders: tuple[str, ...],
    old_trees: tuple[Tree, ...],
    settings: TestSettings | None,
) -> JobInputs:
    """Deleted files are put back, with no content, so that what used them still finds them."""
    suite = Suite(tree.including(files, folders), settings)
    deleted = [path for path in files if not os.path.lexists(tree.repository.top / path)]
    olds = [Configs(Files(old)) for old in old_trees]
    changed = {p for p in files for old in olds if _changes_settings(p, old, suite.configs)}
    python = [path for path in files if path.endswith(".py")]
    contents = (each for old in old_trees for each in old.read(python).items())
    test_code = {path for path, content in contents if uses_test_framework(content)}
    return JobInputs(suite, files, deleted, changed, test_code)


def _changes_settings(path: str, old: Configs, new: Configs) -> bool:
    """Whether the file held pytest's settings before the change, or declared other plugins."""
    name = base_name(path)
    if name in PROJECT_FILES and old.plugins_declared_in(path) != new.plugins_declared_in(path):
        return True
    return name in FILE_NAMES and bool(old.named(path).values)
