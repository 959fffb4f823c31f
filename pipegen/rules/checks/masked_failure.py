"""A test, or a generator of steps, whose failure cannot fail the job.

It is an error where a line of the job's own commands names a well-known test runner and plainly
loses its status. Anything else is a warning.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable

from pipegen.buildkite.steps import always_fails_softly
from pipegen.data import grouped
from pipegen.findings import Severity
from pipegen.repository.text_files import read_source
from pipegen.rules.facts.scripts import is_own, position, summary, traced, traced_after
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import Call, commands_in
from pipegen.shell.failures import AFTER_OR, IN_BACKGROUND, Loss, follow_failures, is_test
from pipegen.shell.programs import Options, is_test_file, is_test_run
from pipegen.shell.syntax import alone, leaves

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_HAS_TESTS = re.compile(r"\b(?:def test|assert|unittest|pytest)")
_UNITTEST_WITHOUT_EXIT = re.compile(r"(?m)^\s*unittest\.main\(.*\bexit ?= ?False")


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        must_pass = not always_fails_softly(job.step) and not job.is_skipped
        _report_losses(job, upload, report, must_pass)
        if must_pass:
            _report_tests_in_after(job, upload, report)
            _report_files_that_run_no_test(job, upload, report)


def _report_losses(job: StepContext, upload: Upload, report: Reporter, must_pass: bool) -> None:
    lost = [
        loss for loss in upload.scripts.failures(job.script).lost if not _is_server(loss, upload)
    ]
    for losses in grouped(lost, lambda loss: loss.carrier.place).values():
        plain = next((loss for loss in losses if _is_error(loss, job)), None)
        test, carrier, reason, _ = loss = plain or losses[0]
        if plain:
            place, containing = position(carrier, job, upload) if job.planned else (job.at(), "")
            severity: Severity | None = None if must_pass else "warning"
            report(place, _message(loss, job), job, containing=containing, severity=severity)
        elif must_pass:
            # Many jobs may call one script, and they share one finding.
            shared = f"the job passes even if `{test.name}` fails: {reason}"
            _warn(
                carrier, shared if carrier.place.file else _message(loss, job), job, upload, report
            )


def _is_server(loss: Loss, upload: Upload) -> bool:
    """A Python file that is left in the background, and has nothing of a test but its name."""
    if loss.reason != IN_BACKGROUND or not loss.test.name.endswith(".py"):
        return False
    path = loss.test.path(loss.test.words[0])
    source = read_source(upload.tree, path) if path and upload.tree else None
    return not _HAS_TESTS.search(source.text) if source else not is_test_file(loss.test)


def _is_error(loss: Loss, job: StepContext) -> bool:
    test, carrier = loss.test, loss.carrier
    names_test = any(is_test_run(c.texts) and c.name in carrier.text for c in (test, carrier))
    return loss.is_plain and is_own(carrier, job) and names_test


def _report_tests_in_after(job: StepContext, upload: Upload, report: Reporter) -> None:
    after = traced_after(job, upload)
    meant = {
        loss.test for loss in follow_failures(after, Options()).lost if loss.reason == AFTER_OR
    }
    for call in leaves(after.script):
        tests = (test for test in commands_in(alone(call)) if is_test(test) and test not in meant)
        if test := next(tests, None):
            reason = "`after` never changes the job's status; move it to `commands`"
            place, containing = position(call, job, upload, "after")
            message = _message(Loss(test, call, reason), job)
            report(place, message, job, containing=containing, severity="warning")


def _report_files_that_run_no_test(job: StepContext, upload: Upload, report: Reporter) -> None:
    for call in filter(is_test_file, traced(job, upload).calls) if upload.tree else ():
        path = call.path(call.words[0])
        source = read_source(upload.tree, path) if path and upload.tree else None
        if source and (reason := _why_it_cannot_fail(source.text)):
            _warn(call, f"running {path} as a script {reason}", job, upload, report)


def _why_it_cannot_fail(text: str) -> str | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if "pytest.main" in _ignored_calls(ast.walk(module)):
        return "ignores what `pytest.main()` returns; pass that to `sys.exit`"
    if _UNITTEST_WITHOUT_EXIT.search(text) and "wasSuccessful" not in text:
        return "ignores the result of `unittest.main(exit=False)`; remove `exit=False`"
    defined = {node.name for node in module.body if isinstance(node, _DEFINITIONS)}
    statements = (node for node in module.body if not isinstance(node, _DEFINITIONS))
    at_import = [node for statement in statements for node in ast.walk(statement)]
    may_run_tests = (
        any(isinstance(n, ast.Name) and (n.id in defined or n.id == "__name__") for n in at_import)
        or any(isinstance(node, ast.Assert) for node in at_import)
        or any("main" in name or "exit" in name for name in _ignored_calls(at_import))
    )
    names = (node.name for node in ast.walk(module) if isinstance(node, _DEFINITIONS))
    if any(name.startswith("test") for name in names) and not may_run_tests:
        return "defines its tests but runs none of them; run it with pytest"
    return None


def _ignored_calls(nodes: Iterable[ast.AST]) -> set[str]:
    """The functions that are called as a statement, such as `main` or `pytest.main`."""
    values = (node.value for node in nodes if isinstance(node, ast.Expr))
    functions = (value.func for value in values if isinstance(value, ast.Call))
    return {
        f"{getattr(f.value, 'id', '')}.{f.attr}"
        if isinstance(f, ast.Attribute)
        else getattr(f, "id", "")
        for f in functions
    }


def _warn(call: Call, message: str, job: StepContext, upload: Upload, report: Reporter) -> None:
    place, containing = position(call, job, upload)
    report(place, message, job, containing=containing, severity="warning")


def _message(loss: Loss, job: StepContext) -> str:
    return f'"{job.name}" passes even if `{summary(loss.test)}` fails: {loss.reason}'


RULE = Rule("masked-failure", "error", "A test whose failure cannot fail the job", check)
