"""Whether a template kept what the plan gave it. It may add to a step, but never take away."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipegen.buildkite.steps import Step, edges, kind_of
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.data import listed, strings_with
from pipegen.plan.document import job_fields
from pipegen.plan.model import Job
from pipegen.render.script import artifact_paths_for_upload, commands_for_upload
from pipegen.yaml.scalars import as_text

_ADDITIVE = JobFields.fields_with(Trait.ADDITIVE)


def lost_fields(job: Job, fields: Mapping[str, Any]) -> Iterator[str]:
    """The planned fields that the step no longer has, or has with another value."""
    step = Step((), kind_of(fields), fields)
    for name, planned in job_fields(job).items():
        actual = step.get(name)
        if name == "commands":
            kept = _runs(commands_for_upload(job), step)
        elif name == "label":
            kept = planned in as_text(actual)
        elif name == "image":
            kept = actual == planned or bool(strings_with(planned, fields.get("plugins")))
        elif name in ("depends_on", job.kind) and name not in fields:
            kept = False
        elif name == "artifact_paths":
            kept = _contains(actual, artifact_paths_for_upload(job))
        elif name in _ADDITIVE:
            kept = _contains(actual, planned)
        else:
            kept = actual == planned or (actual is None and planned in ("", [], {}))
        if not kept:
            yield name
    if step.kind != job.kind and job.kind != "command":
        yield job.kind


def overtakes(job: Job, fields: Mapping[str, Any], barriers: Sequence[Job]) -> bool:
    """Whether a `depends_on` that the plan does not have lets the step past an earlier barrier."""
    if job.depends_on is not None or "depends_on" not in fields:
        return False
    named = {edge.key for edge in edges(fields["depends_on"])}
    return any(b.key not in named and b.spec.group in (None, job.spec.group) for b in barriers)


def _runs(commands: list[str], step: Step) -> bool:
    """Commands may be wrapped, quoted, or moved to a variable or a plugin, but not reordered."""
    lines = listed(step.get("commands"))
    if lines == commands:
        return True
    script = "\n".join(map(as_text, lines))
    carriers = [step.fields.get("plugins"), step.fields.get("env") if script else None]
    texts = [script, *(text for _, text in strings_with("", carriers))]
    quoted = shlex.quote("\n".join(commands))
    return any(quoted in text or _in_order(commands, text) for text in texts)


def _in_order(parts: list[str], text: str) -> bool:
    at = 0
    for part in parts:
        # Block scalars in a template decide about the last line break themselves.
        if (at := text.find(part.rstrip("\n"), at)) < 0:
            return False
        at += len(part.rstrip("\n"))
    return True


def _contains(actual: Any, planned: Any) -> bool:
    if actual == planned:
        return True
    if isinstance(planned, dict):
        entries = actual if isinstance(actual, dict) else {}
        return all(key in entries and _contains(entries[key], planned[key]) for key in planned)
    if isinstance(planned, list):
        remaining = iter(listed(actual))
        return all(any(_contains(item, wanted) for item in remaining) for wanted in planned)
    return planned is None
