"""Print a pipeline, or write all of them to a folder.

It checks the catalogue and the steps' fields. The rules and the lock are left to `pipegen check`.

pipegen render amd --level merge
pipegen render cuda --level ready,merge --only lora -o pipeline.yml
pipegen render amd --level auto --changed --label ready
pipegen render --all -o rendered
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipegen.cli.output import UsageError, note, report, write_files, write_result, writing_to
from pipegen.cli.selection import add_failed_in_option, add_selection_options, choose, is_narrowed
from pipegen.cli.workspace import open_project
from pipegen.findings import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "platform", nargs="?", metavar="PLATFORM", help="a platform, or a pipeline without levels"
    )
    parser.add_argument(
        "--all", action="store_true", help="write every pipeline into the folder that -o names"
    )
    add_selection_options(parser)
    add_failed_in_option(parser)
    parser.add_argument("--format", choices=("yaml", "json"), default="yaml", help="default: yaml")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to FILE, whole or not at all")


def run(args: Namespace) -> int:
    if args.all:
        return _write_all(args)
    if args.platform is None:
        raise UsageError("name a PLATFORM, or give --all")
    choice = choose(open_project(args), args)
    pipeline, runs = choice.pipeline, [each.runs for each in choice.decisions if each.job.does_work]
    if any(runs) and (choice.notes or args.dedupe):
        note(f"selected {sum(runs):,} of {counted(len(runs), 'job')}")
    report(pipeline.warnings)
    write_result(pipeline.to_json() if args.format == "json" else pipeline.to_yaml(), args.output)
    return 0


def _write_all(args: Namespace) -> int:
    from pipegen.render.folder import folder_texts, outdated_files

    if args.platform is not None or args.level or is_narrowed(args):
        raise UsageError("--all takes no platform, level or selection")
    if args.output in (None, "", "-"):
        raise UsageError("--all needs -o FOLDER")
    project, folder = open_project(args), Path(args.output)
    if folder.resolve().is_relative_to((project.files.root / "platforms").resolve()):
        raise UsageError(f"files in {folder} would be read as the catalogue; choose another folder")
    pipelines = project.pipelines()
    report(warning for pipeline in pipelines for warning in pipeline.warnings)
    texts = folder_texts(pipelines, as_json=args.format == "json")
    with writing_to(folder):
        outdated = outdated_files(folder, texts)
        write_files(folder, texts)
        for path in outdated:
            path.unlink()
            note(f"removed {path}")
    note(f"wrote {counted(len(pipelines), 'pipeline')} to {folder}")
    return 0
