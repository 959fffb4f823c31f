"""A `$` that is expanded at the wrong time: by upload when it was meant for the job's shell."""

from __future__ import annotations

import re
from collections.abc import Collection

from pipegen.buildkite.interpolation import Variable, has_variables, variables
from pipegen.buildkite.interpolation import parse as parse_for_upload
from pipegen.data import strings_with
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import hide, reveal
from pipegen.shell.tracer import trace
from pipegen.yaml.scalars import as_text

_OF_THE_SHELL = frozenset({"RANDOM", "SECONDS", "LINENO", "PIPESTATUS", "BASH_SOURCE", "UID"})
_OF_THE_MACHINE = frozenset({"HOME", "PATH", "PWD", "OLDPWD", "HOSTNAME", "LD_LIBRARY_PATH"})
_OF_THE_JOB = re.compile(
    r"BUILDKITE_(?:PARALLEL_JOB(?:_COUNT)?|JOB_ID|STEP_(?:ID|KEY)|LABEL|RETRY_COUNT"
    r"|AGENT_(?:ID|NAME)|BUILD_CHECKOUT_PATH)"
)
_DOUBLED = re.compile(r"(?<![\\$])\$\$(?:[A-Za-z]\w*|[{(?])")
# Private-use characters stand around each variable, so that it can be found in the parsed script.
_MARKED = re.compile("\ue000(\\w+)(\\??)\ue001")


def check(upload: Upload, report: Reporter) -> None:
    set_for_upload = _read_outside_commands(upload)
    for job in upload.jobs:
        _doubled_by_habit(job, report)
        if job.interpolated and has_variables("\n".join(job.commands)):
            _expanded_early(job, set_for_upload, report)


def _doubled_by_habit(job: StepContext, report: Reporter) -> None:
    text = "\n".join((*job.before, *(() if job.interpolated else job.commands), *job.after))
    if "$$" not in text or "pipeline upload" in text:  # for that upload, $$ is right
        return
    commands = trace(text).commands()
    found = (match for command in commands for match in _DOUBLED.findall(command.text))
    for doubled in dict.fromkeys(found):
        message = (
            f"the shell reads the $$ of {doubled} as its process id; "
            "write one $, since pipegen does the escaping"
        )
        report(job.at_command(doubled), message, job, containing=doubled)


def _expanded_early(job: StepContext, set_for_upload: Collection[str], report: Reporter) -> None:
    assigned: set[str] = set()
    reasons: dict[str, str] = {}
    text = "\n".join((*job.before, _marked("\n".join(job.commands))))
    for command in trace(text).commands():
        written = reveal(command.text)
        for name, is_for_upload in _MARKED.findall(written):
            if name in assigned:
                reasons.setdefault(name, "before the script sets it")
            elif is_for_upload:
                continue
            elif name in ("NF", "NR") and "awk" in command.text:
                reasons.setdefault(name, "before awk sees it")
            elif name not in job.build_env.values and (why := _reason(name, job, set_for_upload)):
                reasons.setdefault(name, why)
        # `A=${A:-x}` or `export A=$A` only repeats what upload knows.
        assigned.update(n for n in command.assigned if f"\ue000{n}\ue001" not in written)
    for name, reason in reasons.items():
        spelling = _spelling(name, job)
        message = f"upload expands ${name} {reason}; write $${name}"
        report(job.at_command(spelling), message, job, containing=spelling)


def _reason(name: str, job: StepContext, set_for_upload: Collection[str]) -> str | None:
    if name in _OF_THE_SHELL:
        return "to nothing, since only a shell has it"
    if name in _OF_THE_MACHINE or _OF_THE_JOB.fullmatch(name):
        return "to what it is in the uploading job"
    if name in job.env and name not in set_for_upload:
        return "without looking at the step's env"
    return None


def _marked(text: str) -> str:
    return "".join(p if isinstance(p, str) else _mark(p) for p in parse_for_upload(text))


def _mark(variable: Variable) -> str:
    """A variable with a default or a `?` is meant for upload, unless it is one of the job's own."""
    is_bare = variable.operator in ("", ":") or _OF_THE_JOB.fullmatch(variable.name)
    return hide(f"\ue000{variable.name}{'' if is_bare else '?'}\ue001")


def _spelling(name: str, job: StepContext) -> str:
    found = re.search(rf"(?<![\\$])\$\{{?{name}\b", "\n".join(job.commands))
    return found[0] if found else name


def _read_outside_commands(upload: Upload) -> set[str]:
    """A pipeline that puts a variable in a label or an env value expects upload to have it."""
    fields = (
        value
        for subject in upload.subjects
        for name, value in subject.step.fields.items()
        if name in ("label", "name", "key", "env", "agents")
    )
    texts = (as_text(text) for value in fields for _, text in strings_with("$", value))
    return {variable.name for text in texts if has_variables(text) for variable in variables(text)}


RULE = Rule("upload-variable", "warning", "A `$` that is expanded at the wrong time", check)
