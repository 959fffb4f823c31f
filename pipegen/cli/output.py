"""Results go to stdout or a file, whole or not at all. Everything else goes to stderr."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from pipegen.findings import Finding, in_order, printable, refusal
from pipegen.secrets import redacted


class UsageError(Exception):
    """Arguments that do not go together."""


def write_result(text: str, file: str | None = None) -> None:
    if file not in (None, "-"):
        write_file(Path(str(file)), text)
        return
    # Write bytes, so that the locale and the platform's line endings change nothing.
    try:
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise refusal("unwritable-file", f"cannot write the result: {error.strerror}") from None


def write_file(path: Path, text: str) -> None:
    """Replace `path` in one step, so that a failure leaves the old file whole."""
    content = text.encode(errors="backslashreplace")
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # a pipe or a device cannot be replaced
            return
        target = path.resolve()
        temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            temporary.write_bytes(content)
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise refusal("unwritable-file", f"cannot write {path}: {error.strerror}") from None


def write_files(root: Path, texts: Mapping[str, str]) -> None:
    """Write files by their paths below `root`, making folders as needed."""
    for name, text in texts.items():
        try:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise refusal(
                "unwritable-file", f"cannot write {root / name}: {error.strerror}"
            ) from None
        write_file(root / name, text)


def report(findings: Iterable[Finding]) -> None:
    for finding in redacted(in_order(findings)):
        print(finding, file=sys.stderr)


def note(message: str) -> None:
    print(f"pipegen: {printable(message)}", file=sys.stderr)


def json_text(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
