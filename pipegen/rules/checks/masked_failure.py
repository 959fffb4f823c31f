"""A test whose failure cannot fail the job."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pipegen.data import KeyPath
from pipegen.rules.model import Report, Rule, Subject, Upload
from pipegen.shell.failures import Test, lost_failures
from pipegen.shell.parser import parse
from pipegen.shell.programs import Shell, test_run


def check(upload: Upload, report: Report) -> None:
    for job in upload.jobs:
        for test, reason in lost_failures(_shell(job)):
            message = f'"{job.name}" passes even if `{_short(test)}` fails: {reason}'
            if job.planned and (path := _line_of(test, job)):
                # A catalogue's job may have its commands from another file.
                report(job.at(*path), message, job, containing=test[0])
            else:
                report(job.at(), message, job)


def _line_of(test: Test, job: Subject) -> KeyPath | None:
    for path, line in job.lines.items():
        if test in map(test_run, Shell(parse(line), job.options).commands()):
            return path
    return None


def _shell(job: Subject) -> Shell:
    if job.planned and job.planned.spec.keep_going:
        return replace(job, commands=list(_kept_going(job.commands))).shell
    return job.shell


def _kept_going(commands: Iterable[str]) -> Iterator[str]:
    """The harness looks at the status of each item, or of those that only parse together."""
    pending = ""
    for command in commands:
        yield command
        pending += f"{command}\n"
        if parse(f"{{ :\n{pending}}}"):
            yield "record $?"
            pending = ""


def _short(test: Test) -> str:
    """The runner and its first target. Options are left out, since they may hold a secret."""
    runner, *arguments = test
    plain = (
        word
        for before, word in zip(test, arguments, strict=False)
        if not word.startswith("-") and not before.startswith("--") and not set(word) & set("= ")
    )
    return f"{runner} {next(plain, '')}".strip()


RULE = Rule("masked-failure", "error", "A test whose failure cannot fail the job", check)
