"""What a step of vLLM-Omni's dialects runs, and which paths select it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from pipegen.data import listed
from pipegen.dialects.keys import SOURCES, carried_commands, is_path, is_suite_job
from pipegen.repository.paths import PathPattern
from pipegen.rules.model import StepContext
from pipegen.shell.programs import Options


def as_it_runs(subject: StepContext) -> StepContext:
    subject = replace(subject, sources=list(_sources(subject)))
    if is_suite_job(subject.step):
        # The suite's runner returns the status of the last command.
        return replace(subject, options=Options())
    carried = carried_commands(subject.env)
    return replace(subject, commands=carried) if carried else subject


def _sources(subject: StepContext) -> Iterator[PathPattern]:
    for index, entry in enumerate(listed(subject.step.fields.get(SOURCES))):
        if isinstance(entry, str) and is_path(entry):
            location = subject.at(SOURCES, index)
            yield PathPattern(entry.removeprefix("./").strip("/"), False, location)
