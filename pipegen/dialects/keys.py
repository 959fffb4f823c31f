"""The keys of a step that vLLM-Omni's uploader and its AMD template take out before upload.

A file whose jobs have `agent_pool` is a "suite": the input of the AMD template, not a pipeline.
"""

from __future__ import annotations

from collections.abc import Mapping

from pipegen.buildkite.steps import Step
from pipegen.yaml.scalars import as_text

SOURCES = "source_file_dependencies"
MIRROR = "mirror_hardwares"
"""For the uploader, the name of a preset. In a suite, the fleets on which the job runs."""
AUTOMATIC_SHARD = "automatic_shard"
POOL = "agent_pool"
GRADE = "grade"
WORKING_DIR = "working_dir"

SHARD_SHARE = 0.8
"""The share of its timeout that an automatic shard may fill."""
BLOCKING = "Blocking"
"""The only grade that can fail a build."""
PRODUCTION_FLEET = "amdproduction"
SUITE_IMAGE_KEY = "amd-build"
"""The step that the AMD template puts in front of a suite."""

NOT_THE_WORK = frozenset({SOURCES, AUTOMATIC_SHARD, GRADE})
"""Two jobs that differ only in these keys run the same thing."""

_UPLOADER_KEYS = frozenset({SOURCES, MIRROR, AUTOMATIC_SHARD})


def is_suite_job(step: Step) -> bool:
    return POOL in step.fields


def private_keys(step: Step) -> frozenset[str]:
    return _UPLOADER_KEYS | {POOL, GRADE, WORKING_DIR} if is_suite_job(step) else _UPLOADER_KEYS


def is_path(entry: str) -> bool:
    """In `source_file_dependencies`, a bare word may be the name of a path set."""
    return "/" in entry or "." in entry


def carried_commands(env: Mapping[str, object]) -> list[str]:
    """In what the AMD template renders, a job's commands are in a variable."""
    return [as_text(env[name]) for name in ("TEST_COMMAND", "TEST_COMMANDS") if name in env]
