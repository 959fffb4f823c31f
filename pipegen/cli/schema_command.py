"""Print the JSON Schemas of the catalogue's files, for completion and checking in an editor.

pipegen schema jobs
pipegen schema -o platforms/schema
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipegen.catalog.json_schema import FILE_MODELS, json_schema
from pipegen.cli.output import json_text, write_files, write_result


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", choices=list(FILE_MODELS), help="default: all, by kind")
    parser.add_argument("-o", "--output", metavar="DIR", help="write KIND.json files into DIR")


def run(args: Namespace) -> int:
    schemas = {kind: json_schema(kind) for kind in ([args.kind] if args.kind else FILE_MODELS)}
    if args.output:
        write_files(
            Path(args.output), {f"{kind}.json": json_text(s) for kind, s in schemas.items()}
        )
    else:
        write_result(json_text(schemas.get(args.kind, schemas)))
    return 0
