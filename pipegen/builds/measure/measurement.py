"""`pipegen measure`: collect samples from builds and reports, and merge them into the timings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from pipegen.builds.differences import other_queue
from pipegen.builds.junit import JunitReport, read_report
from pipegen.builds.measure import samples
from pipegen.builds.measure.merge import merge, without_removed_jobs
from pipegen.builds.measure.samples import Sample, has_own_copies
from pipegen.builds.qualify.advice import clock
from pipegen.builds.qualify.runs import Matcher
from pipegen.builds.qualify.verdict import ExpectedLevel
from pipegen.builds.reported_files import ReportedFiles
from pipegen.builds.rest import BuildRecord, JobRecord
from pipegen.builds.sources import Builds, where_artifacts_come_from
from pipegen.catalog.timings import Timing
from pipegen.findings import raise_errors, refusal
from pipegen.plan.lookup import require
from pipegen.plan.model import PlannedJob
from pipegen.plan.shards import key_of, shard_count
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedJob, RenderedPipeline
from pipegen.text.table import text_table

Timings = Mapping[str, Timing]


class Measurement:
    def __init__(
        self,
        levels: Sequence[ExpectedLevel],
        job_name: str | None,
        files: ReportedFiles,
        note: Callable[[str], None],
    ) -> None:
        self._jobs = _chosen_jobs(levels, job_name)
        self._files, self._note = files, note
        self._samples: dict[PlannedJob, list[Sample]] = defaultdict(list)

    def add_reports(self, paths: Sequence[str]) -> None:
        if job := next(filter(has_own_copies, self._jobs), None):
            message = f'"{job.name}" has its own parallelism or matrix; measure it from a build'
            raise refusal("conflicting-fields", message)
        if len(names := sorted({job.name for job in self._jobs})) > 1:
            message = f"a JUnit file is of one job; name one of {', '.join(names)}"
            raise refusal("conflicting-fields", message)
        reports = [read_report(Path(path)) for path in paths]
        raise_errors(report.bad_time for report in reports if report.bad_time)
        for report in reports:
            if not report.passed:
                self._note(f"{report.name} {report.trouble}, so it shortens no time")
        found = list(samples.from_reports(reports, self._files))
        for job in self._jobs:
            self._samples[job] += found

    def add_build(self, builds: Builds, source: str) -> None:
        build = builds.build(source)
        ran = dict(self._jobs_that_ran(build))
        if not ran:
            message = "ran none of these jobs; is it of this platform and level?"
            raise refusal("nothing-measured", f"build {build.number} {message}")
        ids = {record.id for job in ran if not has_own_copies(job) for record in ran[job]}
        reports = builds.reports(source, build, ids)
        if reports is None and any(job.spec.shard for job in ran):
            self._note(f"the times of test files need {where_artifacts_come_from(source)}")
        usable = {job_id: list(map(self._usable, own)) for job_id, own in (reports or {}).items()}
        for job, records in ran.items():
            self._samples[job].append(samples.from_build(records, usable, self._files))

    def merged_into(self, project: LoadedProject) -> Timings:
        old = project.catalog.timings
        timings = without_removed_jobs(old, project)
        tracked = self._files.paths.keys()
        for job, own in self._samples.items():
            if timing := merge(old.get(key_of(job)), own, has_own_copies(job), tracked):
                timings[key_of(job)] = timing
        if not self.measured_jobs(timings):
            raise refusal("nothing-measured", "no job passed or left a report with times")
        return timings

    def measured_jobs(self, timings: Timings) -> list[PlannedJob]:
        return [job for job in self._samples if key_of(job) in timings]

    def table(self, old: Timings, new: Timings, width: int | None) -> str:
        rows: list[list[object]] = [["LEVEL", "JOB", "BEFORE", "NOW", "FILES", "SHARDS"]]
        for job in self.measured_jobs(new):
            before, now = old.get(key_of(job)), new[key_of(job)]
            shards = shard_count(now, job.spec.shard) if job.spec.shard else "-"
            times = [clock(before.seconds) if before else "-", clock(now.seconds)]
            rows.append([job.level or "setup", job.name, *times, len(now.files) or "-", shards])
        return text_table(rows, width)

    def _jobs_that_ran(self, build: BuildRecord) -> Iterator[tuple[PlannedJob, list[JobRecord]]]:
        """The last attempt of each shard. The build may have other shards than today's pipeline."""
        matcher = Matcher(build)
        for planned, (job, pipeline) in self._jobs.items():
            latest = [record for record in matcher.records(job) if not record.is_superseded]
            if any(r.started_at and r.finished_at and r.seconds is None for r in latest):
                message = f"build {build.number}: {job.name} finished before it started"
                raise refusal("bad-build", message)
            records = [record for record in latest if record.seconds]
            queues = (other_queue(record, job.step, {}, pipeline.document) for record in records)
            if difference := next(filter(None, queues), None):
                self._note(f"build {build.number}: {job.name} is left out: {difference}")
            elif records:
                yield planned, records

    def _usable(self, report: JunitReport | None) -> JunitReport | None:
        if report and (fault := report.bad_time or report.fault):
            self._note(f"{report.name} is left out: line {fault.line}: {fault.message}")
            return None
        return report


def _chosen_jobs(
    levels: Sequence[ExpectedLevel], name: str | None
) -> dict[PlannedJob, tuple[RenderedJob, RenderedPipeline]]:
    """The command jobs. The setup steps, which the levels share, come once."""
    jobs = {
        job.planned: (job, level.pipeline)
        for level in levels
        for job in level.pipeline.jobs
        if job.planned and job.step.kind == "command"
        if level is levels[0] or not job.planned.is_setup
    }
    if name is None:
        return jobs
    known = (each for level in levels for each in level.pipeline.names())
    own = ((job.planned, names) for job, names in known if job.planned and job.planned in jobs)
    return {job: jobs[job] for job in require(own, [name], "at these levels")}
