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
from pipegen.git import GitError, Repository
from pipegen.rules.lint.files import lint, rule_names
from pipegen.rules.tree import Tree
from pipegen.secrets import redacted
from pipegen.source import Source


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
        if name not in rule_names():
            raise UsageError(
                f'"{name}" is no rule that can be ignored{suggest(name, rule_names())}'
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
    listed = args.tracked_files and Tree(read_input(args.tracked_files).lines)
    repository_around, tree_of = cache(_repository_around), cache(_tree_of)
    sources: dict[Source, Tree | None] = {}
    unreadable: list[Finding] = []
    for name in dict.fromkeys(args.files):
        try:
            source = read_input(name)
            sources[source] = listed or tree_of(repository_around(Path(name).absolute().parent))
        except PipegenError as error:
            unreadable += error.findings
    return in_order([*redacted(unreadable), *lint(sources, chosen_schema(args))])


def _repository_around(folder: Path) -> Repository | None:
    try:
        return Repository.around(folder)
    except GitError:
        return None


def _tree_of(repository: Repository | None) -> Tree | None:
    try:
        tracked = repository.tracked_files() if repository else []
    except GitError:
        return None
    return Tree(tracked) if tracked else None
