"""What the terminal allows. Output to a pipe or a file has no colour and is never wrapped."""

from __future__ import annotations

import os
import shutil
import sys
from typing import TextIO


def has_colour(stream: TextIO | None) -> bool:
    is_wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return is_wanted and stream is not None and stream.isatty()


def terminal_width(file: str | None = None) -> int | None:
    """The room for a result, or None if there is no limit. `file` is where `-o` sends it."""
    is_terminal = file in (None, "-") and sys.stdout is not None and sys.stdout.isatty()
    return shutil.get_terminal_size().columns if is_terminal else None
