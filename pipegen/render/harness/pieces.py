"""Building blocks of a job's script: the files in `shell/`, here-documents and loops over globs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from pipegen.render.harness.paths import shell_globs, shell_word

_UNRENDERED_COMMENTS = ("##", "# shellcheck")


@cache
def piece(name: str) -> str:
    lines = (Path(__file__).parent / "shell" / f"{name}.sh").read_text("utf-8").splitlines()
    return "\n".join(line for line in lines if not line.lstrip().startswith(_UNRENDERED_COMMENTS))


def here_document(command: str, lines: Sequence[str]) -> list[str]:
    end = "__PIPEGEN__"
    while any(end in line for line in lines):
        end += "_"
    return [f"{command} <<'{end}'", *lines, end]


def for_each(function: str, globs: Iterable[str], folder: str = "''") -> Iterator[str]:
    """Lines that call a shell function with each file that matches."""
    for glob in globs:
        for pattern in shell_globs(glob):
            yield f"pipegen_each {function} {folder} {shell_word(pattern)}"
