"""The public API: read-only views of a project, for contract tests. See docs/api.md.

Later versions must keep all of this, so it never returns an internal type.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pipegen import project as loaded
from pipegen.catalog.files import ProjectFiles, require_root
from pipegen.data import copied, listed
from pipegen.findings import Finding, PipegenError, refusal, suggest
from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.runs import Inventory
from pipegen.render import pipeline as rendered
from pipegen.review.check import check, check_lock
from pipegen.selection.checkout import suite_on_disk
from pipegen.yaml.scalars import as_text

__all__ = ["Finding", "Job", "PipegenError", "Pipeline", "Project", "Run", "Test", "load"]


def load(path: str | os.PathLike[str] = ".") -> Project:
    """The project at or above the folder `path`. Raises `PipegenError` if it has errors."""
    if not Path(path).is_dir():
        raise refusal("no-project", f"{os.fspath(path)} is not a folder")
    return Project(loaded.LoadedProject.load(ProjectFiles.read(require_root(Path(path)))))


class Project:
    """A catalogue as it was when `load` read it."""

    def __init__(self, project: loaded.LoadedProject, /) -> None:
        self._project = project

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

    def check(self) -> list[Finding]:
        """The errors and warnings of `pipegen check`."""
        try:
            return list(check(self._project, self._pipelines))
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

    @cached_property
    def _suite(self) -> Suite:
        return suite_on_disk(self._project)

    @cached_property
    def _pipelines(self) -> list[rendered.RenderedPipeline]:
        return self._project.pipelines()

    def __repr__(self) -> str:
        return f"<Project {self._project.files.root}>"


class Pipeline:
    """A rendered pipeline that has passed verification."""

    def __init__(
        self, project: loaded.LoadedProject, pipeline: rendered.RenderedPipeline, /
    ) -> None:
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
        return tuple(Job(job) for job in self._pipeline.jobs if job.count)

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
        """The step with this name or key. It may be a setup, wait, block or trigger step."""
        steps = self._pipeline.jobs
        matches = [job for job in steps if job.name == name]
        # A level's job hides a setup step of the same name, as it does in `depends_on`.
        matches = [job for job in matches if job.count] or matches
        matches = matches or [job for job in steps if job.step.key == name]
        if not matches:
            hint = suggest(name, (job.name for job in steps))
            raise refusal("unknown-job", f'{self.name} has no job "{name}"{hint}')
        if len(matches) > 1:
            keys = ", ".join(job.step.key or job.name for job in matches)
            raise refusal(
                "unknown-job", f'{self.name} has "{name}" more than once; use a key: {keys}'
            )
        return Job(matches[0])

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
        """Whether a step has this name or key."""
        return any(name in (job.name, job.step.key) for job in self._pipeline.jobs)

    def __repr__(self) -> str:
        return f"<Pipeline {self.name}>"


class Job:
    """One step of a rendered pipeline."""

    def __init__(self, job: rendered.RenderedJob, /) -> None:
        self._job = job

    @property
    def name(self) -> str:
        """As in the catalogue. In a pipeline without levels, the key or else the label."""
        return self._job.name

    @property
    def commands(self) -> tuple[str, ...]:
        """As in the catalogue, with expressions evaluated, wherever the runner has put them."""
        if planned := self._job.planned:
            return tuple(planned.spec.commands or ())
        return tuple(map(as_text, listed(self._job.step.get("commands"))))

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
