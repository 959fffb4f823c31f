"""Add an existing Buildkite pipeline to the project, starting one if there is none.

pipegen import .buildkite/pipeline.yml --platform cuda --level ready

The result is rendered and compared with FILE first. On any difference nothing is written.
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pipegen.catalog.files import ProjectFiles, find_root
from pipegen.cli.output import UsageError, note, report, write_files, writing_to
from pipegen.cli.workspace import chosen_schema, read_input
from pipegen.dialects.tables import PATH_SETS_FILE, PRESETS_FILE
from pipegen.importer.importer import import_pipeline
from pipegen.importer.model import Target
from pipegen.source import Source

_COMPANION_FOLDERS = (".", "common", "../common")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="YAML or JSON; - for stdin")
    parser.add_argument("--platform", required=True, help="where the jobs run; made if it is new")
    parser.add_argument("--level", required=True, help="when the jobs run; made if it is new")
    parser.add_argument("--dry-run", action="store_true", help="check, but write nothing")
    group = parser.add_argument_group("vLLM-Omni's files, if not beside FILE or in common/")
    group.add_argument("--presets", metavar="FILE", help=f"as {PRESETS_FILE}")
    group.add_argument("--path-sets", metavar="FILE", help=f"as {PATH_SETS_FILE}")


def run(args: Namespace) -> int:
    if args.example:
        raise UsageError("the bundled example cannot be changed; leave out --example")
    root = Path(os.path.relpath(find_root(Path.cwd()) or "."))
    target = Target(args.platform.lower(), args.level.lower())
    source = read_input(args.file)
    presets = _companion(args.presets, args.file, PRESETS_FILE)
    path_sets = _companion(args.path_sets, args.file, PATH_SETS_FILE)
    with writing_to(root):
        files = ProjectFiles.read(root)
        result = import_pipeline(files, source, target, chosen_schema(args), presets, path_sets)
        if result.texts and not args.dry_run:
            write_files(root, result.texts)
    report(result.warnings)
    if not result.texts:
        note(f"{target} already holds {source.name}; nothing to do")
        return 0
    for name in result.texts:
        verbs = ("added to", "would add to") if name in files.contents else ("wrote", "would write")
        note(f"{verbs[args.dry_run]} {root / name}")
    if result.external_keys:
        note(f"taken for keys of other uploads: {', '.join(result.external_keys)}")
    if result.other_steps:
        note(f"steps that {target} holds besides these: {result.other_steps}")
    note(
        f"{target} matches {source.name}; jobs: {result.steps - result.shared} new,"
        f" {result.shared} shared with other pipelines"
    )
    if not args.dry_run:
        note("next: pipegen lock")
    return 0


def _companion(given: str | None, file: str, usual_name: str) -> Source | None:
    nearby = (Path(file).parent / folder / usual_name for folder in _COMPANION_FOLDERS)
    name = given or next((str(path) for path in nearby if path.is_file()), None)
    return read_input(name) if name else None
