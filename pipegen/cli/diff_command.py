"""Show what changes in the pipelines, in the selection rules and in the tests that run.

pipegen diff                       the last commit and the work tree
pipegen diff main                  a revision and the work tree
pipegen diff v1.2 v1.3             two revisions
pipegen diff origin/main...HEAD    a branch, since it left main
pipegen diff --platform amd        only the pipelines of amd
pipegen diff old.yml new.yml       two rendered files
"""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipegen.catalog.bundled import BUNDLED
from pipegen.cli.output import json_text, write_result
from pipegen.cli.terminal import has_colour, terminal_width
from pipegen.cli.workspace import chosen_schema, comma_separated
from pipegen.review.diff.as_json import as_json
from pipegen.review.diff.compare import compare
from pipegen.review.diff.formats import as_markdown, as_text
from pipegen.review.diff.sides import Side, file_side, project_sides

_FILE_SUFFIXES = (".yml", ".yaml", ".json")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("base", nargs="?", metavar="BASE", help="default: HEAD")
    parser.add_argument("head", nargs="?", metavar="HEAD", help="default: the work tree")
    for option, metavar in (("--platform", "P[,P...]"), ("--level", "L[,L...]")):
        parser.add_argument(
            option, action="extend", type=comma_separated, metavar=metavar, help="default: all"
        )
    parser.add_argument(
        "--format", choices=("text", "markdown", "json"), default="text", help="default: text"
    )
    parser.add_argument(
        "--color",
        choices=("auto", "always", "never"),
        default="auto",
        help="default: auto, which is on a terminal unless NO_COLOR is set",
    )
    parser.add_argument(
        "--exit-code",
        action="store_true",
        help="exit with 1 if a pipeline or rule changes, or a test is lost",
    )


def run(args: Namespace) -> int:
    diff = compare(*_sides(args), args.platform or (), args.level or ())
    if args.format == "json":
        write_result(json_text(as_json(diff)))
    elif args.format == "markdown":
        write_result(as_markdown(diff))
    else:
        colour = has_colour(sys.stdout) if args.color == "auto" else args.color == "always"
        write_result(as_text(diff, colour=colour, width=terminal_width()))
    return int(args.exit_code and diff.needs_review)


def _sides(args: Namespace) -> tuple[Side, Side]:
    if args.head is not None and _are_files(args.base, args.head):
        return file_side(Path(args.base)), file_side(Path(args.head))
    start = BUNDLED if args.example else Path.cwd()
    return project_sides(start, args.base, args.head, chosen_schema(args))


def _are_files(*names: str) -> bool:
    """A pipe such as `<(pipegen render ...)` is a file. One file named like a branch is not."""
    found = [name for name in names if os.access(name, os.F_OK) and not Path(name).is_dir()]
    return len(found) == len(names) or any(name.endswith(_FILE_SUFFIXES) for name in found)
