"""Add existing Buildkite pipelines to the project, starting one if there is none.

pipegen import .buildkite --platform cuda --reorder
pipegen import .buildkite/pipeline.yml --platform cuda --level ready

In a folder, each file's path tells its platform and level, unless you give both.
The result is rendered and compared with the files first. On any difference nothing is written.
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pipegen.catalog.files import FOLDERS, ProjectFiles, find_root
from pipegen.catalog.load import load_catalog
from pipegen.cli.output import UsageError, note, report, write_files, writing_to
from pipegen.cli.workspace import chosen_schema, read_input
from pipegen.dialects import TABLE_FILES, is_config
from pipegen.findings import counted, suggest
from pipegen.importer.importer import import_files
from pipegen.importer.model import ImportTarget
from pipegen.importer.read.classify import FileNaming, as_given, classify, dialect_targets
from pipegen.importer.read.files import PIPELINE, SCRIPT, File, described, files_in, tables_near


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE|FOLDER", help="YAML or JSON; - for stdin")
    parser.add_argument("--platform", help="where the jobs run")
    parser.add_argument("--level", help="when the jobs run")
    parser.add_argument(
        "--as",
        dest="given",
        metavar="PATH=PLATFORM/LEVEL",
        action="append",
        default=[],
        help="say what a file or subfolder is; also PLATFORM/bootstrap, or none to leave it out",
    )
    parser.add_argument(
        "--reorder", action="store_true", help="change the order of steps where it has no effect"
    )
    parser.add_argument(
        "--cut-over",
        action="store_true",
        help="turn bootstrap pipelines into setup steps and conditions; changes the render",
    )
    parser.add_argument("--dry-run", action="store_true", help="check, but write nothing")
    group = parser.add_argument_group("a dialect's tables, if not beside FILE or in common/")
    for role, name in TABLE_FILES.items():
        group.add_argument(
            f"--{role.replace(' ', '-')}", dest=role, metavar="FILE", help=f"as {name}"
        )


def run(args: Namespace) -> int:
    if args.example:
        raise UsageError("the bundled example cannot be changed; leave out --example")
    root = Path(os.path.relpath(find_root(Path.cwd()) or "."))
    with writing_to(root):
        before = ProjectFiles.read(root)
        files = _files(args, root, _naming(before, args))
        options = {"reorder": args.reorder, "cutting_over": args.cut_over}
        result = import_files(before, files, chosen_schema(args), **options)
        report(result.warnings)
        changed = sorted(result.project.files.contents.items() - before.contents.items())
        if changed and not args.dry_run:
            write_files(root, {name: content.decode() for name, content in changed})
    for name, _ in changed:
        is_whole = name not in before.contents or args.cut_over
        verbs = ("wrote", "would write") if is_whole else ("added to", "would add to")
        note(f"{verbs[args.dry_run]} {root / name}")
    for line in result.summary():
        note(line)
    return 0


def _files(args: Namespace, root: Path, naming: FileNaming) -> list[File]:
    """The files to import, each with its role."""
    path = Path(args.path)
    tables = [replace(_file(name), role=role) for role in TABLE_FILES if (name := vars(args)[role])]
    file = _file(args.path) if args.path == "-" or not path.is_dir() else None
    if file and not is_config(file.source):
        if args.given or args.cut_over:
            raise UsageError("--as and --cut-over need a folder")
        return [_single_file(file, naming), *tables, *tables_near(path.parent, tables)]
    folder = path.parent if file else path
    own_folders = {(root / name).resolve() for name in FOLDERS} if find_root(root) else set()
    found = list(files_in(folder, own_folders))
    given = dict(item for text in args.given for item in _given(text, found, folder))
    files = [*classify(found, naming, given), *tables]
    files += tables_near(folder, files)
    for line in described(files):
        note(line)
    return files


def _file(name: str) -> File:
    return File(read_input(name), PurePosixPath(*Path(name).parts[-2:]))


def _naming(files: ProjectFiles, args: Namespace) -> FileNaming:
    options = ImportTarget((args.platform or "").lower(), (args.level or "").lower())
    if not files.has_settings:
        return FileNaming((), (), options)
    catalog = load_catalog(files, [])
    return FileNaming(catalog.platforms, catalog.levels, options)


def _single_file(file: File, naming: FileNaming) -> File:
    """For a single file, each option outranks the path."""
    named, given = naming.named_by(file.path), naming.options
    if targets := dialect_targets(file, *given):
        return replace(file, role=PIPELINE, targets=targets)
    target = ImportTarget(given.platform or named.platform, given.level or named.level)
    if missing := " and ".join(f"--{what}" for what, name in target._asdict().items() if not name):
        raise UsageError(f"the path does not tell what the file is; pass {missing}")
    return as_given(file, target)


def _given(
    text: str, files: Sequence[File], folder: Path
) -> Iterator[tuple[File, ImportTarget | None]]:
    """The files that one `--as` names, and what it says that they are."""
    name, _, what = text.rpartition("=")
    platform, _, level = what.lower().partition("/")
    if not name or not (what == "none" or (platform and level)):
        raise UsageError(f'--as takes FILE=PLATFORM/LEVEL or FILE=none, not "{text}"')
    target = ImportTarget(platform, level) if level else None
    paths = {file: Path(file.source.name).resolve() for file in files if file.role != SCRIPT}
    places = ((folder / name).resolve(), Path(name).resolve())
    if subfolder := next(filter(Path.is_dir, places), None):
        inside = [file for file, path in paths.items() if path.is_relative_to(subfolder)]
        if found := [file for file in inside if not target or file.steps]:
            return ((file, target) for file in found)
    found = [file for file, path in paths.items() if path in places]
    found = found or [file for file in paths if file.path.name == name]
    if len(found) != 1:
        hint = "; give its path" if found else suggest(name, (file.path.name for file in paths))
        raise UsageError(f'--as: {folder} has {counted(len(found), "file")} called "{name}"{hint}')
    return iter([(found[0], target)])
