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
    count = expect.tests or expect.min_tests or 1
    test, wanted = ("-eq", "exactly") if expect.tests else ("-ge", "at least")

    def require(found: str, number: object, said: object) -> str:
        message = f"tests: expected {wanted} {said} executed, found {found}"
        return f'[ "{found}" {test} {number} ] || pipegen_fail "{message}"'

    if not request.is_split:
        yield require("$pipegen_tests", count, count)
        return
    yield 'if pipegen_add_up tests "$pipegen_tests"; then'
    yield '  [ -z "$pipegen_total" ] ||'
    yield "    " + require("$pipegen_total", count, f"the job's {count}")
    yield "else"
    yield f"  pipegen_part_of {count}"
    yield "  " + require("$pipegen_tests", '"$pipegen_part"', f"$pipegen_part of the job's {count}")
    yield "fi"


def _artifact_checks(request: HarnessRequest) -> Iterator[str]:
    for index, glob in enumerate(request.expect.artifacts or ()):
        yield "pipegen_found=0"
        yield from for_each("pipegen_check_file", [glob])
        if request.job.spec.working_dir:
            in_checkout = "; ".join(for_each("pipegen_check_file", [glob], _CHECKOUT))
            yield f'[ "$pipegen_found" = 1 ] || {{ {in_checkout}; }}'
        if request.is_split:
            # Any shard may write the file. Without the agent, each one that executed tests must.
            yield f'if pipegen_add_up artifacts-{index} "$pipegen_found"; then'
            yield '  [ "$pipegen_total" = 0 ] || pipegen_found=1'
            yield 'elif [ "$pipegen_is_idle" = 1 ]; then pipegen_found=1; fi'
        yield _require_match(glob)


def _require_match(glob: str) -> str:
    return f'[ "$pipegen_found" = 1 ] || pipegen_fail {shell_word(f"no artifact matches {glob}")}'
