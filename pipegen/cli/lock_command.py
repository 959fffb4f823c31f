"""Accept every pipeline as it is now, by writing platforms/pipegen.lock.

The old lock is replaced whatever state it is in, so this also resolves a merge conflict.
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from pipegen.catalog.files import LOCK_FILE
from pipegen.cli.output import UsageError, note, report, write_file
from pipegen.cli.workspace import open_project
from pipegen.findings import PipegenError
from pipegen.lock.drift import drift
from pipegen.lock.model import keeps_totals, lock_of
from pipegen.lock.text import format_lock, read_lock, refuse_newer
from pipegen.project import LoadedProject
from pipegen.text.source import read_bytes

_ATTRIBUTES_NOTE = "# Keep both sides when two branches add jobs at the same place in the lock."


def add_arguments(parser: ArgumentParser) -> None:
    """This command has no options."""


def run(args: Namespace) -> int:
    if args.example:
        raise UsageError("the bundled example is read-only")
    write_lock(open_project(args))
    return 0


def write_lock(project: LoadedProject) -> None:
    path, totals = project.files.root / LOCK_FILE, keeps_totals(project)
    old = _content(path)
    refuse_newer(path.as_posix(), old)
    pipelines = project.pipelines()
    report(warning for pipeline in pipelines for warning in pipeline.warnings)
    text = format_lock(lock_of(project, pipelines))
    if text.encode() == old.replace(b"\r\n", b"\n"):
        note(f"{path} is up to date")
    else:
        write_file(path, text)
        with suppress(PipegenError):  # a missing or damaged lock has nothing to compare with
            for accepted in drift(
                project, read_lock(path.as_posix(), old), pipelines, totals=False
            ):
                note(str(accepted))
        note(f"wrote {path}")
    if not totals:
        _ask_for_union_merges(path)


def _ask_for_union_merges(lock: Path) -> None:
    """Git's usual merge reports a conflict when two branches add lines at the same place."""
    path = lock.with_name(".gitattributes")
    old = _content(path).decode(errors="replace")
    if not any(line.split()[:1] == [lock.name] and "merge" in line for line in old.splitlines()):
        gap = "\n" if old and not old.endswith("\n") else ""
        write_file(path, f"{old}{gap}{_ATTRIBUTES_NOTE}\n{lock.name} merge=union\n")
        note(f"wrote {path}; commit it with the lock")


def _content(path: Path) -> bytes:
    return read_bytes(path) if path.exists() else b""
