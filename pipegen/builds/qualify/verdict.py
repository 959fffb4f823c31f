"""Compare finished builds with the rendered pipelines."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from pipegen.buildkite.interpolation import preview
from pipegen.builds.differences import other_commands, other_commit, other_queue
from pipegen.builds.qualify.artifacts import ArtifactCheck, check_artifacts
from pipegen.builds.qualify.causes import LEFT_OUT, Failure, failure_of, obstacles
from pipegen.builds.qualify.runs import JobRun, Matcher
from pipegen.builds.rest import Artifacts, BuildRecord
from pipegen.findings import Finding, counted, raise_errors
from pipegen.project import LoadedProject
from pipegen.render.duration import budget_of
from pipegen.render.pipeline import RenderedJob, RenderedPipeline

DIFFERENCES = ("commit", "commands", "queue")

_HASH = re.compile("[0-9a-f]+")


@dataclass(frozen=True)
class ExpectedLevel:
    name: str
    pipeline: RenderedPipeline
    budget_minutes: int | None

    def jobs(self, setup: bool = False) -> Iterator[RenderedJob]:
        """The steps that have a result. Wait, block and input steps have none."""
        for job in self.pipeline.jobs:
            is_setup = bool(job.planned and job.planned.is_setup)
            if job.step.kind in ("command", "trigger") and is_setup == setup and not job.on_request:
                yield job


@dataclass(frozen=True)
class JobOutcome:
    run: JobRun
    failure: Failure | None
    accepted: tuple[str, ...] = ()
    """Differences from the rendered step that the user has accepted."""


@dataclass(frozen=True)
class LevelResult:
    level: ExpectedLevel
    outcomes: tuple[JobOutcome, ...]

    @property
    def passed(self) -> int:
        return sum(outcome.failure is None for outcome in self.outcomes)

    @property
    def soft_failures(self) -> int:
        return sum(bool(o.run.last and o.run.last.soft_failed) for o in self.outcomes)

    @property
    def retries(self) -> int:
        return sum(outcome.run.retries for outcome in self.outcomes)

    @property
    def is_absent(self) -> bool:
        return not any(outcome.run.attempts for outcome in self.outcomes)

    @property
    def seconds(self) -> float | None:
        """From the first job's start to the last one's finish."""
        records = [record for outcome in self.outcomes for record in outcome.run.attempts]
        starts = [r.started_at for r in records if r.started_at]
        ends = [r.finished_at for r in records if r.finished_at and r.seconds is not None]
        return (max(ends) - min(starts)).total_seconds() if ends else None

    @property
    def is_over_budget(self) -> bool:
        budget = self.level.budget_minutes
        return budget is not None and (self.seconds or 0) > budget * 60

    @property
    def qualified(self) -> bool:
        return 0 < self.passed == len(self.outcomes) and not self.is_over_budget


@dataclass(frozen=True)
class BuildResult:
    build: BuildRecord
    setup: tuple[JobOutcome, ...]
    """The setup steps that the build ran. It may have skipped them and used an earlier image."""
    levels: tuple[LevelResult, ...]
    artifacts: ArtifactCheck | None
    other_commit: str | None
    """How the build's commit differs from the checkout's."""
    accepts_commit: bool

    @property
    def qualified(self) -> bool:
        return (
            all(level.qualified for level in self.levels)
            and (self.accepts_commit or not self.other_commit)
            and not any(outcome.failure for outcome in self.setup)
            and not (self.artifacts and self.artifacts.faults)
        )


@dataclass(frozen=True)
class BuildVerdict:
    platform: str
    levels: tuple[ExpectedLevel, ...]
    builds: tuple[BuildResult, ...]
    repeat: int

    @property
    def repeat_problem(self) -> str | None:
        """Why the builds do not meet `--repeat`, or None."""
        if self.repeat == 1:
            return None
        builds = _without_repeats(result.build for result in self.builds)
        commits = [build.commit.lower() for build in builds]
        if any(commits.count(commit) >= self.repeat for commit in filter(_HASH.fullmatch, commits)):
            return None
        if len(builds) < self.repeat:
            has = f"got {counted(len(builds), 'different build')}"
        elif len(set(commits)) > 1:
            has = f"these are of {len(set(commits))} commits"
        else:
            has = f'"{builds[0].commit}" is not a commit hash'
        return f"--repeat {self.repeat} needs {self.repeat} different builds of one commit; {has}"

    @property
    def qualified(self) -> bool:
        """Every build counts: one failure is enough to refuse."""
        return all(build.qualified for build in self.builds) and not self.repeat_problem


def expected_levels(
    project: LoadedProject, platform: str, names: Sequence[str]
) -> tuple[ExpectedLevel, ...]:
    """Each level is rendered alone, since a build may have uploaded them separately."""
    levels = []
    for name in project.levels(names):
        budget = budget_of(project.catalog, platform, name)
        minutes = budget.minutes if budget else None
        levels.append(ExpectedLevel(name, project.render(platform, [name]), minutes))
    raise_errors(_shared_keys(levels))
    return tuple(levels)


def judge(
    levels: Sequence[ExpectedLevel],
    build: BuildRecord,
    artifacts: Artifacts | None,
    commit: str | None,
    accepted: Collection[str],
) -> BuildResult:
    """`commit` is the checkout's, if it has one. `accepted` holds some of `DIFFERENCES`."""
    matcher = Matcher(build)

    def outcomes(level: ExpectedLevel, jobs: Iterable[RenderedJob]) -> tuple[JobOutcome, ...]:
        held_up = obstacles(level.pipeline, matcher)
        return tuple(
            _outcome(run, held_up.get(job.step.path), level.pipeline, accepted)
            for job in jobs
            for run in matcher.runs(job)
        )

    ran = (
        job
        for job in levels[0].jobs(setup=True)
        if any(record.state not in LEFT_OUT for record in matcher.records(job))
    )
    setup = outcomes(levels[0], ran)
    results = tuple(LevelResult(level, outcomes(level, level.jobs())) for level in levels)
    runs = [outcome.run for part in (setup, *(r.outcomes for r in results)) for outcome in part]
    check = check_artifacts(build, runs, artifacts) if artifacts else None
    return BuildResult(
        build, setup, results, check, other_commit(build, commit), "commit" in accepted
    )


def _outcome(
    run: JobRun, obstacle: str | None, pipeline: RenderedPipeline, accepted: Collection[str]
) -> JobOutcome:
    failure = failure_of(run, obstacle)
    if failure or run.last is None:
        return JobOutcome(run, failure)
    differences = {
        "commands": other_commands(run.last, run.job.step, run.cell),
        "queue": other_queue(run.last, run.job.step, run.cell, pipeline.document),
    }
    found = {name: text for name, text in differences.items() if text}
    if refused := [
        f"{text} (--accept {name})" for name, text in found.items() if name not in accepted
    ]:
        return JobOutcome(run, Failure("different pipeline", "; ".join(refused)))
    return JobOutcome(run, None, tuple(found.values()))


def _shared_keys(levels: Sequence[ExpectedLevel]) -> Iterator[Finding]:
    """Refuse a key that two levels share, since one record would count for both."""
    owners: dict[str, str] = {}
    for level in levels:
        for job in level.jobs():
            key = preview(job.step.key or "")
            if (owner := owners.setdefault(key, level.name)) != level.name:
                message = (
                    f'{owner} and {level.name} both use the key "{key}", so no build holds both;'
                    " qualify them apart"
                )
                location = level.pipeline.locate((*job.step.path, "key"))
                yield location.finding("duplicate-key", message)


def _without_repeats(builds: Iterable[BuildRecord]) -> list[BuildRecord]:
    """A build may have been given twice, say as a file and as a URL."""
    different: list[BuildRecord] = []
    for build in builds:
        if not any(_is_same(build, other) for other in different):
            different.append(build)
    return different


def _is_same(one: BuildRecord, other: BuildRecord) -> bool:
    in_other_pipeline = one.web_url and other.web_url and one.web_url != other.web_url
    return one.number == other.number and not in_other_pipeline
