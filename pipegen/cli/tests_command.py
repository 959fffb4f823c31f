"""Show which jobs run each Python test, and which tests no job runs. No test is imported.

pipegen tests
pipegen tests tests/lora/test_merge.py
pipegen tests --job unit --platform amd
pipegen tests --unrun
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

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
from pipegen.render.pipeline import RenderedPipeline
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
        "--write-baseline",
        action="store_true",
        help=f"excuse today's unrun tests in {BASELINE_FILE}, so that `check` fails on new ones",
    )
    parser.add_argument(
        "--format", choices=("text", "markdown", "json"), default="text", help="default: text"
    )


def run(args: Namespace) -> int:
    if args.write_baseline:
        return _write_baseline(args)
    project = open_project(args)
    inventory, excuses = _inventory(project, args), Excuses(project)
    tests = tests_named(inventory, args.names) if args.names else inventory.tests
    if args.unrun:
        tests = [test for test in tests if not inventory.runs(test)]
    elif (args.platform or args.level or args.job) and not args.names:
        tests = list(filter(inventory.runs, tests))
    if args.format == "json":
        write_result(formats.as_json(inventory, tests, excuses))
        for text in formats.notes(inventory):
            note(text)
    else:
        blocks = _blocks(inventory, tests, excuses, args)
        is_text = args.format == "text"
        write_result(blocks_text(blocks, terminal_width()) if is_text else blocks_markdown(blocks))
    return 0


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


def _inventory(project: LoadedProject, args: Namespace) -> Inventory:
    suite = suite_on_disk(project, Path.cwd())
    inventory, pipelines = Inventory(suite), _pipelines(project, args)
    known = (each for pipeline in pipelines for each in pipeline.names()) if args.job else ()
    wanted = set(require(known, args.job, "there" if args.platform or args.level else ""))
    for pipeline in pipelines:
        inventory.add(pipeline, lambda job: job in wanted or not wanted)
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
    if args.names or args.platform or args.level or args.job:
        raise UsageError("the baseline is for the whole project; leave out paths and filters")
    with writing_to(root := project_root(args)):
        project = open_project(args)
        inventory, excuses = _inventory(project, args), Excuses(project, with_baseline=False)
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
