"""Start a project: a small, commented catalogue that renders at once.

pipegen init
pipegen init .buildkite
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipegen.catalog.files import ROOT_CANDIDATES, ProjectFiles
from pipegen.catalog.json_schema import FILE_MODELS, json_schema
from pipegen.cli.output import json_text, note, write_files
from pipegen.findings import refusal

_STARTER = Path(__file__).parents[1] / "starter"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", default=".", help="where platforms/ goes; default: here"
    )


def run(args: Namespace) -> int:
    root = Path(args.folder)
    for candidate in ROOT_CANDIDATES:
        if existing := ProjectFiles.read(root / candidate, ["platforms"]).names("platforms"):
            message = f"{root / candidate / existing[0]} exists, so nothing was written"
            raise refusal("project-exists", message)
    texts = {
        name: content.decode() for name, content in ProjectFiles.read(_STARTER).contents.items()
    }
    texts |= {f"platforms/schema/{kind}.json": json_text(json_schema(kind)) for kind in FILE_MODELS}
    write_files(root, texts)
    for name in sorted(texts):
        note(f"wrote {root / name}")
    note("next: pipegen render cuda --level ready")
    return 0
