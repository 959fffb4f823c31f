"""Add existing Buildkite pipelines to the project, starting one if there is none.

pipegen import .buildkite --platform cuda --reorder
pipegen import .buildkite/pipeline.yml --platform cuda --level ready

In a folder, each file's path tells its platform and level.
The result is rendered and compared with the files first. On any difference nothing is written.
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from pipegen.catalog.files import FOLDERS, YAML_SUFFIXES, ProjectFiles, find_root
from pipegen.catalog.load import load_catalog
from pipegen.cli.output import UsageError, note, report, write_files, writing_to
from pipegen.cli.workspace import chosen_schema, read_argument, read_input
from pipegen.dialects.tables import PATH_SETS_FILE, PRESETS_FILE
from pipegen.findings import counted, refusal, suggest
from pipegen.importer.importer import import_files
from pipegen.importer.model import ImportTarget
from pipegen.importer.read.folder import TABLES, File, FileNaming, classify

_TABLE_FOLDERS = (".", "common", "../common")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", metavar="FILE|FOLDER", help="YAML or JSON; - for stdin")
    parser.add_argument("--platform", help="where the jobs run; in a folder, if a path names none")
    parser.add_argument("--level", help="when the jobs run; in a folder, if a path names none")
    parser.add_argument(
        "--as",
        dest="given",
        metavar="FILE=PLATFORM/LEVEL",
        action="append",
        default=[],
        help="say what one file of a folder is; also PLATFORM/bootstrap, or none to leave it out",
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
    group = parser.add_argument_group("vLLM-Omni's files, if not beside FILE or in common/")
    group.add_argument("--presets", metavar="FILE", help=f"as {PRESETS_FILE}")
    group.add_argument("--path-sets", metavar="FILE", help=f"as {PATH_SETS_FILE}")


def run(args: Namespace) -> int:
    if args.example:
        raise UsageError("the bundled example cannot be changed; leave out --example")
    root = Path(os.path.relpath(find_root(Path.cwd()) or "."))
    is_folder = args.path != "-" and Path(args.path).is_dir()
    if not is_folder and (args.given or args.cut_over):
        raise UsageError("--as and --cut-over need a folder")
    found = list(_files_in(Path(args.path), root)) if is_folder else [_file(args.path)]
    with writing_to(root):
        before = ProjectFiles.read(root)
        naming = _naming(before, args)
        given = dict(_given(text, found, args.path) for text in args.given)
        files = classify(
            found, naming, given if is_folder else {found[0]: _target(found[0], naming)}
        )
        files += _tables(files, Path(args.path) if is_folder else Path(args.path).parent, args)
        for file in files if is_folder else ():
            note(f"{file.source.name}: {file}")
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


def _files_in(folder: Path, root: Path) -> Iterator[File]:
    """Without the project's own files, and without JSON that has no steps."""
    catalogue = {(root / name).resolve() for name in FOLDERS} if find_root(root) else set()

    def fail(error: OSError) -> None:
        raise refusal("unreadable-file", f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=fail):
        visible = (name for name in folders if not name.startswith(".") or name == ".buildkite")
        folders[:] = sorted(n for n in visible if Path(parent, n).resolve() not in catalogue)
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            is_yaml = path.suffix.lower() in YAML_SUFFIXES
            if is_yaml or (path.suffix == ".json" and b'"steps"' in read_argument(str(path))):
                inner = PurePosixPath(folder.resolve().name, path.relative_to(folder).as_posix())
                yield File(read_input(str(path)), inner)


def _file(name: str) -> File:
    return File(read_input(name), PurePosixPath(*Path(name).parts[-2:]))


def _naming(files: ProjectFiles, args: Namespace) -> FileNaming:
    default = ImportTarget((args.platform or "").lower(), (args.level or "").lower())
    if not files.has_settings:
        return FileNaming((), (), default)
    catalog = load_catalog(files, [])
    return FileNaming(catalog.platforms, catalog.levels, default)


def _target(file: File, naming: FileNaming) -> ImportTarget:
    """For a single file, the options outrank the path."""
    named, given = naming.named_by(file.path), naming.default
    target = ImportTarget(given.platform or named.platform, given.level or named.level)
    if missing := " and ".join(f"--{what}" for what, name in target._asdict().items() if not name):
        raise UsageError(f"the path does not tell what the file is; pass {missing}")
    return target


def _tables(files: Sequence[File], near: Path, args: Namespace) -> Iterator[File]:
    """The presets and path sets that the options name, or that lie nearby."""
    for (usual_name, role), name in zip(
        TABLES.items(), (args.presets, args.path_sets), strict=True
    ):
        nearby = (near / folder / usual_name for folder in _TABLE_FOLDERS)
        if not name and not any(file.role == role for file in files):
            name = next((str(path) for path in nearby if path.is_file()), None)
        if name:
            yield replace(_file(name), role=role)


def _given(text: str, files: Sequence[File], folder: str) -> tuple[File, ImportTarget | None]:
    name, _, what = text.rpartition("=")
    platform, _, level = what.lower().partition("/")
    if not name or not (what == "none" or (platform and level)):
        raise UsageError(f'--as takes FILE=PLATFORM/LEVEL or FILE=none, not "{text}"')
    places = {Path(name).resolve(), Path(folder, name).resolve()}
    fitting = [file for file in files if Path(file.source.name).resolve() in places]
    fitting = fitting or [file for file in files if file.path.name == name]
    if len(fitting) != 1:
        hint = "; give its path" if fitting else suggest(name, (file.path.name for file in files))
        count = counted(len(fitting), "file")
        raise UsageError(f'--as: {folder} has {count} called "{name}"{hint}')
    return fitting[0], ImportTarget(platform, level) if level else None
