"""Check any Buildkite pipeline files against the official schema and the rules.

pipegen lint .buildkite
./generate-pipeline | pipegen lint --strict --ignore no-timeout -

An error is something that Buildkite refuses. All else is a warning.
The comment `# pipegen: ignore RULE` in or above a step silences a rule for that step.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path

from pipegen.cli.output import UsageError, note
from pipegen.cli.verdict import add_verdict_options, print_verdict
from pipegen.cli.workspace import chosen_schema, comma_separated, read_input
from pipegen.findings import Finding, PipegenError, in_order, suggest
from pipegen.repository.tree import Tree
from pipegen.rules.facts.pipeline_files import pipelines_in
from pipegen.rules.facts.tracked import checkout_top, listed_tree, tree_around
from pipegen.rules.lint.files import lint
from pipegen.rules.lint.templates import is_template
from pipegen.rules.registry import rules_by_name
from pipegen.text.source import Source


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="+", metavar="PATH", help="a pipeline or a folder; - is standard input"
    )
    rules = [rule for rule in rules_by_name().values() if rule.check or not rule.check_project]
    add_verdict_options(parser, rules)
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
    found: list[Finding] = []
    names = [file for name in args.files for file in _files(name, found)]
    findings = [f for f in in_order(found + _lint(names, args)) if f.rule not in args.ignore]
    status = print_verdict(findings, args, args.files[0])
    if args.format == "text":
        errors = sum(finding.severity == "error" for finding in findings)
        files = "" if names == args.files else f"files: {len(names)}, "
        note(f"{files}errors: {errors}, warnings: {len(findings) - errors}")
    return status


def _files(name: str, findings: list[Finding]) -> list[str]:
    if name == "-" or not Path(name).is_dir():
        return [name]
    if not (paths := pipelines_in(Path(name))):
        findings.append(Finding.unplaced("no-pipeline", f"found no Buildkite pipeline in {name}"))
    return [path.as_posix() for path in paths]


def _lint(names: Iterable[str], args: Namespace) -> list[Finding]:
    """A file that cannot be read does not hide what is wrong with the others."""
    findings: list[Finding] = []
    listed = args.tracked_files and listed_tree(read_input(args.tracked_files).lines)
    trees: dict[Path | None, Tree | None] = {}
    sources: dict[Source, Tree | None] = {}
    for name in dict.fromkeys(names):
        folder = Path(name).absolute().parent
        if (top := checkout_top(folder)) not in trees:
            trees[top] = listed or tree_around(folder, findings)
        try:
            sources[read_input(name)] = trees[top]
        except PipegenError as error:
            findings += error.findings
    findings += lint(sources, chosen_schema(args))
    templates = [source.name for source in sources if is_template(source, findings)]
    for name in templates:
        note(f"{name} is a template for another tool, so it is not checked; lint what it gives")
    return [finding for finding in findings if finding.file not in templates]
