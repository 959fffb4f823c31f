"""The public API: read-only views of a project. See docs/reference/api.md.

Later versions must keep all of this, so it never returns an internal type.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pipegen.buildkite.build import Build
from pipegen.buildkite.schema import official_schema
from pipegen.buildkite.tags import agent_tags
from pipegen.catalog.files import ProjectFiles, require_root
from pipegen.catalog.from_models import files_from_models
from pipegen.catalog.jobs import JobFile
from pipegen.catalog.platforms import Platform
from pipegen.catalog.settings import Settings
from pipegen.data import copied
from pipegen.findings import Finding, PipegenError, refusal
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.runs import Inventory
from pipegen.plan.lookup import look_up, require
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedJob, RenderedPipeline
from pipegen.repository.git import GitError
from pipegen.repository.tree import Tree
from pipegen.review.check import check, check_lock
from pipegen.selection.base import PushSources
from pipegen.selection.change import History, listed_change
from pipegen.selection.checkout import checkout_of, suite_on_disk
from pipegen.selection.model import Request
from pipegen.selection.selector import choose

__all__ = ["Finding", "Job", "PipegenError", "Pipeline", "Project", "Run", "Test", "build", "load"]


def load(path: str | os.PathLike[str] = ".") -> Project:
    """The project at or above the folder `path`. Raises `PipegenError` if it has errors."""
    return Project(LoadedProject.load(ProjectFiles.read(require_root(_folder(path)))))


def build(
    *,
    settings: Settings,
    platforms: Mapping[str, Platform],
    jobs: Iterable[JobFile],
    root: str | os.PathLike[str] | None = None,
) -> Project:
    """The project that these models would give as files. Raises `PipegenError` if it has errors.

    `root` is a folder whose templates, timings and lock apply. Its YAML files are not used.
    """
    beside = ProjectFiles(Path(), {}) if root is None else ProjectFiles.read(_folder(root))
    files = files_from_models(settings, platforms, jobs, beside)
    return Project(LoadedProject.load(files), has_lock=root is not None)


def _folder(path: str | os.PathLike[str]) -> Path:
    if not Path(path).is_dir():
        raise refusal("no-project", f"{os.fspath(path)} is not a folder")
    return Path(path).resolve()


class Project:
    """A catalogue as it was when `load` read it, or as `build` got it."""

    def __init__(self, project: LoadedProject, /, *, has_lock: bool = True) -> None:
        self._project = project
        self._has_lock = has_lock

    @property
    def platforms(self) -> tuple[str, ...]:
        return tuple(self._project.catalog.platforms)

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(self._project.catalog.levels)

    def pipelines(self) -> tuple[Pipeline, ...]:
        """Each level of each platform that has jobs there, then the pipelines without levels."""
        return tuple(Pipeline(self._project, pipeline) for pipeline in self._pipelines)

    def render(self, platform: str, *levels: str) -> Pipeline:
        """What `pipegen render` prints. A pipeline without levels is rendered by its name alone."""
        if not levels and (name := self._project.named_pipeline(platform)):
            return Pipeline(self._project, self._project.renderer.render_named(name))
        return Pipeline(self._project, self._project.render(platform, levels))

    def select(
        self, platform: str, *levels: str, files: Iterable[str | os.PathLike[str]]
    ) -> Pipeline:
        """What `pipegen render --changed-files` prints. Paths start at the repository's top."""
        if isinstance(files, str):
            raise TypeError("files must be a list of paths, not one string")
        project = self._project
        plan = project.plan(platform, levels)
        history = self._history()
        tree = history.tree if history else Tree.around(project.files.root)
        listing = b"".join(os.fsencode(path) + b"\0" for path in files)
        change = listed_change(project, "files", listing, history, tree)
        request = Request(plan.platform, plan.levels, change=change)
        return Pipeline(project, choose(project, request).pipeline)

    def check(self) -> list[Finding]:
        """The errors and warnings of `pipegen check`."""
        try:
            return list(check(self._project, self._pipelines, with_lock=self._has_lock).findings)
        except PipegenError as error:
            return list(error.findings)

    def tests(self, *pipelines: Pipeline) -> tuple[Test, ...]:
        """Every Python test, with the jobs of `pipelines` that run it. The default is all."""
        inventory = Inventory(
            self._suite, [each._pipeline for each in pipelines] or self._pipelines
        )
        return tuple(
            Test(
                test.id,
                test.file,
                test.line,
                runs := tuple(Run(*run) for run in inventory.runs(test)),
                None if runs else inventory.reason(test),
            )
            for test in inventory.tests
        )

    def unread(self) -> list[str]:
        """What `tests` could not read, in words. Its answers are uncertain there."""
        return list(Inventory(self._suite, self._pipelines).unread)

    def _history(self) -> History | None:
        """None outside git. The API asks neither the environment nor the network."""
        try:
            tree = Tree.of(checkout_of(self._project))
        except GitError:
            return None
        no_pushes = PushSources("webhook", lambda: None, lambda _: ())
        return History(self._project, official_schema(), tree, Build(), no_pushes, fetch=False)

    @cached_property
    def _suite(self) -> Suite:
        return suite_on_disk(self._project)

    @cached_property
    def _pipelines(self) -> list[RenderedPipeline]:
        return self._project.pipelines()

    def __repr__(self) -> str:
        return f"<Project {self._project.files.root}>"


class Pipeline:
    """A rendered pipeline that has passed verification."""

    def __init__(self, project: LoadedProject, pipeline: RenderedPipeline, /) -> None:
        self._project = project
        self._pipeline = pipeline

    @property
    def name(self) -> str:
        """`amd/merge`, `amd/ready,merge`, or the name of a pipeline without levels."""
        return self._pipeline.name

    @property
    def platform(self) -> str | None:
        return plan.platform if (plan := self._pipeline.plan) else None

    @property
    def levels(self) -> tuple[str, ...]:
        return plan.levels if (plan := self._pipeline.plan) else ()

    @property
    def jobs(self) -> tuple[Job, ...]:
        """The steps that make up `job_count`, in order."""
        return tuple(Job(job, self._pipeline) for job in self._pipeline.jobs if job.count)

    @property
    def job_count(self) -> int:
        """Command jobs after `parallelism` and `matrix`, without the setup steps."""
        return self._pipeline.job_count

    @property
    def gpu_minutes(self) -> int:
        """The worst case, in which every job runs into its timeout."""
        return self._pipeline.gpu_minutes

    @property
    def render_hash(self) -> str:
        """The SHA-256 of `to_json()`, in hexadecimal."""
        return self._pipeline.render_hash

    def job(self, name: str) -> Job:
        """The one step that `--only` means by the name: also a setup, wait, block or trigger."""
        matches = require(self._pipeline.names(), [name], f"in {self.name}")
        matches = [job for job in matches if job.name == name] or matches
        if len({job.name for job in matches}) == 1:
            # A level's job hides a setup step of the same name, as it does in `depends_on`.
            matches = [job for job in matches if job.count] or matches
        if len(matches) > 1:
            keys = ", ".join(job.step.key or job.name for job in matches)
            raise refusal(
                "unknown-job", f'{self.name} has "{name}" more than once; use a key: {keys}'
            )
        return Job(matches[0], self._pipeline)

    def check_lock(self) -> list[Finding]:
        """How this pipeline differs from the lock. Several levels together have no lock."""
        if len(self.levels) > 1:
            raise refusal("no-lock", f"each level is locked alone, so {self.name} is not locked")
        return check_lock(self._project, [self._pipeline], only=self.name)

    def to_yaml(self) -> str:
        return self._pipeline.to_yaml()

    def to_json(self) -> str:
        return self._pipeline.to_json()

    def __contains__(self, name: str) -> bool:
        """Whether the name means any step, as it would for `--only`."""
        return bool(look_up(self._pipeline.names(), name))

    def __repr__(self) -> str:
        return f"<Pipeline {self.name}>"


class Job:
    """One step of a rendered pipeline."""

    def __init__(self, job: RenderedJob, pipeline: RenderedPipeline, /) -> None:
        self._job = job
        self._pipeline = pipeline

    @property
    def name(self) -> str:
        """As in the catalogue. In a pipeline without levels, the key or else the label."""
        return self._job.name

    @property
    def commands(self) -> tuple[str, ...]:
        """As in the catalogue, with expressions evaluated, wherever the runner has put them."""
        if planned := self._job.planned:
            return tuple(planned.spec.commands or ())
        return tuple(self._job.step.commands)

    @property
    def queue(self) -> str | None:
        """The step's own, or else the pipeline's. None if there is none, or no agent runs it."""
        if self._job.step.kind != "command":
            return None
        return agent_tags(self._pipeline.document, self._job.step.fields).get("queue")

    @property
    def hardware(self) -> str | None:
        """In lower case. None for a job without hardware, and in a pipeline without levels."""
        name = self._job.planned and self._job.planned.spec.hardware
        return name.lower() if name else None

    @property
    def gpus(self) -> int:
        """For each shard."""
        return self._job.gpus

    @property
    def count(self) -> int:
        """What the step adds to the job count."""
        return self._job.count

    @property
    def step(self) -> dict[str, Any]:
        """A copy of the step as it is uploaded, in Buildkite's own fields."""
        fields: dict[str, Any] = copied(dict(self._job.step.fields))
        return fields

    def __repr__(self) -> str:
        return f"<Job {self.name}>"


@dataclass(frozen=True)
class Run:
    """A job whose commands select a test, or may."""

    pipeline: str
    job: str
    certain: bool
    skipped: bool
    """Whether pytest is certain to skip the test there."""


@dataclass(frozen=True)
class Test:
    """A test function. Its `id` is pytest's node id without parameters."""

    __test__ = False  # so that pytest does not collect it from a file that imports it

    id: str
    file: str
    line: int
    runs: tuple[Run, ...]
    reason: str | None
    """The likely reason why no job runs it. None if one does."""
