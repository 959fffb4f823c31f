"""A test, or a generator of steps, whose failure cannot fail the job.

It is an error where the job's own commands plainly show it. Anything else is a warning.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Collection, Iterable

from pipegen.buildkite.steps import always_fails_softly
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.rules.scripts import (
    as_run,
    failures_of,
    position,
    severity_of,
    summary,
    traced,
    traced_after,
)
from pipegen.rules.tracked import read_source
from pipegen.shell.calls import Call, commands_in
from pipegen.shell.failures import AFTER_OR, Loss, follow_failures, is_test
from pipegen.shell.programs import Options, is_test_file
from pipegen.shell.syntax import alone, leaves

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_UNITTEST_WITHOUT_EXIT = re.compile(r"(?m)^\s*unittest\.main\(.*\bexit ?= ?False")


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        plain = _report_plain_losses(job, upload, report)
        if not always_fails_softly(job.step) and not job.is_skipped:
            _report_other_losses(job, upload, report, plain)
            _report_tests_in_after(job, upload, report)
            _report_files_that_run_no_test(job, upload, report)


def _report_plain_losses(job: StepContext, upload: Upload, report: Reporter) -> set[int]:
    """Returns the offsets of the commands that were reported."""
    losses = follow_failures(as_run(job).shell, job.options, thorough=False).lost
    if losses:  # a function or a sourced file may show that the failure counts after all
        lost = {loss.test.place for loss in failures_of(job, upload).lost}
        safe = {call.place for call in traced(job, upload).calls if is_test(call)} - lost
        losses = [loss for loss in losses if loss.test.place not in safe]
    for loss in losses:
        # A catalogue's job may have its commands from another file.
        place, containing = position(loss.test, job, upload) if job.planned else (job.at(), "")
        report(place, _message(loss, job), job, containing=containing, severity=severity_of(job))
    return {offset for loss in losses for offset in (loss.test.origin, loss.test.place.offset)}


def _report_other_losses(
    job: StepContext, upload: Upload, report: Reporter, known: Collection[int]
) -> None:
    seen = set()
    for loss in failures_of(job, upload).lost:
        test, carrier, reason = loss
        offsets = {test.origin, *([] if test.place.file else [test.place.offset])}
        if offsets.isdisjoint(known) and carrier.place not in seen:
            seen.add(carrier.place)
            # Many jobs may call one script, and they share one finding.
            shared = f"the job passes even if `{test.name}` fails: {reason}"
            _warn(
                carrier, shared if carrier.place.file else _message(loss, job), job, upload, report
            )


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
