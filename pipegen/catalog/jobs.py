"""A job file: jobs, groups, and the overrides that they carry."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, ConfigDict

from pipegen.catalog.buildkite_fields import CommonFields, StepFields
from pipegen.catalog.harness import HarnessFields
from pipegen.catalog.model import (
    ByName,
    Count,
    DataMap,
    FileModel,
    Flag,
    Model,
    Text,
    Texts,
    Trait,
    field,
    required,
)
from pipegen.catalog.policy import WaiverFields
from pipegen.catalog.runners import Docker, Kubernetes, Runner, Wrapper


def _date(text: str) -> str:
    from datetime import date

    with suppress(ValueError):
        if date.fromisoformat(text).isoformat() == text:
            return text
    raise ValueError(f'expected a date such as 2027-01-31, not "{text[:60]}"')


class Quarantine(Model):
    reason: Text = required("Why the job may fail.", pattern=r"\S")
    until: Annotated[Text, AfterValidator(_date)] = required("After this date, `check` warns.")


class JobFields(WaiverFields, HarnessFields, StepFields):
    """The fields of a job: those of one layer, or of all layers merged."""

    # Built at once, so that the many models that hold it share one schema.
    model_config = ConfigDict(defer_build=False)

    hardware: Text | None = field("An entry of the platform's `hardware`; null for none.")
    gpus: Count | None = field("How many GPUs. Defaults to the hardware's smallest count.")
    movable_to: Texts | None = field("Other hardware that `--hardware` may move the job to.")
    queue: Text | None = field("Short for `agents.queue`.")
    runner: Runner | None = field("shell (the default), docker, kubernetes, script, or your own.")
    docker: Docker | None = field("Options of the docker runner.")
    kubernetes: Kubernetes | None = field("Options of the kubernetes runner.")
    wrapper: Wrapper | None = field("The script that gets the commands in a variable.")
    group: Text | None = field(
        "The group that the job is shown in.", traits=Trait.ANY_STEP | Trait.NOT_THE_WORK
    )
    setup: Texts | None = field(
        "The setup steps to wait for. Defaults to all of the platform's.",
        traits=Trait.COMMAND | Trait.TRIGGER,
    )
    sources: Texts | None = field(
        "Under `--changed`, the paths or path sets that select the job.", traits=Trait.ANY_STEP
    )
    optional: Flag | None = field(
        "Wait behind a block step, unless the job is asked for by name.",
        traits=Trait.COMMAND | Trait.TRIGGER,
    )
    runs: Texts | None = field(
        "The pytest commands that the job runs where pipegen cannot read them. Not rendered.",
        traits=Trait.NOT_THE_WORK,
    )
    quarantine: Quarantine | None = field(
        "Let the job fail softly for a while.", traits=Trait.COMMAND | Trait.TRIGGER
    )
    interpolate: Flag | None = field(
        "Let upload expand `$X` in the commands and the label.", traits=Trait.ANY_STEP
    )
    vars: DataMap | None = field("Values for expressions and templates.", traits=Trait.ANY_STEP)
    passthrough: DataMap | None = field(
        "Step fields that pipegen does not know, sent as they are.", traits=Trait.ANY_STEP
    )


class OnPlatform(JobFields):
    model_config = ConfigDict(defer_build=True)  # it refers to a model below

    variants: "ByName[JobDefinition] | None" = field(
        "The job's variants on this platform, in place of its others.", traits=Trait.STRUCTURAL
    )
    levels: ByName[JobFields] | None = field(
        "The job's levels on this platform, with overrides.", traits=Trait.STRUCTURAL
    )
    unsupported: Text | None = field(
        "Why the job deliberately does not run on this platform.", traits=Trait.STRUCTURAL
    )


class JobDefinition(JobFields):
    extends: Texts | None = field("Bases or jobs to start from.", traits=Trait.STRUCTURAL)
    variants: "ByName[JobDefinition] | None" = field(
        "One job for each name, with overrides.", traits=Trait.STRUCTURAL
    )
    levels: ByName[JobFields] | None = field(
        "Where the job runs, with overrides. Default: all.", traits=Trait.STRUCTURAL
    )
    platforms: ByName[OnPlatform] | None = field(
        "Where the job runs, with overrides. Default: all.", traits=Trait.STRUCTURAL
    )

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None:
            """Takes all that a file may say, which is more than the fields' types show."""


class GroupFields(CommonFields):
    interpolate: Flag | None = field("Let upload expand `$X` in the label.")
    passthrough: DataMap | None = field(
        "Group fields that pipegen does not know, sent as they are."
    )


class GroupOnPlatform(GroupFields):
    levels: ByName[GroupFields] | None = field(
        "Overrides for levels of this platform.", traits=Trait.STRUCTURAL
    )


class GroupDefinition(GroupFields):
    """A group appears wherever it has members, so its levels and platforms only override."""

    levels: ByName[GroupFields] | None = field("Overrides by level.", traits=Trait.STRUCTURAL)
    platforms: ByName[GroupOnPlatform] | None = field(
        "Overrides by platform.", traits=Trait.STRUCTURAL
    )


class JobFile(FileModel):
    defaults: JobDefinition | None = field("Fields for every job in this file.")
    groups: dict[str, GroupDefinition] = field("The fields of groups, by name.", {})
    bases: dict[str, JobDefinition] = field("Definitions that jobs extend. They never run.", {})
    jobs: dict[str, JobDefinition] = field("Jobs and other steps in order, by name.", {})
    external_keys: Texts = field("Keys of steps in other uploads, for `depends_on`.", ())

    if TYPE_CHECKING:

        def __init__(self, **fields: Any) -> None:
            """Takes all that a file may say, which is more than the fields' types show."""
