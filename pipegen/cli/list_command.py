"""Show what runs where.

pipegen list
pipegen list amd --level merge
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import Any

from pipegen.cli.output import json_text, write_result
from pipegen.cli.workspace import comma_separated, open_project
from pipegen.plan.model import Job
from pipegen.table import text_table


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("platform", nargs="?", metavar="PLATFORM", help="default: all")
    parser.add_argument("--level", action="extend", type=comma_separated, metavar="L[,L...]")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")


def run(args: Namespace) -> int:
    project = open_project(args)
    platforms = [project.platform(args.platform)] if args.platform else project.catalog.platforms
    levels = project.levels(args.level) if args.level else project.catalog.levels
    rows = [
        _row(job)
        for platform in platforms
        for level, plan in project.expansion.plans[platform].items()
        for job in plan.jobs()
        if level in levels and not job.is_setup
    ]
    if args.format == "json":
        write_result(json_text(rows))
    elif rows:
        cells = [["-" if value is None else value for value in row.values()] for row in rows]
        write_result(text_table([[name.upper() for name in rows[0]], *cells]))
    return 0


def _row(job: Job) -> dict[str, Any]:
    return {
        "platform": job.platform,
        "level": job.level,
        "job": job.name,
        "queue": (job.spec.agents or {}).get("queue"),
        "gpus": job.gpus,
        "timeout": job.spec.timeout_in_minutes,
    }
