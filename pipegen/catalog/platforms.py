"""A platform file: hardware, defaults and setup steps."""

from __future__ import annotations

from typing import Annotated

from pipegen.catalog.buildkite_fields import PipelineFields
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import (
    Converted,
    Count,
    DataMap,
    Model,
    Text,
    Texts,
    Trait,
    field,
    required,
)
from pipegen.catalog.settings import Level
from pipegen.data import listed

GpuCounts = Annotated[tuple[Count, ...], Converted(listed, {"type": ["integer", "array"]})]


class Hardware(JobFields):
    gpu_counts: GpuCounts = field(
        "The accelerator counts on offer; [0] for none.",
        (1,),
        min_length=1,
        traits=Trait.STRUCTURAL,
    )


class PlatformLevel(Level):
    unsupported: Text | None = field("Why the platform does not have this level.")


class Platform(Model):
    hardware: dict[str, Hardware] = required("The machines that jobs can name.")
    defaults: JobFields | None = field("Fields for every job on this platform.")
    setup: dict[str, JobFields] = field("Steps that run once, before the jobs, by name.", {})
    levels: dict[str, PlatformLevel] = field("Where a level differs on this platform.", {})
    vars: DataMap = field("Values for expressions and templates.", {})
    pipeline: PipelineFields | None = field("Top-level fields of this platform's pipelines.")
    external_keys: Texts = field("Keys of steps in other uploads, for `depends_on`.", ())
    template: Text | None = field("The template to use, if not the one named after the platform.")
