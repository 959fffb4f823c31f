"""vLLM-Omni's files have fields that its uploader or its AMD template takes out before upload."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from pipegen.buildkite.steps import Step
from pipegen.catalog.paths import PathPattern
from pipegen.data import listed
from pipegen.rules.model import Subject
from pipegen.shell.programs import Options
from pipegen.yaml.scalars import as_text

SUITE_IMAGE_KEY = "amd-build"
"""The step that the AMD template puts in front of a suite."""

_UPLOADER_FIELDS = frozenset({"source_file_dependencies", "mirror_hardwares", "automatic_shard"})
_SUITE_FIELDS = _UPLOADER_FIELDS | {"agent_pool", "grade", "working_dir"}
_CARRIES_COMMANDS = re.compile(r"TEST_COMMANDS?")


def is_suite_job(step: Step) -> bool:
    return "agent_pool" in step.fields


def private_fields(step: Step) -> frozenset[str]:
    return _SUITE_FIELDS if is_suite_job(step) else _UPLOADER_FIELDS


def as_it_runs(subject: Subject) -> Subject:
    subject = replace(subject, sources=list(_sources(subject)))
    if is_suite_job(subject.step):
        # The suite's runner returns the status of the last command.
        return replace(subject, options=Options())
    # In what the template renders, the commands have moved into a variable.
    carried = [as_text(v) for name, v in subject.env.items() if _CARRIES_COMMANDS.fullmatch(name)]
    return replace(subject, commands=carried) if carried else subject


def _sources(subject: Subject) -> Iterator[PathPattern]:
    for index, entry in enumerate(listed(subject.step.fields.get("source_file_dependencies"))):
        # A bare word may name a set in the uploader's registry.
        if isinstance(entry, str) and ("/" in entry or "." in entry):
            location = subject.at("source_file_dependencies", index)
            yield PathPattern(entry.removeprefix("./").strip("/"), False, location)
