"""The project that the options point at."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from pathlib import Path

from pipegen import limits
from pipegen.buildkite.schema import Schema, official_schema, read_schema
from pipegen.catalog.bundled import BUNDLED
from pipegen.catalog.files import ProjectFiles, is_passed_over, require_root
from pipegen.cli.output import report, undo_interrupted_write
from pipegen.findings import refusal
from pipegen.project import LoadedProject
from pipegen.text.source import Source, decode


def project_root(args: Namespace) -> Path:
    """Relative to the working folder, which is how findings show their files."""
    if args.example:
        return BUNDLED
    undo_interrupted_write(Path(os.path.relpath(require_root(Path.cwd()))))
    return Path(os.path.relpath(require_root(Path.cwd())))  # the undo may have removed a project


def chosen_schema(args: Namespace) -> Schema:
    return read_schema(Path(args.schema)) if args.schema else official_schema()


def open_project(args: Namespace) -> LoadedProject:
    """Load the project and print its warnings."""
    project = LoadedProject.load(ProjectFiles.read(project_root(args)), chosen_schema(args))
    report(project.warnings)
    root = project.files.root
    if any(
        is_passed_over(path.relative_to(root).as_posix()) for path in root.glob("platforms/**/*")
    ):
        from pipegen.rules.run import warnings_of  # slow to import, and it asks git

        report(warnings_of(project, "ignored-file"))  # or a render could lose jobs without a word
    return project


def read_input(name: str) -> Source:
    return decode("<stdin>" if name == "-" else name, read_argument(name, limits.FILE_BYTES + 1))


def read_argument(name: str, most_bytes: int = -1) -> bytes:
    """A file named on the command line; `-` is standard input."""
    if name == "-" and sys.stdin is None:
        raise refusal("unreadable-file", "cannot read stdin: it is closed")
    try:
        if name == "-":
            return sys.stdin.buffer.read(most_bytes)
        with Path(name).open("rb") as file:
            return file.read(most_bytes)
    except OSError as error:
        raise refusal("unreadable-file", f"cannot read {name}: {error.strerror}") from None


def comma_separated(text: str) -> list[str]:
    """For `action="extend"`. An empty name is kept, so that `--only "$UNSET"` is an error."""
    return [name.strip() for name in text.split(",")]
