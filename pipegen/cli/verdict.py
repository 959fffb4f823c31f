"""The options and the output that `check` and `lint` share."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from pipegen.cli.output import json_text, report, write_result
from pipegen.findings import Finding, has_errors
from pipegen.rules.facts.tracked import checkout_top
from pipegen.rules.model import Rule
from pipegen.rules.output import github_commands, sarif_log


def add_verdict_options(parser: ArgumentParser, rules: Sequence[Rule]) -> None:
    formats = ("text", "json", "sarif", "github")
    parser.add_argument("--format", choices=formats, default="text", help="default: text")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    width = max(len(rule.name) for rule in rules)
    lines = sorted(f"  {rule.name:{width}}  {rule.description.replace('`', '')}" for rule in rules)
    parser.epilog = "\n".join(("rules:", *lines))


def print_verdict(findings: Sequence[Finding], args: Namespace, main_file: str) -> int:
    """Print the findings, and return the exit status. `main_file` is what was checked."""
    if args.format == "text":
        report(findings)
    elif args.format == "json":
        write_result(json_text([finding.as_json() for finding in findings]))
    else:
        # Code hosts look a file up from the top of the repository.
        top = checkout_top(Path.cwd()) or Path.cwd()
        if args.format == "sarif":
            write_result(json_text(sarif_log(findings, top, main_file)))
        else:
            write_result(github_commands(findings, top))
    return int(fails(findings, args))


def fails(findings: Sequence[Finding], args: Namespace) -> bool:
    return has_errors(findings) or (args.strict and bool(findings))
