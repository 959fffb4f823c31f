"""The pull request step: post the findings of `check` and the diff as one annotation.

The diff starts at the base that --changed would use. The exit status is that of `check`.

pipegen review
pipegen review --base origin/main --dry-run >> "$GITHUB_STEP_SUMMARY"
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace

from pipegen.buildkite.agent import Agent, AgentError
from pipegen.buildkite.build import Build
from pipegen.buildkite.keys import derive_key
from pipegen.catalog.files import ProjectFiles
from pipegen.cli.change import history_of
from pipegen.cli.output import note, report, say, write_result
from pipegen.cli.verdict import fails
from pipegen.cli.workspace import chosen_schema, project_root
from pipegen.findings import PipegenError
from pipegen.project import LoadedProject
from pipegen.review.pull_request import Review, review


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REF", help="compare with the merge base of REF")
    parser.add_argument("--dry-run", action="store_true", help="print the Markdown; needs no agent")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    parser.add_argument("--no-fetch", action="store_true", help="use the clone as it is")
    parser.add_argument("--api-url", metavar="URL", help="for changes.push_base: last_passed")


def run(args: Namespace) -> int:
    build = Build(dict(os.environ))
    try:
        schema = chosen_schema(args)
        project = LoadedProject.load(ProjectFiles.read(project_root(args)), schema)
        result = review(project, schema, lambda: history_of(project, args, build))
    except PipegenError as error:
        result = Review.of_errors(error.findings)
    has_failed = fails(result.findings, args)
    report(result.findings)
    for remark in result.notes:
        note(remark)
    text = result.to_markdown(has_failed)
    if args.dry_run or not _annotate(text, "error" if has_failed else result.style, build):
        write_result(text)
    return int(has_failed)


def _annotate(text: str, style: str, build: Build) -> bool:
    """A retry has the same context, so it replaces its own annotation and no other step's."""
    context = derive_key("pipegen-review", (build.get("STEP_ID") or "")[-12:]).rstrip("-")
    try:
        Agent(os.environ, say).annotate(text, context, style)
    except (AgentError, PipegenError) as error:
        reason = error if isinstance(error, AgentError) else "buildkite-agent cannot be run"
        note(f"warning: the review is printed and not posted, since {reason}")
        return False
    note("posted the review as an annotation")
    return True
