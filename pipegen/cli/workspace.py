"""The project that the options point at."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import Path

from pipegen import limits
from pipegen.buildkite.schema import Schema, official_schema, read_schema
from pipegen.bundled import BUNDLED
from pipegen.catalog.files import ProjectFiles, require_root
from pipegen.cli.output import report
from pipegen.render.project import Project
from pipegen.source import Source, decode, read_bytes


def project_root(args: Namespace) -> Path:
    """Relative to the working folder, which is how findings show their files."""
    return BUNDLED if args.example else Path(os.path.relpath(require_root(Path.cwd())))


def chosen_schema(args: Namespace) -> Schema:
    return read_schema(Path(args.schema)) if args.schema else official_schema()


def open_project(args: Namespace) -> Project:
    """Load the project and print its warnings."""
    project = Project.load(ProjectFiles.read(project_root(args)), chosen_schema(args))
    report(project.warnings)
    return project


def read_input(name: str) -> Source:
    """A file named on the command line; `-` is standard input."""
    if name == "-":
        return decode("<stdin>", sys.stdin.buffer.read(limits.FILE_BYTES + 1))
    return decode(name, read_bytes(Path(name)))


def comma_separated(text: str) -> list[str]:
    """For `action="extend"`. An empty name is kept, so that `--only "$UNSET"` is an error."""
    return [name.strip() for name in text.split(",")]
