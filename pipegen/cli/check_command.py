"""Check every pipeline against the rules, the contracts, the selection cases and the lock.

pipegen check
pipegen check --strict --format json
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from pipegen.catalog.files import ProjectFiles
from pipegen.cli.output import json_text, note, report, write_result
from pipegen.cli.workspace import chosen_schema, project_root
from pipegen.findings import PipegenError, has_errors
from pipegen.project import Project
from pipegen.review.check import check
from pipegen.secrets import redacted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")


def run(args: Namespace) -> int:
    try:
        schema = chosen_schema(args)
        project = Project.load(ProjectFiles.read(project_root(args)), schema)
        pipelines = project.pipelines()
        findings = check(project, pipelines, schema)
    except PipegenError as error:
        pipelines, findings = [], tuple(redacted(error.findings))
    failed = has_errors(findings) or (args.strict and bool(findings))
    if args.format == "json":
        write_result(json_text([finding.as_json() for finding in findings]))
    else:
        report(findings)
        if not failed:
            jobs = sum(pipeline.job_count for pipeline in pipelines)
            note(f"passed (pipelines: {len(pipelines)}, jobs: {jobs})")
    return int(failed)
