"""Write several files of a project, all or none, while no other pipegen reads or writes them.

A journal with the old contents is written first and removed last. If pipegen is killed in
between, the next run finds the journal and puts the old contents back.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pipegen.findings import PipegenError, refusal

JOURNAL = ".pipegen-journal.json"

_held: set[Path] = set()


@contextmanager
def locked(root: Path, *, shared: bool = False) -> Iterator[None]:
    """Wait for other runs of pipegen. The system frees the lock when a process dies."""
    folder = root.resolve()
    if folder in _held:
        yield
        return
    handle = None
    with suppress(ImportError, OSError):  # the folder is missing, or the system has no such locks
        import fcntl

        handle = os.open(folder, os.O_RDONLY)
        fcntl.flock(handle, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
    _held.add(folder)
    try:
        yield
    finally:
        _held.discard(folder)
        if handle is not None:
            os.close(handle)


def is_interrupted(root: Path) -> bool:
    return os.path.lexists(root / JOURNAL)


def write_all(root: Path, contents: Mapping[str, bytes]) -> None:
    """Write files by their paths below `root`, in this order. Call it with the lock held."""
    current = root / JOURNAL
    try:
        folders = {folder for name in contents for folder in Path(name).parents}
        journal = {
            "folders": sorted(str(folder) for folder in folders if not (root / folder).exists()),
            "files": [
                [name, _old_text(root / name), _digest(new)] for name, new in contents.items()
            ],
        }
        replace_file(root / JOURNAL, json.dumps(journal).encode())
        # All the data is on disk before a file is replaced, so a full disk replaces none.
        for name, content in contents.items():
            (current := root / name).parent.mkdir(parents=True, exist_ok=True)
            _write_new(_staged(current), content, like=current).close()
        for name in contents:
            _staged(current := root / name).replace(current.resolve())
        (root / JOURNAL).unlink()
    except BaseException as error:
        if is_interrupted(root):
            undo(root)
        if isinstance(error, OSError):
            raise unwritable(current, error, "; nothing was written") from None
        raise


def undo(root: Path) -> list[str]:
    """Take back the write in the journal. Returns the files that stay, since they were edited."""
    edited = []
    try:
        journal = json.loads((root / JOURNAL).read_bytes())
        for name, old, digest in reversed(journal["files"]):
            path = _inside(root, name)
            with suppress(FileNotFoundError, NotADirectoryError):
                _staged(path).unlink()
            if (now := _old_text(path)) is None or now == old:
                continue
            if _digest(now.encode("latin-1")) != digest:
                edited.append(name)
            elif old is None:
                path.resolve().unlink()
            else:
                replace_file(path, old.encode("latin-1"))
        for name in reversed(journal["folders"]):
            with suppress(OSError):  # somebody has put other files in it
                _inside(root, name).rmdir()
        (root / JOURNAL).unlink()
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        message = f"cannot undo an interrupted write ({error}); restore the files with git"
        raise refusal("interrupted-write", f"{message}, and delete {root / JOURNAL}") from None
    return edited


def replace_file(path: Path, content: bytes) -> None:
    """Replace one file in one step. A link stays a link, and the file keeps its mode."""
    target = path.resolve()
    remove_litter(target)
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with _write_new(temporary, content, like=target):
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def remove_litter(path: Path) -> None:
    """Remove the temporary files that killed runs left while they replaced `path`."""
    with suppress(OSError, RuntimeError):
        target = path.resolve()
        pattern = re.compile(rf"\.{re.escape(target.name)}\.[0-9]+\.tmp")
        for litter in (each for each in target.parent.iterdir() if pattern.fullmatch(each.name)):
            # A writer holds the lock of its file for as long as it lives.
            with suppress(OSError), litter.open("r+b") as file:
                if _lock(file, wait=False):
                    litter.unlink()


def unwritable(path: object, error: OSError, outcome: str = "") -> PipegenError:
    return refusal("unwritable-file", f"cannot write {path}: {error.strerror}{outcome}")


def _write_new(path: Path, content: bytes, *, like: Path) -> BinaryIO:
    """The file gets the mode of `like`, and stays locked until the caller closes it."""
    path.unlink(missing_ok=True)
    with ExitStack() as opened:
        while True:
            file = opened.enter_context(path.open("xb"))
            _lock(file, wait=True)
            if path.exists():  # or another run took it for litter before it was locked
                break
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        if like.exists():
            path.chmod(like.stat().st_mode)
        elif content.startswith(b"#!"):  # whoever may read a new script may run it
            mode = path.stat().st_mode
            path.chmod(mode | (mode & 0o444) >> 2)
        opened.pop_all()
    return file


def _lock(file: BinaryIO, *, wait: bool) -> bool:
    with suppress(ImportError, OSError):
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        return True
    return False


def _staged(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f".{target.name}.new")


def _old_text(path: Path) -> str | None:
    """Latin-1 lets JSON hold any bytes."""
    return path.read_bytes().decode("latin-1") if path.exists() else None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _inside(root: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise ValueError(f"{name} is outside the project")
    return root / name
