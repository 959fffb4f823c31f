"""Check every pipeline against the rules, the contracts, the selection cases and the lock.

pipegen check
pipegen check --strict --format json
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipegen.catalog.files import ProjectFiles, settings_path
from pipegen.cli.output import note
from pipegen.cli.verdict import add_verdict_options, print_verdict
from pipegen.cli.workspace import chosen_schema, project_root
from pipegen.findings import PipegenError
from pipegen.project import LoadedProject
from pipegen.review.check import CheckResult, check
from pipegen.rules.registry import all_rules


def add_arguments(parser: ArgumentParser) -> None:
    add_verdict_options(parser, all_rules())


def run(args: Namespace) -> int:
    try:
        schema = chosen_schema(args)
        project = LoadedProject.load(ProjectFiles.read(project_root(args)), schema)
        pipelines = project.pipelines(compact=True)
        result = check(project, pipelines, schema)
    except PipegenError as error:
        result = CheckResult(error.findings)
    status = print_verdict(result.findings, args, str(settings_path(Path.cwd())))
    for text in result.notes:
        note(text)
    if args.format == "text" and not status:
        jobs = sum(pipeline.job_count for pipeline in pipelines)
        note(f"passed (pipelines: {len(pipelines)}, jobs: {jobs})")
    return status
