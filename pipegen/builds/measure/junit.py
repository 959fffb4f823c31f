"""The times of the tests in a JUnit report."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from pathlib import Path
from xml.parsers import expat

from pipegen.findings import Finding, PipegenError, refusal

_LONGEST_TEST = 10**6  # seconds; a longer time is a fault of the clock


@dataclass
class ReportedTest:
    file: str
    """Named as in the timings."""
    name: str
    seconds: float
    is_skipped: bool = False


class JunitReport:
    """Takes a file chunk by chunk, so that a report with long logs is never in memory."""

    def __init__(self) -> None:
        self.is_junit = False
        self._cases: list[ReportedTest] = []
        self._suite_seconds = 0.0
        self._open: list[str] = []
        self._is_broken = self._has_failed = False
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = lambda _: self._open.pop()
        self._parser.EntityDeclHandler = _refuse_entities

    def update(self, chunk: bytes) -> None:
        try:
            if not self._is_broken:
                self._parser.Parse(chunk)
        except (expat.ExpatError, ValueError, LookupError):  # or an unknown encoding
            self._is_broken = True

    @property
    def passed(self) -> bool:
        """Whether the run came to its end without a failure."""
        return not (self._is_broken or self._open or self._has_failed)

    def cases(self) -> list[ReportedTest]:
        """Tests that ran side by side, as with `pytest -n`, share the time on the clock."""
        times = [case.seconds for case in self._cases]
        if not 0 < max(times, default=0) <= self._suite_seconds < sum(times):
            return self._cases
        scale = self._suite_seconds / sum(times)
        return [ReportedTest(c.file, c.name, c.seconds * scale, c.is_skipped) for c in self._cases]

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._open:
            self.is_junit = tag in ("testsuite", "testsuites")
        if tag == "testsuite" and tag not in self._open:
            self._suite_seconds += _seconds(attributes)
        elif tag == "testcase":
            # pytest writes a test without a name if it is interrupted.
            self._has_failed |= "name" not in attributes
            name = f"{attributes.get('classname')}::{attributes.get('name')}"
            self._cases.append(ReportedTest(_file_of(attributes), name, _seconds(attributes)))
        elif tag == "skipped" and self._open[-1:] == ["testcase"]:
            self._cases[-1].is_skipped = True
        self._has_failed |= tag in ("failure", "error")
        self._open.append(tag)


def read_report(path: Path) -> JunitReport:
    report = JunitReport()
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                report.update(chunk)
    except OSError as error:
        raise refusal("unreadable-file", f"cannot read {path}: {error.strerror}") from None
    if not report.is_junit:
        message = "not a JUnit report: it does not start with <testsuites> or <testsuite>"
        raise PipegenError([Finding(str(path), 1, 1, "error", "bad-report", message)])
    return report


def dotted_name(path: str) -> str:
    """`tests/lora/test_a.py` as pytest's reports and the timings name it."""
    return path.removesuffix(".py").replace("/", ".")


def _file_of(attributes: dict[str, str]) -> str:
    """pytest's default format has no `file`, and puts the test's classes behind the file's name."""
    classname, file = attributes.get("classname", ""), dotted_name(attributes.get("file", ""))
    # For an inherited test, `file` is that of the base class.
    if file and (not classname or f"{classname}.".startswith(f"{file}.")):
        return file
    parts = classname.split(".")
    while len(parts) > 1 and re.match("_*[A-Z]", parts[-1]):
        parts.pop()
    return ".".join(parts)


def _seconds(attributes: dict[str, str]) -> float:
    try:
        seconds = float(attributes.get("time", "0").replace(",", ""))
    except ValueError:
        return 0
    return seconds if math.isfinite(seconds) and 0 < seconds < _LONGEST_TEST else 0


def _refuse_entities(*_: object) -> None:
    raise ValueError("an entity can expand without limit, and no report needs one")
