"""Show what runs where. If some jobs may not run, also whether each one does and why.

pipegen list
pipegen list amd --level merge
pipegen list amd --level auto --changed --label ready
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from pipegen.cli.output import json_text, write_result
from pipegen.cli.selection import add_selection_options, is_narrowed, overview_of
from pipegen.cli.terminal import terminal_width
from pipegen.cli.workspace import open_project
from pipegen.data import without
from pipegen.explain.conditions import with_conditions
from pipegen.plan.model import PlannedJob
from pipegen.text.secrets import Secrets
from pipegen.text.table import text_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("platform", nargs="?", metavar="PLATFORM", help="default: all")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    add_selection_options(parser)


def run(args: Namespace) -> int:
    project = open_project(args)
    found = overview_of(project, args)
    results = [
        result
        for (platform, level), decisions in found.decisions.items()
        for result in with_conditions(project.plans_of(platform)[level], decisions)
        if not result.job.is_setup
    ]
    rows = [_row(result.job) for result in results]
    if is_narrowed(args) or found.request.levels is None or not all(r.runs for r in results):
        for row, (_, runs, code, reason) in zip(rows, results, strict=True):
            row.update(runs=runs, reason=reason, code=code)
    rows = Secrets([rows]).hide(rows)
    if args.format == "json":
        write_result(json_text(rows))
    elif rows:
        rows = [without(row, "code") for row in rows]
        cells = [list(map(_cell, row.values())) for row in rows]
        write_result(text_table([[name.upper() for name in rows[0]], *cells], terminal_width()))
    return 0


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else value


def _row(job: PlannedJob) -> dict[str, Any]:
    return {
        "platform": job.platform,
        "level": job.level,
        "job": job.name,
        "queue": (job.spec.agents or {}).get("queue"),
        "gpus": job.gpus,
        "timeout": job.spec.timeout_in_minutes,
    }
