"""Say whether finished builds prove a pipeline: every job passed at its first try, within budget.

pipegen qualify amd --level ready,merge https://buildkite.com/acme/ci/builds/41
pipegen qualify amd --level merge --repeat 2 --format markdown 41.json 42.json

URLs are fetched with the token in BUILDKITE_API_TOKEN. The exit status is 0 only if qualified.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from pipegen.builds.qualify.committed import committed_project
from pipegen.builds.qualify.formats import to_json, to_markdown, to_text
from pipegen.builds.qualify.verdict import DIFFERENCES, BuildVerdict, judge
from pipegen.builds.sources import where_artifacts_come_from
from pipegen.catalog.files import ProjectFiles
from pipegen.cli.builds import (
    add_api_options,
    add_level_option,
    builds_of,
    chosen_levels,
    positive,
)
from pipegen.cli.output import json_text, note, report, write_result
from pipegen.cli.terminal import terminal_width
from pipegen.cli.workspace import chosen_schema, open_project, project_root
from pipegen.findings import Finding, PipegenError, raise_errors, refusal
from pipegen.project import LoadedProject
from pipegen.repository.git import GitError

_FORMATS: dict[str, Callable[[BuildVerdict], str]] = {
    "markdown": to_markdown,
    "json": lambda verdict: json_text(to_json(verdict)),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("platform", metavar="PLATFORM", help="the platform that was built")
    parser.add_argument("builds", nargs="+", metavar="BUILD", help="a URL, or a JSON file")
    add_level_option(parser, "the levels that every build must hold")
    parser.add_argument(
        "--repeat",
        type=positive,
        default=1,
        metavar="N",
        help="demand N different builds of one commit",
    )
    parser.add_argument(
        "--artifacts", action="store_true", help="check the declared artifacts and their checksums"
    )
    parser.add_argument(
        "--accept",
        action="append",
        choices=DIFFERENCES,
        default=[],
        help="let builds differ from the checkout in this; may be repeated",
    )
    parser.add_argument(
        "--format", choices=["text", *_FORMATS], default="text", help="default: text"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write to FILE, whole or not at all")
    add_api_options(parser)


def run(args: Namespace) -> int:
    project, commit = _project_and_commit(args)
    levels = chosen_levels(project, args)
    builds = builds_of(args.api_url, args.timeout)
    results = []
    findings: list[Finding] = []
    for source in args.builds:
        try:
            build = builds.build(source)
            artifacts = builds.artifacts(source, build) if args.artifacts else None
            if args.artifacts and not artifacts:
                message = f"--artifacts needs {where_artifacts_come_from(source)}"
                raise refusal("no-artifacts", message)
            results.append(judge(levels, build, artifacts, commit, args.accept))
        except PipegenError as error:
            findings += error.findings
    raise_errors(findings)
    if commit is None:
        note("the project is not in a git commit, so the builds' commits were not checked")
    verdict = BuildVerdict(project.platform(args.platform), levels, tuple(results), args.repeat)
    if args.format == "text":
        write_result(to_text(verdict, terminal_width(args.output)), args.output)
    else:
        write_result(_FORMATS[args.format](verdict), args.output)
    return 0 if verdict.qualified else 1


def _project_and_commit(args: Namespace) -> tuple[LoadedProject, str | None]:
    """Outside git, the project is what is on disk."""
    root = project_root(args)
    is_in_git = any((folder / ".git").exists() for folder in (root, *root.resolve().parents))
    if args.example or not is_in_git:
        return open_project(args), None
    on_disk = ProjectFiles.read(root)
    try:
        project, commit = committed_project(on_disk, chosen_schema(args), Path.cwd())
    except GitError as error:
        if "commit" in args.accept:
            return open_project(args), None
        message = f"cannot read the checkout's commit: {error}; to go on, --accept commit"
        raise refusal("git", message) from None
    report(project.warnings)
    if project.files.contents != on_disk.contents:
        note(f"uncommitted edits do not count; the catalogue is that of {commit[:12]}")
    return project, commit
