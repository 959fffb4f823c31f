"""The lines of a job's script that check `expect.junit` and `expect.artifacts`."""

from __future__ import annotations

from collections.abc import Iterator

from pipegen.render.harness.paths import shell_word
from pipegen.render.harness.pieces import for_each
from pipegen.render.harness.request import HarnessRequest

_CHECKOUT = '"$pipegen_checkout/"'


def note_old_files(request: HarnessRequest) -> Iterator[str]:
    """These lines run before the job, so that the checks can tell which files are new."""
    artifacts = request.expect.artifacts or ()
    yield from for_each("pipegen_note_old", [*(request.expect.junit or ()), *artifacts])
    if request.job.spec.working_dir:
        yield from for_each("pipegen_note_old", artifacts, _CHECKOUT)


def check_files(request: HarnessRequest) -> Iterator[str]:
    if checks := [*_test_checks(request), *_artifact_checks(request)]:
        yield 'if [ "$pipegen_status" = 0 ]; then'
        yield from (f"  {line}" for line in checks)
        yield "fi"


def _test_checks(request: HarnessRequest) -> Iterator[str]:
    expect = request.expect
    if not expect.junit:
        return
    check = "pipegen_check_share" if request.is_split else "pipegen_check_report"
    for glob in expect.junit:
        yield "pipegen_found=0"
        yield from for_each(check, [glob])
        yield _require_match(glob)
    yield 'echo "pipegen: executed tests: $pipegen_tests, new JUnit files: $pipegen_reports"'
    count = said = str(expect.tests or expect.min_tests or 1)
    if request.is_split:
        yield f"pipegen_part_of {count} {0 if expect.tests else 1}"
        count, said = '"$pipegen_part"', f"$pipegen_part of the job's {count}"
    test, wanted = ("-eq", "exactly") if expect.tests else ("-ge", "at least")
    message = f"expected {wanted} {said} executed, found $pipegen_tests"
    yield f'[ "$pipegen_tests" {test} {count} ] || pipegen_fail "tests: {message}"'


def _artifact_checks(request: HarnessRequest) -> Iterator[str]:
    # A shard that had no tests to run need not have written what the tests write.
    unless_idle = '[ "$pipegen_is_idle" = 1 ] || ' if request.is_split else ""
    for glob in request.expect.artifacts or ():
        yield "pipegen_found=0"
        yield from for_each("pipegen_check_file", [glob])
        if request.job.spec.working_dir:
            in_checkout = "; ".join(for_each("pipegen_check_file", [glob], _CHECKOUT))
            yield f'[ "$pipegen_found" = 1 ] || {{ {in_checkout}; }}'
        yield unless_idle + _require_match(glob)


def _require_match(glob: str) -> str:
    return f'[ "$pipegen_found" = 1 ] || pipegen_fail {shell_word(f"no artifact matches {glob}")}'
