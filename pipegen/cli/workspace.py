"""The project that the options point at."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

from pipegen.buildkite.schema import Schema, official_schema, read_schema
from pipegen.bundled import BUNDLED
from pipegen.catalog.files import ProjectFiles, require_root
from pipegen.cli.output import report
from pipegen.render.project import Project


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


def comma_separated(text: str) -> list[str]:
    """For `action="extend"`. An empty name is kept, so that `--only "$UNSET"` is an error."""
    return [name.strip() for name in text.split(",")]
