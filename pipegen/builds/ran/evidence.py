"""Collect each test's result from builds and reports, and note the jobs that prove nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pipegen.builds.differences import other_commands, other_commit
from pipegen.builds.junit import JunitReport, Result, dotted_name, read_report
from pipegen.builds.qualify.causes import failure_of, last_attempt_passed, obstacles
from pipegen.builds.qualify.runs import JobRun, Matcher
from pipegen.builds.reported_files import PlacedTest, ReportedFiles
from pipegen.builds.sources import Builds, Reports, is_build, where_artifacts_come_from
from pipegen.data import grouped
from pipegen.findings import refusal
from pipegen.inventory.model import TestFunction
from pipegen.inventory.runs import Inventory
from pipegen.render.pipeline import RenderedJob, RenderedPipeline
from pipegen.repository.git import GitError

_WEIGHT = {"skipped": 0, "passed": 1, "failed": 2}


class JobName(NamedTuple):
    pipeline: str
    job: str


class ReportedResult(NamedTuple):
    result: Result
    skip_reason: str = ""


@dataclass
class JobEvidence:
    """What one job shows in one build, or in the files that the user gave."""

    source: str
    job: JobName | None
    """None if it is not known whose the reports are."""
    gap: str | None
    """Why the reports may lack tests that the job runs."""
    is_optional: bool = False
    results: dict[str, ReportedResult] = field(default_factory=dict)
    """By test id."""
    skipped_files: dict[str, str] = field(default_factory=dict)
    """The files that skipped themselves when pytest imported them, with the reasons."""
    unknown: dict[str, None] = field(default_factory=dict)
    """The ids of reported tests that reading their files did not find."""


class Evidence:
    def __init__(
        self,
        inventory: Inventory,
        pipelines: Sequence[RenderedPipeline],
        wanted: Collection[RenderedJob] | None,
    ) -> None:
        """`wanted` are the jobs whose reports count. None is every job of a build."""
        self.inventory = inventory
        self.jobs: list[JobEvidence] = []
        self._pipelines, self._wanted = pipelines, wanted
        self._files = ReportedFiles(inventory.suite.tree.tree)
        self._tests = {test.id: test for test in inventory.tests}
        self._tests_by_file = grouped(inventory.tests, lambda test: test.file)
        self._test_jobs = {JobName(job.pipeline, job.name) for job in inventory.jobs}
        self._results: dict[str, ReportedResult] = {}

    def result(self, test: TestFunction) -> ReportedResult | None:
        """Over all its parameters and reports, a failure outweighs a pass, and a pass a skip."""
        return self._results.get(test.id)

    def has_executed(self, test: TestFunction) -> bool:
        return (found := self.result(test)) is not None and found.result != "skipped"

    def add(self, sources: Iterable[str], builds: Builds) -> None:
        """A source is a build's URL or JSON file, or else a JUnit file."""
        names = list(dict.fromkeys(sources))
        of_builds = [name for name in names if is_build(name)]
        if files := [name for name in names if name not in of_builds]:
            self._add_reports(files)
        for source in of_builds:
            self._add_build(builds, source)

    def _add_reports(self, paths: Sequence[str]) -> None:
        """If only one job is wanted, the files are taken as its reports."""
        reports = [read_report(Path(path)) for path in paths]
        names = [JobName(p.name, job.name) for p in self._pipelines for job in self._jobs_of(p)]
        owner = names[0] if self._wanted is not None and len(names) == 1 else None
        for group in [reports] if owner else [[report] for report in reports]:
            source = ", ".join(report.name for report in group)
            self._add(JobEvidence(source, owner, next(_report_gaps(group), None)), group)

    def _add_build(self, builds: Builds, source: str) -> None:
        build = builds.build(source)
        matcher, title = Matcher(build), f"build {build.number}"
        held = [p for p in self._pipelines if any(map(matcher.records, self._jobs_of(p)))]
        if not held and self._wanted is not None:
            message = f"{title} has none of these jobs; is it of this platform and level?"
            raise refusal("no-reports", message)
        records = [r for p in held for job in self._jobs_of(p) for r in matcher.records(job)]
        counted = build.jobs if self._wanted is None else records
        reports = builds.reports(source, build, {r.id for r in counted if not r.is_superseded})
        if reports is None:
            raise refusal("no-artifacts", f"the reports need {where_artifacts_come_from(source)}")
        with suppress(GitError):
            head = self.inventory.suite.tree.tree.repository.commit("HEAD")
            if difference := other_commit(build, head):
                builds.note(f"{title}: {difference}, so its tests may be other ones")
        for pipeline in held:
            self._add_pipeline(title, pipeline, matcher, reports)
        others = reports.keys() - {record.id for record in records}
        self._add(JobEvidence(title, None, None), (r for key in others for r in reports[key]))

    def _add_pipeline(
        self, title: str, pipeline: RenderedPipeline, matcher: Matcher, reports: Reports
    ) -> None:
        held_up = obstacles(pipeline, matcher)
        for job in self._jobs_of(pipeline):
            name = JobName(pipeline.name, job.name)
            own = [r for record in matcher.records(job) for r in reports.get(record.id, ())]
            if name not in self._test_jobs and not any(own):
                continue
            runs = matcher.runs(job)
            gaps = (_gap(run, held_up.get(job.step.path), reports) for run in runs)
            self._add(JobEvidence(title, name, next(filter(None, gaps), None), job.on_request), own)

    def _jobs_of(self, pipeline: RenderedPipeline) -> Iterator[RenderedJob]:
        for job in pipeline.jobs:
            is_wanted = self._wanted is None or job in self._wanted
            if is_wanted and job.step.kind == "command" and job.step.key:
                yield job

    def _add(self, evidence: JobEvidence, reports: Iterable[JunitReport | None]) -> None:
        self.jobs.append(evidence)
        for placed in (each for report in reports if report for each in self._files.place(report)):
            found = ReportedResult(placed.test.result, placed.test.skip_reason)
            found = ReportedResult("passed") if placed.test.failed_as_expected else found
            if not (path := self._path_of(placed, evidence.job)):
                continue
            if not placed.test.name:
                if found.result == "skipped":
                    evidence.skipped_files[path] = found.skip_reason
                    for test in self._tests_by_file.get(path, ()):
                        _keep_weightier(self._results, test.id, found)
            elif (test_id := _id_of(path, placed)) in self._tests:
                _keep_weightier(evidence.results, test_id, found)
                _keep_weightier(self._results, test_id, found)
            elif path in self._tests_by_file:
                evidence.unknown[test_id] = None

    def _path_of(self, placed: PlacedTest, job: JobName | None) -> str | None:
        """A name from a rootdir inside the repository may fit files in several folders."""
        paths = [path for path in self._files.paths.get(placed.file, ()) if path.endswith(".py")]
        if len(paths) > 1:
            paths = [path for path in paths if _id_of(path, placed) in self._tests] or paths
            paths = [path for path in paths if self._runs_file(job, path)] or paths
            paths = [path for path in paths if dotted_name(path) == placed.file] or paths
        return paths[0] if len(paths) == 1 else None

    def _runs_file(self, job: JobName | None, path: str) -> bool:
        tests = self._tests_by_file.get(path, ())
        return any(run[:2] == job for test in tests for run in self.inventory.runs(test))


def _id_of(path: str, placed: PlacedTest) -> str:
    return "::".join((path, *placed.classes, placed.test.name.partition("[")[0]))


def _keep_weightier(results: dict[str, ReportedResult], key: str, new: ReportedResult) -> None:
    if key not in results or _WEIGHT[new.result] > _WEIGHT[results[key].result]:
        results[key] = new


def _gap(run: JobRun, obstacle: str | None, reports: Reports) -> str | None:
    """Why one job, shard or matrix cell does not show all of its tests."""
    failure = failure_of(run, obstacle)
    if failure and (run.mismatch or not last_attempt_passed(run)):
        gap: str | None = f"{failure.cause} ({failure.detail})"
    elif not (gap := other_commands(run.attempts[-1], run.job.step, run.cell)):
        gap = next(_report_gaps(reports.get(run.attempts[-1].id, ())), None)
    return gap and (f"{run.part}: {gap}" if run.part else gap)


def _report_gaps(reports: Sequence[JunitReport | None]) -> Iterator[str]:
    if not reports:
        yield "it has no JUnit report among its artifacts"
    for report in reports:
        if not report:
            yield "a report could not be read"
        elif not report.passed:
            yield f"{report.name} {report.trouble}"
