"""A platform file: hardware, defaults and setup steps."""

from typing import TYPE_CHECKING, Any

from pipegen.catalog.buildkite_fields import PipelineFields
from pipegen.catalog.changes import ChangedPaths
from pipegen.catalog.hardware import Hardware
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import (
    ByName,
    DataMap,
    FileModel,
    Text,
    Texts,
    field,
    required,
)
from pipegen.catalog.settings import Level


class PlatformLevel(Level):
    unsupported: Text | None = field("Why the platform does not have this level.")


class Platform(FileModel):
    hardware: ByName[Hardware] = required(
        "The machines that jobs can name, beside the shared ones."
    )
    defaults: JobFields | None = field("Fields for every job on this platform.")
    setup: dict[str, JobFields] = field("Steps that run once, before the jobs, by name.", {})
    levels: dict[str, PlatformLevel] = field("Where a level differs on this platform.", {})
    changes: ChangedPaths | None = field("Paths to add to the lists of the settings' `changes`.")
    vars: DataMap = field("Values for expressions and templates.", {})
    pipeline: PipelineFields | None = field("Top-level fields of this platform's pipelines.")
    external_keys: Texts = field("Keys of steps in other uploads, for `depends_on`.", ())
    template: Text | None = field("The template to use, if not the one named after the platform.")

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None:
            """Takes all that a file may say, which is more than the fields' types show."""
