"""A rendered pipeline that has passed verification."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from pipegen.buildkite import emit
from pipegen.buildkite.build_env import BuildEnv
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.steps import Step, copies, skip_of, walk
from pipegen.data import KeyPath, value_key
from pipegen.findings import Finding
from pipegen.plan import document as plan_document
from pipegen.plan.lookup import StepNames, names_in
from pipegen.plan.model import Plan, PlannedJob
from pipegen.yaml.location import Location

if TYPE_CHECKING:
    from pipegen.jobscript.script import JobScript


@dataclass(frozen=True, eq=False)
class RenderedJob:
    """A step that is not a group."""

    name: str
    step: Step
    planned: PlannedJob | None
    """None in a pipeline without levels."""

    @property
    def count(self) -> int:
        """What the step adds to the job count."""
        counts = self.step.kind == "command" and not (self.planned and self.planned.is_setup)
        return copies(self.step.fields) if counts else 0

    @property
    def on_request(self) -> bool:
        """Whether it is optional, or waits for a job that is."""
        return bool(self.planned and self.planned.on_request)

    @property
    def runs(self) -> bool:
        """Whether a build runs it unasked: it is neither skipped nor on request."""
        return not self.on_request and not skip_of(self.step)

    @property
    def gpus(self) -> int:
        return self.planned.gpus if self.planned else 0

    @property
    def timeout(self) -> int | None:
        """In minutes. None if there is none, or if only the upload knows it."""
        minutes = self.step.fields.get("timeout_in_minutes")
        return minutes if isinstance(minutes, int) else None

    @property
    def gpu_minutes(self) -> int:
        """The worst case: every shard runs into its timeout. 0 if the timeout is unknown."""
        runs = copies(self.step.fields) if self.runs else 0
        return runs * self.gpus * (self.timeout or 0)


@dataclass(frozen=True, eq=False)
class RenderedPipeline:
    name: str
    """`amd/merge`, `amd/ready,merge`, or the name of a pipeline without levels."""
    document: Mapping[str, Any]
    origin: Plan | Location
    """The plan. For a pipeline without levels, the place in the settings that declares it."""
    warnings: tuple[Finding, ...] = ()

    @property
    def plan(self) -> Plan | None:
        return self.origin if isinstance(self.origin, Plan) else None

    @cached_property
    def jobs(self) -> tuple[RenderedJob, ...]:
        steps = [step for step in walk(self.document) if step.kind != "group"]
        if self.plan is None:
            return tuple(RenderedJob(step.key or step.title, step, None) for step in steps)
        planned = zip(self.plan.jobs(), steps, strict=True)
        return tuple(RenderedJob(job.name, step, job) for job, step in planned)

    def names(self) -> Iterator[tuple[RenderedJob, StepNames]]:
        """Each job with what it can be called, for `plan.lookup`."""
        if self.plan:
            return zip(self.jobs, (names for _, names in names_in(self.plan)), strict=True)
        return ((job, _names_of(job.step)) for job in self.jobs)

    @property
    def job_count(self) -> int:
        """Command jobs after `parallelism` and `matrix`, without the setup steps."""
        return sum(job.count for job in self.jobs)

    @property
    def gpu_minutes(self) -> int:
        return sum(job.gpu_minutes for job in self.jobs)

    @cached_property
    def render_hash(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()

    def script(self, job: RenderedJob) -> JobScript:
        """What one of its command steps runs."""
        from pipegen.jobscript.script import script_of  # a plain render needs no shell reader

        return script_of(job.step, self.build_env, job.planned)

    @cached_property
    def build_env(self) -> BuildEnv:
        return BuildEnv(self.document.get("env"))

    def to_json(self) -> str:
        return emit.to_json(self.document)

    def to_yaml(self) -> str:
        return emit.to_yaml(self.document)

    def share_values(self, known: dict[bytes, Any]) -> None:
        """Save memory: replace each field's value with an equal one from `known`, or add it."""
        for job in self.jobs:
            fields = cast("dict[str, Any]", job.step.fields)
            for name, value in fields.items():
                if name != "key" and (key := value_key(value)):
                    fields[name] = known.setdefault(key, value)

    def locate(self, path: KeyPath) -> Location:
        """The place in the catalogue that a value of the document comes from."""
        if isinstance(self.origin, Plan):
            return plan_document.locate(self.origin, path)
        return self.origin


def _names_of(step: Step) -> StepNames:
    group = _names_of(step.group) if step.group else None
    return StepNames(step.key or step.title, step.key or "", preview(step.title), group=group)
