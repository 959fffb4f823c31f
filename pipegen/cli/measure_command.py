"""Record how long jobs and their test files take, in platforms/timings.json.

pipegen measure amd --level ready,merge https://buildkite.com/acme/ci/builds/41
pipegen measure amd --level ready --job unit results/*.xml

URLs are fetched with the token in BUILDKITE_API_TOKEN. Commit the file together with the lock.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipegen.builds.measure.measurement import Measurement
from pipegen.builds.reported_files import ReportedFiles
from pipegen.builds.sources import is_build
from pipegen.catalog.files import TIMINGS_FILE, ProjectFiles
from pipegen.catalog.timings import timings_text
from pipegen.cli.builds import add_api_options, add_level_option, builds_of, chosen_levels
from pipegen.cli.output import UsageError, note, write_file, write_result, writing_to
from pipegen.cli.terminal import terminal_width
from pipegen.cli.workspace import chosen_schema, open_project
from pipegen.plan.shards import key_of
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError
from pipegen.repository.tree import Tree
from pipegen.selection.checkout import checkout_of


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("platform", metavar="PLATFORM", help="the platform that was built")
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
    measurement = Measurement(levels, args.job, ReportedFiles(_tracked_files(project)), note)
    if reports:
        measurement.add_reports(reports)
    builds = builds_of(args.api_url, args.timeout)
    for source in dict.fromkeys(name for name in args.sources if name not in reports):
        measurement.add_build(builds, source)
    # The downloads may take minutes, so the old timings are read again under the lock.
    with writing_to(root := project.files.root):
        _record(measurement, LoadedProject.load(ProjectFiles.read(root), chosen_schema(args)))
    return 0


def _is_report(source: str, job: str | None) -> bool:
    return not is_build(source) and (job is not None or source.lower().endswith(".xml"))


def _record(measurement: Measurement, project: LoadedProject) -> None:
    old, new = project.catalog.timings, measurement.merged_into(project)
    path, text = project.files.root / TIMINGS_FILE, timings_text(new)
    if has_changed := text != timings_text(old):
        write_file(path, text)
    write_result(measurement.table(old, new, terminal_width()))
    sharded = [job for job in measurement.measured_jobs(new) if job.spec.shard]
    for job in sharded:
        if not new[key_of(job)].files:
            note(f"{job.name} stays one job until its artifacts have a JUnit report (*.xml)")
    advice = "; run `pipegen lock`" if sharded else ""
    note(f"wrote {path}{advice}" if has_changed else f"{path} is up to date")


def _tracked_files(project: LoadedProject) -> Tree | None:
    try:
        return Tree.of(checkout_of(project, Path.cwd()))
    except GitError:
        return None
