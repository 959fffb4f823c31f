"""A `--step` of `buildkite-agent` that names no step."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipegen.buildkite.known_plugins import plugin_configs
from pipegen.buildkite.steps import MATRIX_TOKEN
from pipegen.data import listed
from pipegen.findings import suggest
from pipegen.rules.facts.scripts import Position, position, traced, traced_after
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.shell.calls import Call, option_values
from pipegen.shell.programs import uploads_pipeline
from pipegen.yaml.scalars import as_text

_TAKES_A_STEP = re.compile(r"step (?:get|update|cancel)|artifact (?:download|search|shasum)")
_NOT_A_NAME = re.compile(r"[$*]|\{\{|^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$")
_UNKNOWN_PART = re.compile(rf"\$|{MATRIX_TOKEN.pattern}|%[nN]")


class _Use(NamedTuple):
    name: str
    may_be_label: bool
    job: StepContext
    position: Position


def check(upload: Upload, report: Reporter) -> None:
    uses = [use for job in upload.jobs for use in (*_in_commands(job, upload), *_in_plugins(job))]
    if not uses:
        return
    keys = _Names(upload.build_env.expand(s.step.key or "") for s in upload.subjects)
    labels = _Names(upload.build_env.expand(as_text(s.step.get("label"))) for s in upload.subjects)
    uses = [u for u in uses if u.name not in keys and not (u.may_be_label and u.name in labels)]
    calls = (call for job in upload.jobs for call in traced(job, upload).calls)
    if not uses or any(map(_uploads_generated_steps, calls)):
        return
    other_keys = _Names(upload.other_keys())
    for name, _, job, (place, containing) in uses:
        if name not in other_keys and not _NOT_A_NAME.search(name):
            message = f'no step has the key "{name}"{_hint(name, upload, keys)}'
            report(place, message, job, containing=containing)


def _in_commands(job: StepContext, upload: Upload) -> Iterator[_Use]:
    for field, trace in (("", traced(job, upload)), ("after", traced_after(job, upload))):
        for call in trace.calls:
            for name in _steps_named(call) if call.name == "buildkite-agent" else ():
                # If the job passes the key to a script, the finding points at the job.
                is_own = any(name in line for line in job.lines.values())
                where = (
                    Position(job.at_command(name), name)
                    if is_own
                    else position(call, job, upload, field)
                )
                yield _Use(name, call.texts[1] == "artifact", job, where)


def _in_plugins(job: StepContext) -> Iterator[_Use]:
    for config in plugin_configs(job.step.fields, "artifacts"):
        for entry in () if "build" in config else (config, *listed(config.get("download"))):
            if isinstance(entry, dict) and entry.get("step") and "build" not in entry:
                name = job.build_env.expand(as_text(entry["step"]))
                yield _Use(name, True, job, Position(job.at("plugins")))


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
    builds = {word.text.strip("${}") for word in option_values(call.arguments, "--build")}
    if builds - {"BUILDKITE_BUILD_ID"} or "BUILDKITE_BUILD_ID" in call.env:
        return []  # it asks about another build
    steps = option_values(call.arguments, "--step")
    return [word.text for word in steps if word.text and word.known and not word.assumed]


def _uploads_generated_steps(call: Call) -> bool:
    """Whether it uploads generated steps, which may have any key."""
    files = (word for word in call.arguments if word.text.endswith((".yml", ".yaml", ".json")))
    return uploads_pipeline(call) and not any(word.known for word in files)


def _hint(key: str, upload: Upload, keys: _Names) -> str:
    """A catalogue's job gets a longer key than its name."""
    named = [job for job in upload.jobs if job.planned and job.name == key]
    if named and named[0].step.key:
        return f'; the job "{key}" has the key "{named[0].step.key}"'
    return suggest(key, sorted(keys.all)[:500])


RULE = Rule(
    "unknown-step-key", "warning", "A `--step` of `buildkite-agent` that names no step", check
)
