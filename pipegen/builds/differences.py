"""Whether a build is of the checkout's commit, and ran the rendered commands on their queues."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pipegen.buildkite.interpolation import InterpolationError, interpolate
from pipegen.buildkite.steps import MATRIX_TOKEN, Step, with_cell
from pipegen.buildkite.tags import agent_tags
from pipegen.builds.rest import BuildRecord, JobRecord

# Stands for a value that only the upload knew. It is long, because `${NAME:0:7}` slices it.
_UNKNOWN = "\0" * 256


def other_commit(build: BuildRecord, commit: str | None) -> str | None:
    if commit is None or (len(build.commit) >= 7 and commit.startswith(build.commit.lower())):
        return None
    return f"it is of commit {build.commit[:12] or 'unknown'}, but the checkout is at {commit[:12]}"


def other_commands(record: JobRecord, step: Step, cell: Mapping[str, str]) -> str | None:
    if record.command is None or step.kind != "command":
        return None
    rendered = step.script
    ran = record.command.replace("\r\n", "\n").strip()
    if _may_become(rendered.strip(), cell, ran):
        return None
    return "the build ran other commands"


def other_queue(
    record: JobRecord, step: Step, cell: Mapping[str, str], document: Mapping[str, Any]
) -> str | None:
    """Compare every agent tag that the record has, since any of them may choose the GPU."""
    if record.agent_query_rules is None:
        return None
    asked = agent_tags({"agents": record.agent_query_rules})
    asked.setdefault("queue", "default")
    for name, value in agent_tags(document, step.fields).items():
        if name in asked and not _may_become(value, cell, asked[name]):
            return f"the build ran it on {name}={asked[name]}, not {value}"
    return None


def _may_become(rendered: str, cell: Mapping[str, str], actual: str) -> bool:
    """Whether some values of the variables let upload turn `rendered` into `actual`."""
    try:
        text = interpolate(rendered, lambda name: None if name == "PIPEGEN_UNSET" else _UNKNOWN)
    except InterpolationError:
        return False
    # Whether a record has the matrix tokens or their values is not documented.
    if not MATRIX_TOKEN.search(actual):
        text = MATRIX_TOKEN.sub(_UNKNOWN, with_cell(text, cell))
    first, *rest = re.split(r"\s*\0[\s\0]*", text)
    if not rest or not actual.startswith(first):
        return text == actual
    at = len(first)
    for part in rest[:-1]:
        if (at := actual.find(part, at)) < 0:
            return False
        at += len(part)
    return actual.endswith(rest[-1], at)
