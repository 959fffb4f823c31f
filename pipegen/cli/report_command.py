"""Show what runs where, parity, quarantined jobs, GPU-hours, critical paths and dependencies.

pipegen report
pipegen report amd --level merge --format markdown
pipegen report --format html -o report.html
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from pipegen.cli.output import json_text, write_result
from pipegen.cli.terminal import terminal_width
from pipegen.cli.workspace import comma_separated, open_project
from pipegen.review.report.as_json import to_json
from pipegen.review.report.content import Report, build_report
from pipegen.review.report.formats import to_markdown, to_text
from pipegen.review.report.page import to_html
from pipegen.selection.checkout import suite_on_disk

_FORMATS: dict[str, Callable[[Report], str]] = {
    "markdown": to_markdown,
    "json": lambda report: json_text(to_json(report)),
    "html": to_html,
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "platforms", nargs="*", metavar="PLATFORM", help="only these and the reference"
    )
    parser.add_argument(
        "--level", action="extend", type=comma_separated, metavar="L[,L...]", help="default: all"
    )
    parser.add_argument(
        "--reference",
        metavar="PLATFORM",
        help="what parity is measured against; default: cuda, or the platform with the most jobs",
    )
    parser.add_argument(
        "--format", choices=["text", *_FORMATS], default="text", help="default: text"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write to FILE, whole or not at all")


def run(args: Namespace) -> int:
    project = open_project(args)
    suite = suite_on_disk(project, Path.cwd())
    report = build_report(project, suite, args.platforms, args.level or (), args.reference)
    if args.format == "text":
        write_result(to_text(report, terminal_width(args.output)), args.output)
    else:
        write_result(_FORMATS[args.format](report), args.output)
    return 0
