"""Show what runs where. With options that select, also whether each job runs and why.

pipegen list
pipegen list amd --level merge
pipegen list amd --level auto --changed --label ready
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from pipegen.cli.output import json_text, write_result
from pipegen.cli.selection import add_selection_options, is_narrowed, overview_of
from pipegen.cli.workspace import open_project
from pipegen.data import without
from pipegen.plan.model import Job
from pipegen.table import text_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("platform", nargs="?", metavar="PLATFORM", help="default: all")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    add_selection_options(parser)


def run(args: Namespace) -> int:
    found = overview_of(open_project(args), args)
    with_reasons = is_narrowed(args) or found.request.levels is None
    rows = [
        _row(each.job)
        | ({"runs": each.runs, "reason": each.reason, "code": each.code} if with_reasons else {})
        for decisions in found.decisions.values()
        for each in decisions
        if not each.job.is_setup
    ]
    if args.format == "json":
        write_result(json_text(rows))
    elif rows:
        rows = [without(row, "code") for row in rows]
        cells = [list(map(_cell, row.values())) for row in rows]
        write_result(text_table([[name.upper() for name in rows[0]], *cells]))
    return 0


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else value


def _row(job: Job) -> dict[str, Any]:
    return {
        "platform": job.platform,
        "level": job.level,
        "job": job.name,
        "queue": (job.spec.agents or {}).get("queue"),
        "gpus": job.gpus,
        "timeout": job.spec.timeout_in_minutes,
    }
