"""A `--step` of `buildkite-agent` that names no step."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pipegen.buildkite.steps import MATRIX_TOKEN
from pipegen.findings import suggest
from pipegen.rules.model import Report, Rule, Subject, Upload
from pipegen.rules.scripts import position, traced, traced_after
from pipegen.shell.calls import Call, option_values
from pipegen.shell.programs import uploads_pipeline
from pipegen.yaml.scalars import as_text

_TAKES_A_STEP = re.compile(r"step (?:get|update|cancel)|artifact (?:download|search|shasum)")
_ID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_UNKNOWN_PART = re.compile(rf"\$|{MATRIX_TOKEN.pattern}|%[nN]")


def check(upload: Upload, report: Report) -> None:
    calls = [
        (job, field, call)
        for job in upload.jobs
        for field, trace in (("", traced(job, upload)), ("after", traced_after(job, upload)))
        for call in trace.calls
        if call.name == "buildkite-agent"
    ]
    uses = [(job, field, call, key) for job, field, call in calls for key in _steps_named(call)]
    if not uses or any(_uploads_generated_steps(call) for _, _, call in calls):
        return
    own_keys = _Names(upload.build_env.expand(s.step.key or "") for s in upload.subjects)
    labels = _Names(upload.build_env.expand(as_text(s.step.get("label"))) for s in upload.subjects)
    missing = [use for use in uses if use[3] not in own_keys]
    other_keys = _Names(upload.other_keys() if missing else ())
    for job, field, call, key in missing:
        if key in other_keys or (call.texts[1] == "artifact" and key in labels):
            continue
        message = f'no step has the key "{key}"{_hint(key, upload, own_keys)}'
        if any(key in line for line in job.lines.values()):
            report(job.at_command(key), message, job, containing=key)
        else:
            place, containing = position(call, job, upload, field)
            report(place, message, job, containing=containing)


class _Names:
    """A name with a variable or a matrix token in it stands for any name with the same start."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = set(filter(None, names))
        self._starts = tuple(n[: m.start()] for n in self.all if (m := _UNKNOWN_PART.search(n)))

    def __contains__(self, name: str) -> bool:
        return name in self.all or name.startswith(self._starts)


def _steps_named(call: Call) -> list[str]:
    if not _TAKES_A_STEP.fullmatch(" ".join(call.texts[1:3])):
        return []
    builds = [word.text for word in option_values(call.arguments, "--build")]
    if (
        any(build.strip("${}") != "BUILDKITE_BUILD_ID" for build in builds)
        or "BUILDKITE_BUILD_ID" in call.env
    ):
        return []
    steps = option_values(call.arguments, "--step")
    names = (word.text for word in steps if word.known and not word.assumed)
    return [name for name in names if name and "*" not in name and not _ID.fullmatch(name)]


def _uploads_generated_steps(call: Call) -> bool:
    """Such steps may have any key."""
    files = (word for word in call.arguments if word.text.endswith((".yml", ".yaml", ".json")))
    return uploads_pipeline(call) and not any(word.known for word in files)


def _hint(key: str, upload: Upload, keys: _Names) -> str:
    """A catalogue's job gets a longer key than its name."""
    named: list[Subject] = [job for job in upload.jobs if job.planned and job.name == key]
    if named and named[0].step.key:
        return f'; the job "{key}" has the key "{named[0].step.key}"'
    return suggest(key, sorted(keys.all)[:500])


RULE = Rule(
    "unknown-step-key", "warning", "A `--step` of `buildkite-agent` that names no step", check
)
