"""Print the JSON Schemas of the catalogue's files, for completion and checking in an editor.

In a project they offer its runners, hardware, levels and platforms. Run it again after adding one.

pipegen schema jobs
pipegen schema -o platforms/schema
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.json_schema import FILE_MODELS, json_schema
from pipegen.catalog.load import Catalog, load_catalog
from pipegen.catalog.runners import BUNDLED_RUNNERS
from pipegen.cli.output import json_text, write_files, write_result
from pipegen.cli.workspace import project_root
from pipegen.findings import PipegenError
from pipegen.render.templates import Templates


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=list(FILE_MODELS), help="default: all, by kind")
    parser.add_argument("-o", "--output", metavar="DIR", help="write KIND.json files into DIR")


def run(args: Namespace) -> int:
    catalog, runners = _names(args)
    kinds = [args.kind] if args.kind else FILE_MODELS
    schemas = {kind: json_schema(kind, catalog, runners) for kind in kinds}
    if args.output:
        write_files(
            Path(args.output), {f"{kind}.json": json_text(s) for kind, s in schemas.items()}
        )
    else:
        write_result(json_text(schemas.get(args.kind, schemas)))
    return 0


def _names(args: Namespace) -> tuple[Catalog | None, Sequence[str]]:
    """A project with mistakes needs its schemas most, so take what can be read of it."""
    try:
        files = ProjectFiles.read(project_root(args))
        return load_catalog(files, []), Templates(files).names("runners")
    except PipegenError:
        return None, BUNDLED_RUNNERS
