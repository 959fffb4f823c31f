"""A platform file: hardware, defaults and setup steps."""

from __future__ import annotations

from pipegen.catalog.buildkite_fields import PipelineFields
from pipegen.catalog.hardware import Hardware
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import (
    ByName,
    DataMap,
    Model,
    Text,
    Texts,
    field,
    required,
)
from pipegen.catalog.settings import Level


class PlatformLevel(Level):
    unsupported: Text | None = field("Why the platform does not have this level.")


class Platform(Model):
    hardware: ByName[Hardware] = required(
        "The machines that jobs can name, beside the shared ones."
    )
    defaults: JobFields | None = field("Fields for every job on this platform.")
    setup: dict[str, JobFields] = field("Steps that run once, before the jobs, by name.", {})
    levels: dict[str, PlatformLevel] = field("Where a level differs on this platform.", {})
    vars: DataMap = field("Values for expressions and templates.", {})
    pipeline: PipelineFields | None = field("Top-level fields of this platform's pipelines.")
    external_keys: Texts = field("Keys of steps in other uploads, for `depends_on`.", ())
    template: Text | None = field("The template to use, if not the one named after the platform.")
