"""The commands and their parsers."""

from __future__ import annotations

import argparse
import importlib

# A command's module is imported only when it runs. It has `add_arguments(parser)` and `run(args)`.
COMMANDS = {
    "render": "print a pipeline",
    "upload": "render a pipeline and hand it to buildkite-agent",
    "list": "show what runs where",
    "explain": "say why a job runs or not, and where its values come from",
    "tests": "show which jobs run each Python test, and which tests no job runs",
    "lock": "record each pipeline's jobs and render hash in platforms/pipegen.lock",
    "check": "check every pipeline against the rules and the lock",
    "diff": "show what changes between two revisions, job by job",
    "review": "post the findings of check, and the diff, on a pull request's build",
    "report": "show parity, cost and the dependency graph",
    "qualify": "say whether finished builds prove a pipeline",
    "measure": "record how long jobs and test files take, for shards and estimates",
    "lint": "run the rules on any Buildkite pipeline file",
    "import": "add a folder of existing pipelines, or one file, to the project",
    "init": "start a project",
    "schema": "print JSON Schemas of the catalogue, for editors",
    "completion": "print the completion script for bash and zsh",
}


def command_parser(name: str) -> argparse.ArgumentParser:
    command = importlib.import_module(f"pipegen.cli.{name}_command")
    parser = argparse.ArgumentParser(
        prog=f"pipegen {name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.add_arguments(parser)
    add_project_options(parser)
    parser.set_defaults(run=command.run)
    return parser


def add_project_options(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("finding the project")
    options.add_argument(
        "-C", dest="folders", action="append", metavar="DIR", help="start in DIR, as git does"
    )
    options.add_argument("--example", action="store_true", help="use the bundled example catalogue")
    options.add_argument("--schema", metavar="FILE", help="another copy of Buildkite's schema")
