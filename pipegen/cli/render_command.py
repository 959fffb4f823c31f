"""Print a pipeline, once it has passed every check.

pipegen render amd --level merge
pipegen render cuda --level ready,merge --only lora -o pipeline.yml
pipegen render amd --level auto --changed --label ready
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from pipegen.cli.output import note, report, write_result
from pipegen.cli.selection import add_pipeline_arguments, choose
from pipegen.cli.workspace import open_project
from pipegen.findings import counted


def add_arguments(parser: ArgumentParser) -> None:
    add_pipeline_arguments(parser)
    parser.add_argument("--format", choices=("yaml", "json"), default="yaml", help="default: yaml")
    parser.add_argument("-o", "--output", metavar="FILE", help="write to FILE, whole or not at all")


def run(args: Namespace) -> int:
    choice = choose(open_project(args), args)
    pipeline, runs = choice.pipeline, [each.runs for each in choice.decisions if each.job.does_work]
    if any(runs) and (choice.notes or args.dedupe):
        note(f"selected {sum(runs):,} of {counted(len(runs), 'job')}")
    report(pipeline.warnings)
    write_result(pipeline.to_json() if args.format == "json" else pipeline.to_yaml(), args.output)
    return 0
