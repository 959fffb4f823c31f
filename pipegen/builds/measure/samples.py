"""What one run of a job shows about its time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from pipegen.builds.junit import JunitReport
from pipegen.builds.qualify.causes import has_passed, has_timed_out
from pipegen.builds.reported_files import PlacedTest, ReportedFiles
from pipegen.builds.rest import JobRecord
from pipegen.builds.sources import Reports
from pipegen.plan.model import PlannedJob


@dataclass(frozen=True)
class Sample:
    files: Mapping[str, float]
    shard_seconds: Sequence[float]
    """The time of each shard on the agent. Empty if it is not known."""
    passed: bool
    """If not, the real times are at least as long as these."""


def has_own_copies(job: PlannedJob) -> bool:
    """Whether the job has its own `parallelism` or `matrix`, and not `shard`."""
    return not job.spec.shard and bool(job.spec.matrix or job.spec.parallelism not in (None, 1))


def from_reports(reports: Sequence[JunitReport], known: ReportedFiles) -> Iterator[Sample]:
    """The reports may be of shards, of commands or of repeated runs, so each test counts once."""
    runs: dict[tuple[str, ...], list[tuple[PlacedTest, bool]]] = defaultdict(list)
    for report in reports:
        for placed in known.place(report):
            runs[(placed.file, *placed.classes, placed.test.name)].append((placed, report.passed))
    files: dict[str, float] = defaultdict(float)
    unfinished, executed = set(), set()
    for (file, *_), tries in runs.items():
        passed = [placed.test.seconds for placed, is_good in tries if is_good]
        files[file] += median(passed) if passed else max(each.test.seconds for each, _ in tries)
        if not passed:
            unfinished.add(file)
        if any(placed.test.result != "skipped" for placed, _ in tries):
            executed.add(file)
    # A file that was skipped as a whole may have been run on the wrong machine.
    complete = executed - unfinished
    yield Sample({file: files[file] for file in complete}, (), True)
    yield Sample({file: files[file] for file in files.keys() - complete}, (), False)


def from_build(records: Sequence[JobRecord], reports: Reports, known: ReportedFiles) -> Sample:
    """`records` has the last attempt of each shard."""
    by_shard = [reports.get(record.id, ()) for record in records]
    readable = [report for own in by_shard for report in own if report]
    has_all_shards = len(records) >= max(record.parallel_group_total or 1 for record in records)
    passed = has_all_shards and all(map(has_passed, records)) and all(r.passed for r in readable)
    files: dict[str, float] = defaultdict(float)
    for placed in (placed for report in readable for placed in known.place(report)):
        files[placed.file] += placed.test.seconds
    if not passed:
        # A job that fails may stop at any moment. Only a timeout says how long it would take.
        return Sample(files, [r.seconds or 0 for r in records if has_timed_out(r)], False)
    has_all_reports = all(own and None not in own for own in by_shard)
    return Sample(files if has_all_reports else {}, [r.seconds or 0 for r in records], True)
