"""Check any Buildkite pipeline files against the official schema and the rules.

pipegen lint .buildkite/*.yml
./generate-pipeline | pipegen lint --strict --ignore no-timeout -

An error is something that Buildkite refuses. All else is a warning.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pipegen.cli.output import UsageError, json_text, note, report, write_result
from pipegen.cli.workspace import chosen_schema, comma_separated, read_input
from pipegen.findings import Finding, PipegenError, has_errors, in_order, suggest
from pipegen.rules.lint.files import lint
from pipegen.rules.registry import rules_by_name
from pipegen.rules.tracked import listed_tree, tree_around
from pipegen.secrets import redacted
from pipegen.source import Source
from pipegen.tree import Tree


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a pipeline; - is standard input")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument(
        "--ignore",
        action="extend",
        type=comma_separated,
        default=[],
        metavar="RULE,...",
        help="leave out the findings of these rules",
    )
    parser.add_argument(
        "--tracked-files",
        metavar="FILE",
        help="the repository's files, one a line, for dead-path (default: ask git)",
    )


def run(args: Namespace) -> int:
    for name in args.ignore:
        if name not in rules_by_name():
            raise UsageError(
                f'"{name}" is not a rule that can be ignored{suggest(name, rules_by_name())}'
            )
    findings = [finding for finding in _findings(args) if finding.rule not in args.ignore]
    if args.format == "json":
        write_result(json_text([finding.as_json() for finding in findings]))
    else:
        report(findings)
        errors = sum(finding.severity == "error" for finding in findings)
        note(f"errors: {errors}, warnings: {len(findings) - errors}")
    return int(has_errors(findings) or (args.strict and bool(findings)))


def _findings(args: Namespace) -> Iterable[Finding]:
    """A file that cannot be read does not hide what is wrong with the others."""
    listed = args.tracked_files and listed_tree(read_input(args.tracked_files).lines)
    tree_of = cache(tree_around)
    sources: dict[Source, Tree | None] = {}
    unreadable: list[Finding] = []
    for name in dict.fromkeys(args.files):
        try:
            source = read_input(name)
            sources[source] = listed or tree_of(Path(name).absolute().parent)
        except PipegenError as error:
            unreadable += error.findings
    return in_order([*redacted(unreadable), *lint(sources, chosen_schema(args))])
