"""Tests that no job need run: `tests.unrun` in the settings, and the baseline file."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from pipegen.inventory.model import TestFunction
from pipegen.inventory.names import names_for, normalized
from pipegen.project import LoadedProject
from pipegen.text.source import Source, decode, read_bytes
from pipegen.yaml.location import Location

BASELINE_FILE = "platforms/unrun-tests.txt"
_BASELINE_NOTE = """\
# Tests that no job ran when `pipegen tests --write-baseline` wrote this file.
# `pipegen check` fails on any other test that no job runs.
"""


class Excuse(NamedTuple):
    written: str
    reason: str
    place: Location | tuple[Source, int]
    """A key of the settings, or a line of the baseline."""


class Excuses:
    def __init__(self, project: LoadedProject, with_baseline: bool = True) -> None:
        settings = project.catalog.settings
        unrun = settings.model.tests.unrun if settings.model.tests else {}
        self.all = [
            Excuse(name, reason.strip(), settings.location.at("tests", "unrun", name))
            for name, reason in unrun.items()
        ]
        path = project.files.root / BASELINE_FILE
        if with_baseline and path.exists():
            source = decode(path.as_posix(), read_bytes(path))
            lines = enumerate(map(str.strip, source.lines), start=1)
            self.all += (
                Excuse(_read_line(line), "in the baseline", (source, number))
                for number, line in lines
                if line and not line.startswith("#")
            )
        self._by_name = {normalized(excuse.written): excuse for excuse in reversed(self.all)}

    def of(self, test: TestFunction) -> Excuse | None:
        return (
            next(filter(None, map(self._by_name.get, names_for(test))), None) if self.all else None
        )


def baseline_text(tests: Iterable[TestFunction]) -> str:
    """Each test is named, since a whole file would also excuse the tests added to it later."""
    return _BASELINE_NOTE + "".join(sorted(f"{_line(test.id)}\n" for test in tests))


def _line(test_id: str) -> str:
    """An id that would not be read back as it is becomes a JSON string."""
    is_plain = test_id.isprintable() and not test_id.startswith(("#", " ", '"', "<", ">"))
    return test_id if is_plain else json.dumps(test_id)


def _read_line(line: str) -> str:
    with suppress(ValueError):
        return str(json.loads(line)) if line.startswith('"') else line
    return line
