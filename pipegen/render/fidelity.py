"""Check that a template kept the job's fields. It may add to a step, but never remove from it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from pipegen.buildkite.steps import Step, kind_of
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.data import listed, strings_with
from pipegen.plan.document import job_fields
from pipegen.plan.model import PlannedJob
from pipegen.render.script import PlannedStep
from pipegen.render.template_errors import shown
from pipegen.yaml.scalars import as_text

_ADDITIVE = JobFields.fields_with(Trait.ADDITIVE)


def lost_fields(job: PlannedJob, wanted: PlannedStep, fields: Mapping[str, Any]) -> Iterator[str]:
    """The planned fields that the step no longer has, or has with another value."""
    step = Step((), kind_of(fields), fields)
    for name, planned in wanted.fields.items():
        actual = step.get(name)
        if name == "commands":
            kept = _runs(wanted.commands, step)
        elif name == "label":
            kept = planned in as_text(actual)
        elif name == "image":
            kept = actual == planned or _has_image(planned, listed(fields.get("plugins")))
        elif name in ("depends_on", job.kind) and name not in fields:
            kept = False
        elif name == "artifact_paths":
            kept = _contains(actual, wanted.artifact_paths)
        elif name in _ADDITIVE:
            kept = _contains(actual, planned)
        else:
            kept = actual == planned or (actual is None and planned in ("", [], {}))
        if not kept:
            yield name
    if step.kind != job.kind and job.kind != "command":
        yield job.kind


def describe_loss(job: PlannedJob, name: str, fields: Mapping[str, Any]) -> str:
    """Both values of a lost field. Of a map, such as `env`, only the first lost entry."""
    planned, actual = job_fields(job).get(name), Step((), kind_of(fields), fields).get(name)
    while isinstance(planned, dict) and isinstance(actual, dict):
        key = next((k for k in planned if actual.get(k) != planned[k]), None)
        if key is None:
            break
        name, planned, actual = f"{name}.{key}", planned.get(key), actual.get(key)
    expected, got = (shown(value, name, [job_fields(job), fields]) for value in (planned, actual))
    return f"expected {name} to be {expected}, but got {got}"


def _has_image(image: str, plugins: Any) -> bool:
    """A short name such as `app` also occurs in paths, so it must be an image or a whole word."""
    return any(
        "image" in str(path[-1]).lower() or image in re.split(r"[\s='\"]", text)
        for path, text in strings_with(image, plugins)
        if path[-1] != text
    )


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
        # A block scalar in a template may add or remove the last line break.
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
