"""What one run of a job shows about its time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from pipegen.builds.differences import other_queue
from pipegen.builds.measure.junit import JunitReport, ReportedTest
from pipegen.builds.qualify.causes import has_timed_out
from pipegen.builds.qualify.runs import Matcher
from pipegen.builds.qualify.verdict import LevelVerdict
from pipegen.builds.rest import ArtifactRecord, Artifacts, BuildRecord, JobRecord, UnavailableError
from pipegen.plan.model import PlannedJob
from pipegen.render.pipeline import RenderedJob

_LARGEST_REPORT = 1 << 30


@dataclass(frozen=True)
class Sample:
    files: Mapping[str, float]
    shard_seconds: Sequence[float]
    """The time of each shard on the agent. Empty if it is not known."""
    passed: bool
    """If not, the real times are at least as long as these."""


def has_own_copies(job: PlannedJob) -> bool:
    """Whether the job is split in a way that pipegen does not control."""
    return not job.spec.shard and bool(job.spec.matrix or job.spec.parallelism not in (None, 1))


def from_reports(reports: Sequence[JunitReport]) -> Iterator[Sample]:
    """The reports may be of shards, of commands or of repeated runs, so each test counts once."""
    runs: dict[str, list[tuple[ReportedTest, bool]]] = defaultdict(list)
    for report in reports:
        for case in report.cases():
            runs[case.name].append((case, report.passed))
    files: dict[str, float] = defaultdict(float)
    unfinished, executed = set(), set()
    for tries in runs.values():
        file = tries[0][0].file
        passed = [case.seconds for case, has_passed in tries if has_passed]
        files[file] += median(passed) if passed else max(case.seconds for case, _ in tries)
        unfinished |= set() if passed else {file}
        executed |= {file for case, _ in tries if not case.is_skipped}
    # A file that was skipped as a whole may have been run on the wrong machine.
    complete = executed - unfinished
    yield Sample({file: files[file] for file in complete}, (), True)
    yield Sample({file: files[file] for file in files.keys() - complete}, (), False)


def measurable_jobs(
    levels: Sequence[LevelVerdict],
) -> Iterator[tuple[LevelVerdict, RenderedJob, PlannedJob]]:
    """The command jobs. The setup steps, which the levels share, come once."""
    for level in levels:
        for job in (job for job in level.pipeline.jobs if job.step.kind == "command"):
            if job.planned and (level is levels[0] or not job.planned.is_setup):
                yield level, job, job.planned


def jobs_that_ran(
    levels: Sequence[LevelVerdict],
    wanted: Sequence[PlannedJob],
    build: BuildRecord,
    note: Callable[[str], None],
) -> dict[PlannedJob, list[JobRecord]]:
    """The last attempt of each shard. The build may have other shards than today's pipeline."""
    matcher, chosen, found = Matcher(build), set(wanted), {}
    for level, job, planned in measurable_jobs(levels):
        records = [r for r in matcher.records(job) if r.seconds and not r.is_superseded]
        if not records or planned not in chosen:
            continue
        queues = (other_queue(r, job.step, {}, level.pipeline.document) for r in records)
        if difference := next(filter(None, queues), None):
            note(f"build {build.number}: {job.name} is left out: {difference}")
        else:
            found[planned] = records
    return found


def report_artifacts(
    ran: Mapping[PlannedJob, Sequence[JobRecord]], artifacts: Artifacts
) -> list[ArtifactRecord]:
    """The artifacts that may be these jobs' JUnit reports, each content once."""
    ids = {
        record.id for job, records in ran.items() if not has_own_copies(job) for record in records
    }
    found = {
        (artifact.job_id, artifact.sha1sum or artifact.path): artifact
        for artifact in artifacts.records
        if artifact.job_id in ids and artifact.path.lower().endswith(".xml")
    }
    return list(found.values())


def download(artifact: ArtifactRecord, artifacts: Artifacts) -> JunitReport:
    if artifact.state != "finished":
        raise UnavailableError(f"its state is {artifact.state}")
    if (artifact.file_size or 0) > _LARGEST_REPORT:
        raise UnavailableError("it is too large")
    return artifacts.storage.read(artifact, JunitReport)


def from_build(
    records: Sequence[JobRecord], reports: Mapping[str | None, Sequence[JunitReport | None]]
) -> Sample:
    """`reports` are by job id, with None for one that could not be read."""
    by_shard = [reports.get(record.id, ()) for record in records]
    readable = [report for own in by_shard for report in own if report]
    has_all_shards = len(records) >= max(record.parallel_group_total or 1 for record in records)
    passed = has_all_shards and all(map(_has_passed, records)) and all(r.passed for r in readable)
    files = _by_file(case for report in readable for case in report.cases())
    if not passed:
        # A job that fails may stop at any moment. Only a timeout says how long it would take.
        return Sample(files, [r.seconds or 0 for r in records if has_timed_out(r)], False)
    has_all_reports = all(own and None not in own for own in by_shard)
    return Sample(files if has_all_reports else {}, [r.seconds or 0 for r in records], True)


def _has_passed(record: JobRecord) -> bool:
    has_failed = record.exit_status or record.soft_failed or has_timed_out(record)
    return record.state == "passed" and not has_failed


def _by_file(cases: Iterable[ReportedTest]) -> dict[str, float]:
    files: dict[str, float] = defaultdict(float)
    for case in cases:
        files[case.file] += case.seconds
    return files
