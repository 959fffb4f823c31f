"""The settings file, `platforms/pipegen.yml`."""

from typing import TYPE_CHECKING, Any

from pydantic import field_validator

from pipegen.buildkite.validate import JobLimits
from pipegen.catalog.buildkite_fields import PipelineFields
from pipegen.catalog.changes import LevelSelection, SelectionSettings
from pipegen.catalog.hardware import Hardware
from pipegen.catalog.model import (
    ByName,
    DataMap,
    FileModel,
    Model,
    Number,
    Positive,
    Text,
    Texts,
    field,
    required,
)
from pipegen.catalog.policy import PolicySettings

FORMAT_VERSION = 1
_DEFAULT_LIMITS = JobLimits()


class Level(LevelSelection):
    when: Text | None = field("The Buildkite conditional under which `--level auto` picks it.")
    budget_minutes: Positive | None = field("How long the level may take, for `qualify`.")
    vars: DataMap = field("Values for expressions and templates.", {})
    pipeline: PipelineFields | None = field("Top-level fields of this level's pipelines.")


class Limits(Model):
    jobs_per_upload: Positive = field("Where `upload` splits.", _DEFAULT_LIMITS.per_upload)
    jobs_per_build: Positive = field("More jobs than this is an error.", _DEFAULT_LIMITS.per_build)


class NamedPipeline(Model):
    """A pipeline without levels, which one template renders whole."""

    template: Text | None = field("The name in `templates/pipelines/`. Defaults to the pipeline's.")
    vars: DataMap = field("Values for the template.", {})
    external_keys: Texts = field("Keys of steps in other uploads, for `depends_on`.", ())


class Settings(PolicySettings, SelectionSettings, FileModel):
    version: Number = required("The catalogue format: 1.")
    levels: ByName[Level] = required("The levels, in order. They are not cumulative.", min_length=1)
    vars: DataMap = field("Values for expressions and templates.", {})
    hardware: dict[str, Hardware] = field("Machines that every platform can name.", {})
    paths: dict[str, Texts] = field("Named sets of paths. A set may name other sets.", {})
    pipeline: PipelineFields | None = field("Top-level fields of every pipeline that has levels.")
    pipelines: dict[str, NamedPipeline] = field("Pipelines without levels, by name.", {})
    external_keys: Texts = field("Keys of steps in other uploads, for `depends_on`.", ())
    limits: Limits | None = field("Your organization's job limits, if Buildkite has raised them.")

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None:
            """Takes all that a file may say, which is more than the fields' types show."""

    @field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != FORMAT_VERSION:
            advice = "upgrade pipegen" if version > FORMAT_VERSION else f"write {FORMAT_VERSION}"
            raise ValueError(f"this pipegen reads format {FORMAT_VERSION}, not {version}; {advice}")
        return version

    @property
    def job_limits(self) -> JobLimits:
        if self.limits is None:
            return _DEFAULT_LIMITS
        return JobLimits(self.limits.jobs_per_upload, self.limits.jobs_per_build)
