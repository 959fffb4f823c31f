"""Results go to stdout or a file, whole or not at all. Everything else goes to stderr."""

from __future__ import annotations

import json
import os
import select
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pipegen.catalog.files import LOCK_FILE, TIMINGS_FILE
from pipegen.cli.terminal import has_colour
from pipegen.findings import Finding, in_order, printable, refusal
from pipegen.repository import transaction
from pipegen.text.colour import painted_finding
from pipegen.text.secrets import redacted

_MOST_LINKS = 40


class UsageError(Exception):
    """Arguments that do not go together."""


def write_result(text: str, file: str | None = None) -> None:
    if file not in (None, "-"):
        write_file(Path(str(file)), text)
        return
    if sys.stdout is None:
        raise refusal("unwritable-file", "cannot write the result: stdout is closed")
    # Write bytes, so that the locale and the platform's line endings change nothing.
    _write_whole(sys.stdout.buffer, _encoded(text), "the result")


def write_file(path: Path, text: str) -> None:
    """Replace `path` in one step, so that a failure leaves the old file whole."""
    try:
        if (descriptor := _descriptor(path)) is not None:
            stream = open(descriptor, "wb", buffering=0, closefd=False)  # noqa: SIM115
        elif path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            stream = path.open("wb", buffering=0)
        else:
            transaction.replace_file(path, _encoded(text))
            return
        with stream:
            _write_whole(stream, _encoded(text), path)
    except (OSError, RuntimeError) as error:
        reason = error if isinstance(error, OSError) else OSError(0, "a loop of links")
        raise transaction.unwritable(path, reason) from None


@contextmanager
def writing_to(root: Path) -> Iterator[None]:
    """Hold this from reading a project to writing it, so that two runs cannot lose an edit."""
    missing = [folder for folder in (root, *root.parents) if not folder.exists()]
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise transaction.unwritable(root, error) from None
    try:
        with transaction.locked(root):
            undo_interrupted_write(root)
            yield
    except BaseException:
        for folder in missing:
            with suppress(OSError):
                folder.rmdir()
        raise


def write_files(root: Path, texts: Mapping[str, str]) -> None:
    """Write files by their paths below `root`: all of them, or none."""
    # Write the settings last, since they are what makes a folder a project.
    names = sorted(texts, key=lambda name: Path(name).name in ("pipegen.yml", "pipegen.yaml"))
    with writing_to(root):
        transaction.write_all(root, {name: _encoded(texts[name]) for name in names})


def undo_interrupted_write(root: Path) -> None:
    for name in (LOCK_FILE, TIMINGS_FILE, transaction.JOURNAL):
        transaction.remove_litter(root / name)
    if not transaction.is_interrupted(root):
        return
    with transaction.locked(root):
        if transaction.is_interrupted(root):  # if not, that write was still running and is done
            edited = transaction.undo(root)
            note(f"undid a write to {root} that was interrupted")
            for name in edited:
                note(f"kept {root / name}, which was edited after that; please check it")


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _write_whole(stream: BinaryIO, content: bytes, name: object) -> None:
    """An unbuffered stream may take only a part, and a non-blocking one nothing for a while."""
    rest = memoryview(content)
    try:
        while rest:
            try:
                written = stream.write(rest) or 0
            except BlockingIOError as full:
                written = full.characters_written
            if rest := rest[written:]:
                select.select([], [stream], [])
        while True:
            with suppress(BlockingIOError):
                return stream.flush()
            select.select([], [stream], [])
    except BrokenPipeError:
        raise
    except OSError as error:
        raise transaction.unwritable(name, error) from None


def _descriptor(path: Path) -> int | None:
    """The open file that a path such as /dev/stdout names. Replacing it would destroy a log."""
    own = (Path("/dev/fd"), Path("/proc/self/fd").resolve())
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() in own and os.path.lexists(path):
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def say(text: str) -> None:
    """A closed or full stderr loses the message, but does not change the result."""
    if sys.stderr is not None:
        with suppress(OSError):
            sys.stderr.write(text)


def report(findings: Iterable[Finding]) -> None:
    is_coloured = has_colour(sys.stderr)
    for finding in redacted(in_order(findings)):
        say(f"{painted_finding(finding) if is_coloured else finding}\n")


def note(message: str) -> None:
    say(f"pipegen: {printable(message)}\n")


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
