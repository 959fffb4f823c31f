"""Show which jobs run each Python test, and which tests no job runs. No test is imported.

pipegen tests
pipegen tests tests/lora/test_merge.py
pipegen tests --job unit --platform amd
pipegen tests --unrun
pipegen tests --unrun --ran https://buildkite.com/acme/ci/builds/41
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from pipegen.builds.ran import formats as ran_formats
from pipegen.builds.ran.comparison import RanComparison
from pipegen.builds.ran.evidence import Evidence
from pipegen.cli.builds import add_api_options, builds_of
from pipegen.cli.output import UsageError, note, write_files, write_result, writing_to
from pipegen.cli.terminal import terminal_width
from pipegen.cli.workspace import comma_separated, open_project, project_root
from pipegen.findings import counted, refusal
from pipegen.inventory import formats
from pipegen.inventory.excuses import BASELINE_FILE, Excuses, baseline_text
from pipegen.inventory.model import TestFunction
from pipegen.inventory.names import tests_named
from pipegen.inventory.runs import Inventory
from pipegen.plan.lookup import require
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedJob, RenderedPipeline
from pipegen.selection.checkout import suite_on_disk
from pipegen.text.blocks import Block, blocks_markdown, blocks_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="PATH|ID", help="folders, files or test ids")
    for name, value in (("platform", "P"), ("level", "L"), ("job", "JOB")):
        parser.add_argument(
            f"--{name}",
            action="extend",
            type=comma_separated,
            default=[],
            metavar=f"{value},...",
            help=f"count only the runs of this {name}",
        )
    parser.add_argument("--unrun", action="store_true", help="only the tests that no job runs")
    parser.add_argument(
        "--ran",
        action="extend",
        nargs="+",
        metavar="SOURCE",
        help="what really ran: builds, as URLs or JSON files, or JUnit files",
    )
    parser.add_argument(
        "--write-baseline",
        action="store_true",
        help=f"excuse today's unrun tests in {BASELINE_FILE}, so that `check` fails on new ones",
    )
    parser.add_argument(
        "--format", choices=("text", "markdown", "json"), default="text", help="default: text"
    )
    add_api_options(parser)


def run(args: Namespace) -> int:
    if args.write_baseline:
        return _write_baseline(args)
    project = open_project(args)
    pipelines = _pipelines(project, args)
    wanted = _wanted_jobs(pipelines, args)
    inventory, excuses = _inventory(project, pipelines, wanted), Excuses(project)
    tests = tests_named(inventory, args.names) if args.names else inventory.tests
    if args.ran:
        evidence = Evidence(inventory, pipelines, wanted)
        evidence.add(args.ran, builds_of(args.api_url, args.timeout))
        _show_what_ran(evidence, tests, excuses, args)
        return 0
    if args.unrun:
        tests = [test for test in tests if not inventory.runs(test)]
    elif wanted is not None and not args.names:
        tests = list(filter(inventory.runs, tests))
    if args.format == "json":
        write_result(formats.as_json(inventory, tests, excuses))
        for text in formats.notes(inventory):
            note(text)
    else:
        _write_blocks(_blocks(inventory, tests, excuses, args), args)
    return 0


def _show_what_ran(
    evidence: Evidence, tests: list[TestFunction], excuses: Excuses, args: Namespace
) -> None:
    comparison, inventory, total = RanComparison(evidence, tests), evidence.inventory, len(tests)
    if args.unrun:
        tests = [test for test in tests if not evidence.has_executed(test)]
    elif (args.platform or args.level or args.job) and not args.names:
        tests = [test for test in tests if inventory.runs(test) or evidence.result(test)]
    if args.format == "json":
        results = partial(ran_formats.json_fields, evidence)
        write_result(formats.as_json(inventory, tests, excuses, results))
        for text in (*ran_formats.remark_lines(comparison), *formats.notes(inventory)):
            note(text)
        return
    if args.unrun:
        answer = ran_formats.not_executed(comparison, tests, total)
    elif args.names or args.job:
        answer = ran_formats.by_test(evidence, comparison, tests)
    else:
        answer = ran_formats.by_file(evidence, tests)
    _write_blocks([*answer, *ran_formats.remarks(comparison), *formats.not_read(inventory)], args)


def _write_blocks(blocks: Iterable[Block], args: Namespace) -> None:
    is_text = args.format == "text"
    write_result(blocks_text(blocks, terminal_width()) if is_text else blocks_markdown(blocks))


def _blocks(
    inventory: Inventory, tests: list[TestFunction], excuses: Excuses, args: Namespace
) -> Iterator[Block]:
    yield from formats.first_remark(inventory)
    if args.unrun:
        yield from formats.unrun(inventory, tests, excuses)
    elif args.names:
        yield from formats.who_runs(inventory, tests)
    elif args.job:
        yield from formats.what_runs(inventory, tests)
    else:
        yield from formats.overview(inventory, excuses)
    yield from formats.not_read(inventory)


def _wanted_jobs(pipelines: list[RenderedPipeline], args: Namespace) -> set[RenderedJob] | None:
    """None if no option narrows the question."""
    if not args.job:
        return {job for p in pipelines for job in p.jobs} if args.platform or args.level else None
    known = (each for pipeline in pipelines for each in pipeline.names())
    return set(require(known, args.job, "there" if args.platform or args.level else ""))


def _inventory(
    project: LoadedProject, pipelines: list[RenderedPipeline], wanted: set[RenderedJob] | None
) -> Inventory:
    inventory = Inventory(suite_on_disk(project, Path.cwd()))
    for pipeline in pipelines:
        inventory.add(pipeline, lambda job: wanted is None or job in wanted)
    return inventory


def _pipelines(project: LoadedProject, args: Namespace) -> list[RenderedPipeline]:
    if not (args.platform or args.level):
        return project.pipelines()
    named = [found for name in args.platform if (found := project.named_pipeline(name))]
    platforms = [
        project.platform(name) for name in args.platform if not project.named_pipeline(name)
    ]
    levels = project.levels(args.level)
    pipelines = [
        project.renderer.render(plan)
        for plan in project.plans()
        if (plan.platform in platforms or not args.platform)
        and (plan.level in levels or not levels)
    ]
    pipelines += map(project.renderer.render_named, named)
    if not pipelines:
        raise refusal("empty-level", "no job runs on that platform at that level")
    return pipelines


def _write_baseline(args: Namespace) -> int:
    if args.example:
        raise UsageError("the bundled example is read-only")
    if args.ran:
        raise UsageError("the baseline comes from reading the tests; leave out --ran")
    if args.names or args.platform or args.level or args.job:
        raise UsageError("the baseline is for the whole project; leave out paths and filters")
    with writing_to(root := project_root(args)):
        project = open_project(args)
        inventory = _inventory(project, project.pipelines(), None)
        excuses = Excuses(project, with_baseline=False)
        unrun = [t for t in inventory.tests if not inventory.runs(t) and not excuses.of(t)]
        texts = {BASELINE_FILE: baseline_text(unrun)}
        if project.catalog.settings.model.tests is None:
            texts |= _settings_with_tests(project)
        write_files(root, texts)
    for text in formats.notes(inventory):
        note(text)
    note(f"wrote {root / BASELINE_FILE} with {counted(len(unrun), 'test')}")
    for name in texts.keys() - {BASELINE_FILE}:
        note(f"added `tests` to {root / name}, so `check` now fails on new unrun tests")
    return 0


def _settings_with_tests(project: LoadedProject) -> dict[str, str]:
    from pipegen.importer.write.editor import Editor  # slow to import

    editor = Editor(project.files)
    name = (
        Path(project.catalog.settings.location.source.name)
        .relative_to(project.files.root)
        .as_posix()
    )
    editor.add(name, ["tests"], {})
    return {name: editor.edited().contents[name].decode()}
