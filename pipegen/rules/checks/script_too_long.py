"""The agent hands a job its script in one variable, and Linux limits the size of each variable."""

from __future__ import annotations

from pipegen.rules.model import Reporter, Rule, Upload
from pipegen.yaml.scalars import as_text

_MOST_BYTES = 128 * 1024  # of NAME=VALUE and a closing NUL
_COMMAND = "BUILDKITE_COMMAND"


def check(upload: Upload, report: Reporter) -> None:
    def fault(name: str, value: str) -> str | None:
        size = len(upload.build_env.expand(value).encode(errors="replace"))
        room = _MOST_BYTES - len(f"{name}=\0".encode(errors="replace"))
        advice = "Linux starts no job with more than"
        return f"has {size:,} bytes; {advice} {room:,}; move it to a file" if size > room else None

    env = upload.document.get("env")
    for name, value in env.items() if isinstance(env, dict) else ():
        if why := fault(name, as_text(value)):
            report(upload.locate(("env", name)), f"{name} {why}", on_key=True)
    for job in upload.jobs:
        if why := fault(_COMMAND, job.step.script):
            report(job.at(), f'the script of "{job.name}" {why}', job)
        # A wrapper gets the script in one of these.
        for name, value in job.env.items():
            if why := fault(name, as_text(value)):
                report(job.at(), f'{name} of "{job.name}" {why}', job)


RULE = Rule("script-too-long", "warning", "A script or a variable too long to start a job", check)
