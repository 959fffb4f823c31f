"""A script that pipegen cannot read, so that the other rules say nothing about it."""

from __future__ import annotations

import re

from pipegen.rules.facts.scripts import position, traced, traced_after
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import NOT_BASH, TOO_LARGE

_OTHER_SHELL = re.compile(
    r"pwsh|powershell|windows|\bwin(?:\b|\d)|\bcmd\.exe|\bfish\b", re.IGNORECASE
)
_WINDOWS_SCRIPT = re.compile(r"\.(?:ps1|bat|cmd|exe)\b|\$env:|%\w+%|\b[A-Z][a-z]+-[A-Z][a-z]+")


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        for field, trace in (("", traced(job, upload)), ("after", traced_after(job, upload))):
            # A missing file or an unknown program is too common to be worth a warning.
            problems = [unread for unread in trace.unread if unread.reason in (NOT_BASH, TOO_LARGE)]
            if problems and not job.is_skipped and not _uses_another_shell(job, upload):
                place, containing = position(problems[0], job, upload, field)
                owner = "this script" if problems[0].place.file else f'the script of "{job.name}"'
                message = f"{owner} {problems[0].reason}, so other rules miss its mistakes"
                report(place, message, job, containing=containing)


def _uses_another_shell(job: StepContext, upload: Upload) -> bool:
    fields = (job.step.fields.get(name) for name in ("agents", "env", "plugins", "image"))
    settings = str(
        [*fields, upload.document.get("agents"), upload.build_env.values.get("BUILDKITE_SHELL")]
    )
    return bool(_OTHER_SHELL.search(settings) or _WINDOWS_SCRIPT.search(job.script.text))


RULE = Rule("unread-script", "warning", "A script that cannot be read as bash", check)
