"""Record how long jobs and their test files take, in platforms/timings.json.

pipegen measure amd --level ready,merge https://buildkite.com/acme/ci/builds/41
pipegen measure amd --level ready --job unit results/*.xml

URLs are fetched with the token in BUILDKITE_API_TOKEN. Commit the file together with the lock.
"""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pipegen.builds.measure import samples
from pipegen.builds.measure.junit import JunitReport, read_report
from pipegen.builds.measure.merge import merge, possible_names, without_removed_jobs
from pipegen.builds.measure.samples import Sample
from pipegen.builds.qualify.advice import clock
from pipegen.builds.qualify.verdict import LevelVerdict
from pipegen.builds.rest import ArtifactRecord, Artifacts, UnavailableError
from pipegen.catalog.files import TIMINGS_FILE, ProjectFiles
from pipegen.catalog.timings import Timing, timings_text
from pipegen.cli.builds import (
    Builds,
    add_api_options,
    add_level_option,
    chosen_levels,
    where_artifacts_come_from,
)
from pipegen.cli.output import UsageError, note, say, write_file, write_result, writing_to
from pipegen.cli.workspace import chosen_schema, open_project
from pipegen.findings import refusal
from pipegen.plan.lookup import require
from pipegen.plan.model import PlannedJob
from pipegen.plan.shards import key_of, shard_count
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError
from pipegen.repository.tree import Tree
from pipegen.selection.checkout import checkout_of
from pipegen.text.table import text_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("platform", metavar="PLATFORM")
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a build's URL or JSON file; with --job, also a JUnit file",
    )
    add_level_option(parser, "the levels to measure")
    parser.add_argument("--job", help="measure only these jobs: a name, label, key, group or glob")
    add_api_options(parser)


def run(args: Namespace) -> int:
    if args.example:
        raise UsageError("the bundled example is read-only")
    reports = [name for name in args.sources if _is_report(name, args.job)]
    if reports and args.job is None:
        raise UsageError(f"{reports[0]} is a JUnit file, so --job must say whose it is")
    project = open_project(args)
    levels = chosen_levels(project, args)
    jobs = _chosen_jobs(levels, args.job)
    found: dict[PlannedJob, list[Sample]] = defaultdict(list)
    if reports:
        local = _from_reports(reports, jobs)
        found |= {job: list(local) for job in jobs}
    builds = Builds(args)
    for source in dict.fromkeys(name for name in args.sources if name not in reports):
        for job, sample in _from_build(builds, source, levels, jobs):
            found[job].append(sample)
    # The downloads may take minutes, so the old timings are read again under the lock.
    with writing_to(project.files.root):
        _record(
            LoadedProject.load(ProjectFiles.read(project.files.root), chosen_schema(args)), found
        )
    return 0


def _is_report(source: str, job: str | None) -> bool:
    suffix = Path(source).suffix.lower()
    return "://" not in source and (suffix == ".xml" or (job is not None and suffix != ".json"))


def _chosen_jobs(levels: Sequence[LevelVerdict], name: str | None) -> list[PlannedJob]:
    jobs = [job for _, _, job in samples.measurable_jobs(levels)]
    if name is None:
        return jobs
    measurable = set(jobs)
    known = (each for level in levels for each in level.pipeline.names())
    own = (
        (job.planned, names) for job, names in known if job.planned and job.planned in measurable
    )
    return require(own, [name], "at these levels")


def _from_reports(files: Sequence[str], jobs: Sequence[PlannedJob]) -> list[Sample]:
    if job := next(filter(samples.has_own_copies, jobs), None):
        message = f'"{job.name}" has its own parallelism or matrix; measure it from a build'
        raise refusal("conflicting-fields", message)
    if len(names := sorted({job.name for job in jobs})) > 1:
        message = f"a JUnit file is of one job; name one of {', '.join(names)}"
        raise refusal("conflicting-fields", message)
    reports = [read_report(Path(file)) for file in files]
    for file, report in zip(files, reports, strict=True):
        if not report.passed:
            note(f"{file} is of a run that failed or was stopped, so it shortens no time")
    return list(samples.from_reports(reports))


def _from_build(
    builds: Builds, source: str, levels: Sequence[LevelVerdict], jobs: Sequence[PlannedJob]
) -> Iterator[tuple[PlannedJob, Sample]]:
    build = builds.build(source)
    if not (ran := samples.jobs_that_ran(levels, jobs, build, note)):
        message = f"build {build.number} ran none of these jobs; is it of this platform and level?"
        raise refusal("nothing-measured", message)
    reports: dict[str | None, list[JunitReport | None]] = defaultdict(list)
    if artifacts := builds.artifacts(source, build):
        wanted = samples.report_artifacts(ran, artifacts)
        for number, artifact in enumerate(wanted, 1):
            report = _download(artifact, artifacts, f"build {build.number}: {number}/{len(wanted)}")
            if report is None or report.is_junit:
                reports[artifact.job_id].append(report)
    elif any(job.spec.shard for job in ran):
        note(f"the times of test files need {where_artifacts_come_from(source)}")
    return ((job, samples.from_build(records, reports)) for job, records in ran.items())


def _download(artifact: ArtifactRecord, artifacts: Artifacts, progress: str) -> JunitReport | None:
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    if is_terminal:
        say(f"\x1b[Kpipegen: downloading the reports of {progress}\r")
    try:
        return samples.download(artifact, artifacts)
    except UnavailableError as error:
        reason = str(error)
    finally:
        if is_terminal:
            say("\x1b[K")
    note(f"{artifact.path} is left out: {reason}")
    return None


def _record(project: LoadedProject, found: Mapping[PlannedJob, Sequence[Sample]]) -> None:
    old, tracked = project.catalog.timings, possible_names(_tracked_files(project))
    timings = without_removed_jobs(old, project)
    for job, own in found.items():
        if timing := merge(old.get(key_of(job)), own, samples.has_own_copies(job), tracked):
            timings[key_of(job)] = timing
    if not (measured := [job for job in found if key_of(job) in timings]):
        raise refusal("nothing-measured", "no job passed or left a report with times")
    path, text = project.files.root / TIMINGS_FILE, timings_text(timings)
    if has_changed := text != timings_text(old):
        write_file(path, text)
    header = ["LEVEL", "JOB", "BEFORE", "NOW", "FILES", "SHARDS"]
    write_result(text_table([header, *(_row(job, old, timings) for job in measured)]))
    for job in measured:
        if job.spec.shard and not timings[key_of(job)].files:
            note(f"{job.name} stays one job until its artifacts have a JUnit report (*.xml)")
    advice = "; run `pipegen lock`" if any(job.spec.shard for job in measured) else ""
    note(f"wrote {path}{advice}" if has_changed else f"{path} is up to date")


def _row(job: PlannedJob, old: Mapping[str, Timing], new: Mapping[str, Timing]) -> list[object]:
    before, now = old.get(key_of(job)), new[key_of(job)]
    shards = shard_count(now, job.spec.shard) if job.spec.shard else "-"
    times = [clock(before.seconds) if before else "-", clock(now.seconds)]
    return [job.level or "setup", job.name, *times, len(now.files) or "-", shards]


def _tracked_files(project: LoadedProject) -> list[str]:
    with suppress(GitError):
        return list(Tree.of(checkout_of(project, Path.cwd())).modes)
    return []
