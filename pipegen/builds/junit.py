"""The tests in a JUnit report, with their results and times."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from xml.parsers import expat

from pipegen import limits
from pipegen.findings import Finding, PipegenError, refusal

Result = Literal["passed", "failed", "skipped"]

_LONGEST_TEST = 10**6  # seconds
_LONGEST_TEXT = 1000
# A comma may separate thousands only in front of a decimal point, since "1,500" has two meanings.
_SECONDS = re.compile(
    r"(?:(?:\d{1,3}(?:,\d{3})+(?=\.)|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII
)
_NOT_RUN = ("notrun", "disabled", "skipped")
_SKIP_LINE = re.compile(r":(\d{1,9}): ")
_MODULE_SKIP = re.compile(r"""['"]Skipped: (.*)['"]\)\Z""", re.DOTALL)


@dataclass(slots=True)
class ReportedTest:
    """One set of parameters of a test. If it was rerun, the time is that of all its tries."""

    address: str
    """`classname`: the file and the test's classes, joined by dots."""
    name: str
    """With its parameters. Empty if the entry is about a whole file that was not collected."""
    seconds: float
    result: Result = "passed"
    file: str = ""
    """Some formats give it. For an inherited test it is the file of the base class."""
    skip_reason: str = ""
    failed_as_expected: bool = False
    """pytest reports such a test as skipped, although it executed."""
    skip_line: int = 0
    """Where pytest says that the test or one of its subtests skipped."""


class _LimitError(Exception):
    pass


class JunitReport:
    """Takes a file chunk by chunk, so that a report with long logs is never in memory."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.root: str | None = None
        self.fault: Finding | None = None
        """Why the rest of the file cannot be read."""
        self.bad_time: Finding | None = None
        self._tests: dict[object, ReportedTest] = {}
        self._test = ReportedTest("", "", 0)
        self._open: list[str] = []
        self._skip_text = ""
        self._suite_seconds = 0.0
        self._suites = self._passes = self._elements = self._bytes = 0
        self._has_failed = False
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.StartDoctypeDeclHandler = _refuse_definitions

    def update(self, chunk: bytes) -> None:
        if self.fault:
            return
        self._bytes += len(chunk)
        try:
            self._parser.Parse(chunk)
            if self._bytes - self._parser.CurrentByteIndex > limits.JUNIT_TAG_BYTES:
                raise _LimitError(f"a tag is larger than {limits.JUNIT_TAG_BYTES >> 20} MiB")
        except expat.ExpatError as error:
            self.fault = self._finding(f"not well-formed XML: {expat.ErrorString(error.code)}")
        except (ValueError, LookupError) as error:
            self.fault = self._finding(f"its encoding cannot be read ({error}); save it as UTF-8")
        except _LimitError as error:
            self.fault = replace(self._finding(str(error)), rule="input-limit")

    @property
    def is_junit(self) -> bool:
        return self.root in ("testsuite", "testsuites")

    @property
    def why_not_junit(self) -> Finding | None:
        if self.is_junit:
            return None
        if self.fault and not self.root:
            return replace(self.fault, message=f"not a JUnit report: {self.fault.message}")
        cause = f"it starts with <{self.root}>, not <testsuites> or <testsuite>"
        message = f"not a JUnit report: {cause if self.root else 'it is empty or cut off'}"
        return Finding(self.name, 1, 1, "error", "bad-report", message)

    @property
    def passed(self) -> bool:
        """Whether the run came to its end without a failure."""
        return not (self.fault or self._open or self._has_failed)

    @property
    def trouble(self) -> str:
        """What is wrong with a report that has not `passed`."""
        if self.fault:
            return f"can be read only up to line {self.fault.line} ({self.fault.message})"
        return "is of a run that failed or was stopped"

    @property
    def has_subtests(self) -> bool:
        """pytest counts each subtest that passed, but gives it no entry."""
        return self._passes > sum(test.result == "passed" for test in self._tests.values())

    def tests(self) -> list[ReportedTest]:
        """Tests that ran side by side, as with `pytest -n`, share the time on the clock."""
        tests = list(self._tests.values())
        times = [test.seconds for test in tests]
        if not 0 < max(times, default=0) <= self._suite_seconds < sum(times):
            return tests
        scale = self._suite_seconds / sum(times)
        return [replace(test, seconds=test.seconds * scale) for test in tests]

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self.root = self.root or tag
        self._elements += 1
        if self._elements > limits.JUNIT_ELEMENTS or len(self._open) >= limits.NESTING:
            raise _LimitError("it has too many elements, or nests them too deeply")
        if tag == "testsuite" and tag not in self._open:
            self._start_suite(attributes)
        elif tag == "testcase":
            self._start_test(attributes)
        elif tag in ("failure", "error", "skipped") and self._open[-1:] == ["testcase"]:
            self._start_result(tag, attributes)
        self._has_failed |= tag in ("failure", "error")
        self._open.append(tag)

    def _start_suite(self, attributes: dict[str, str]) -> None:
        self._suites += 1
        self._suite_seconds += self._seconds(attributes)
        counts = (attributes.get(name, "") for name in ("tests", "skipped", "failures", "errors"))
        total, *others = (int(text) if re.fullmatch("[0-9]{1,9}", text) else 0 for text in counts)
        self._passes += total - sum(others)

    def _start_test(self, attributes: dict[str, str]) -> None:
        if len(self._tests) >= limits.JUNIT_TESTS:
            raise _LimitError(f"it has more than {limits.JUNIT_TESTS:,} tests")
        address, name = attributes.get("classname", ""), attributes.get("name")
        self._test = ReportedTest(
            address[:_LONGEST_TEXT],
            (name or "")[:_LONGEST_TEXT],
            self._seconds(attributes),
            file=dotted_name(attributes.get("file", "")[:_LONGEST_TEXT]),
        )
        if name is None:  # pytest writes such an entry if it is interrupted in a test
            self._has_failed = True
            return
        if attributes.get("status") in _NOT_RUN or attributes.get("result") in _NOT_RUN:
            self._test.result = "skipped"
        # A test that was rerun has an entry for each try, and only the last shows the result.
        key = (self._suites, hash(address), hash(name))
        if earlier := self._tests.get(key):
            self._test.seconds += earlier.seconds
        self._tests[key] = self._test if not earlier or earlier.result != "failed" else earlier

    def _start_result(self, tag: str, attributes: dict[str, str]) -> None:
        test, message = self._test, attributes.get("message", "")[:_LONGEST_TEXT]
        if message in ("collection skipped", "collection failure") and test.name:
            test.address, test.name = ".".join(filter(None, (test.address, test.name))), ""
        if tag != "skipped":
            test.result = "failed"
        elif attributes.get("type") == "pytest.xfail":
            test.result, test.skip_reason = "skipped", f"expected to fail: {message}".rstrip(": ")
            test.failed_as_expected = not message.startswith("[NOTRUN]")
        elif test.result != "failed":
            test.result, test.skip_reason, self._skip_text = "skipped", message, ""
            self._parser.CharacterDataHandler = self._add_skip_text

    def _add_skip_text(self, text: str) -> None:
        self._skip_text = (self._skip_text + text)[: 2 * _LONGEST_TEXT]

    def _end(self, tag: str) -> None:
        self._open.pop()
        if tag == "skipped" and self._parser.CharacterDataHandler:
            self._parser.CharacterDataHandler = None
            if not self._test.name and (reason := _MODULE_SKIP.search(self._skip_text)):
                self._test.skip_reason = reason[1]
            elif line := _SKIP_LINE.search(self._skip_text):
                self._test.skip_line = int(line[1])

    def _seconds(self, attributes: dict[str, str]) -> float:
        text = attributes.get("time", "0").strip()
        if len(text) < 40 and _SECONDS.fullmatch(text):
            if (seconds := float(text.replace(",", ""))) < _LONGEST_TEST:
                return seconds
            cause = "is more than 11 days, so the clock was wrong"
        else:
            cause = "is not a number of seconds, such as 1.5"
        self.bad_time = self.bad_time or self._finding(f'time="{text[:40]}" {cause}')
        return 0

    def _finding(self, message: str) -> Finding:
        line, column = self._parser.CurrentLineNumber, self._parser.CurrentColumnNumber + 1
        return Finding(self.name, line, column, "error", "bad-report", message)


def _refuse_definitions(_name: str, _system: object, _public: object, has_own: object) -> None:
    if has_own:
        raise _LimitError("its DOCTYPE has definitions, which can expand without limit")


def read_report(path: Path) -> JunitReport:
    report = JunitReport(str(path))
    try:
        with path.open("rb") as file:
            while not report.fault and (chunk := file.read(1 << 20)):
                report.update(chunk)
    except OSError as error:
        raise refusal("unreadable-file", f"cannot read {path}: {error.strerror}") from None
    if finding := report.why_not_junit:
        raise PipegenError([finding])
    if report.fault and report.fault.rule == "input-limit":
        raise PipegenError([report.fault])
    return report


def dotted_name(path: str) -> str:
    """`tests/lora/test_a.py` as pytest's reports and the timings name it."""
    return path.removesuffix(".py").replace("/", ".")
