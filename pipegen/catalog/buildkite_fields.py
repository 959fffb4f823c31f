"""Buildkite's own fields. The official schema judges the insides of the nested ones."""

from typing import Annotated, Any

from pydantic import field_validator

from pipegen.buildkite.steps import Edge
from pipegen.catalog.layered import Layered, StepModel
from pipegen.catalog.model import (
    Converted,
    Data,
    DataMap,
    Flag,
    FlagOrVariable,
    Model,
    NumberOrVariable,
    Text,
    TextMap,
    Texts,
    Trait,
    field,
    plain_data,
    required,
)
from pipegen.catalog.reader import is_null
from pipegen.data import listed


def _agent_tags(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: None if is_null(tag) else tag for name, tag in value.items()}
    tags = listed(value)
    if not all(isinstance(tag, str) and "=" in tag for tag in tags):
        raise ValueError("expected a map of agent tags, or a list such as [queue=gpu]")
    by_name = dict(tag.split("=", 1) for tag in tags)
    if len(by_name) < len(tags):
        raise ValueError("an agent tag is given twice")
    return by_name


def _plugin_list(value: Any) -> Any:
    value = plain_data(value)
    if isinstance(value, dict):
        return [{name: config} for name, config in value.items()]
    return listed(value)


def _with_numbers(value: Any, key: str = "") -> Any:
    """A quoted `limit: "2"` is the number."""
    if isinstance(value, dict):
        return {name: _with_numbers(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_numbers(item, key) for item in value]
    is_number = isinstance(value, str) and value.isascii() and value.removeprefix("-").isdecimal()
    return int(value[:20]) if is_number and key in ("limit", "exit_status") else plain_data(value)


def _without_floats(value: Any) -> Any:
    """The schema refuses `3.9` in a matrix, where every value ends up as text anyway."""
    if isinstance(value, dict):
        return {name: _without_floats(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_floats(item) for item in value]
    return repr(value) if isinstance(value, float) else plain_data(value)


def _skip(value: Any) -> Any:
    """To Buildkite any text is a reason, so `skip: no` would skip the step."""
    if isinstance(value, str) and value.lower() in ("no", "off", "n"):
        raise ValueError(f'Buildkite takes "{value}" for a reason to skip; write false')
    return plain_data(value)


def _branches(value: Any) -> Any:
    """`1.5` is the name of a branch."""
    if isinstance(value, (list, tuple)):
        return [_branches(item) for item in value]
    return repr(value) if type(value) in (int, float) else plain_data(value)


def _dependencies(value: Any) -> list[Any]:
    return [
        item if isinstance(item, dict | Dependency) else {"step": item} for item in listed(value)
    ]


class Dependency(Model):
    step: Text = required("A job, a group, a setup step or a key.")
    allow_failure: Flag = field("Run even if that step fails.", False)
    if_selected: Flag = field("Wait for that step if it runs, but do not make it run.", False)

    @property
    def edge(self) -> Edge:
        return Edge(self.step, self.allow_failure, self.if_selected)


Agents = Annotated[dict[str, Text | None], Converted(_agent_tags, {"type": ["object", "array"]})]
Plugins = Annotated[list[Any], Converted(_plugin_list, {})]
Rules = Annotated[Any, Converted(_with_numbers)]
Matrix = Annotated[Any, Converted(_without_floats)]
Skip = Annotated[Any, Converted(_skip)]
Branches = Annotated[Any, Converted(_branches)]
Dependencies = Annotated[tuple[Dependency, ...], Converted(_dependencies, {})]


class CommonFields(StepModel):
    """What steps and groups have in common."""

    label: Text | None = field(
        "What Buildkite shows, exactly as written. Defaults to the name.",
        traits=Trait.ANY_STEP | Trait.NOT_THE_WORK,
    )
    key: Text | None = field(
        "The step key, in place of the one derived from the name.",
        traits=Trait.ANY_STEP | Trait.NOT_THE_WORK,
    )
    depends_on: Dependencies | None = field(
        "Jobs, groups or keys that must pass first.",
        traits=Trait.ANY_STEP | Trait.KEPT_WHEN_EMPTY | Trait.ADDITIVE,
    )
    allow_dependency_failure: FlagOrVariable | None = field(
        "Run even if a dependency fails.", traits=Trait.ANY_STEP
    )
    if_: Text | None = field(
        "A Buildkite conditional; false leaves the step out.",
        alias="if",
        traits=Trait.ANY_STEP | Trait.CONDITION,
    )
    if_changed: Data = field(
        "Globs for the agent's own change filter.",
        traits=Trait.COMMAND | Trait.TRIGGER | Trait.CONDITION,
    )
    skip: Skip = field(
        "true, or a reason of up to 70 characters, to skip the step.",
        traits=Trait.COMMAND | Trait.TRIGGER | Trait.CONDITION,
    )
    notify: Data = field("Buildkite notifications.", traits=Trait.ADDITIVE | Trait.NOT_THE_WORK)


class StepFields(CommonFields):
    type: Text | None = field(
        "Buildkite's explicit step type. Rarely needed.", traits=Trait.ANY_STEP
    )
    branches: Branches = field(
        "Branch patterns. Cannot be combined with `if`.", traits=Trait.ANY_STEP | Trait.CONDITION
    )

    commands: Texts | None = field("Lines of one shell script, exactly as the shell gets them.")
    agents: Agents | None = field(
        "Agent tags. `{}` means any agent of the default queue.", traits=Trait.ADDITIVE
    )
    timeout_in_minutes: NumberOrVariable | None = field(
        "How long the job may run.", traits=Trait.NOT_THE_WORK
    )
    artifact_paths: Texts | None = field(
        "Globs of files to upload, relative to the checkout.", traits=Trait.NOT_THE_WORK
    )
    env: TextMap | None = field(
        "Environment variables. Upload expands `$X`; `$$` is a dollar.", traits=Trait.ADDITIVE
    )
    image: Text | None = field("The container image.")
    plugins: Plugins | None = field(
        "Buildkite plugins, placed before the runner's own.", traits=Trait.ADDITIVE
    )
    parallelism: NumberOrVariable | None = field(
        "The number of shards.", traits=Trait.COMMAND | Trait.TRIGGER
    )
    matrix: Matrix = field("A Buildkite build matrix.", traits=Trait.KEPT_WHEN_EMPTY)
    soft_fail: Rules = field(
        "true, or the exit statuses that do not fail the build.",
        traits=Trait.COMMAND | Trait.TRIGGER | Trait.NOT_THE_WORK,
    )
    retry: Rules = field(
        "Automatic and manual retry rules.", traits=Trait.KEPT_WHEN_EMPTY | Trait.NOT_THE_WORK
    )
    priority: NumberOrVariable | None = field(
        "Higher priorities get an agent first.", traits=Trait.NOT_THE_WORK
    )
    concurrency: NumberOrVariable | None = field("How many jobs of the group may run at once.")
    concurrency_group: Text | None = field("The organization-wide name of the concurrency group.")
    concurrency_method: Text | None = field("ordered or eager.")
    cancel_on_build_failing: FlagOrVariable | None = field(
        "Cancel once the build is failing.", traits=Trait.NOT_THE_WORK
    )
    cache: Data = field("Cache volumes on hosted agents.")
    checkout: Data = field("How the agent checks out the repository.")
    secrets: Data = field("Buildkite secrets to put in the environment.")
    signature: Data = field("A step signature.", traits=Trait.NOT_THE_WORK)

    wait: Text | None = field(
        "Makes this a wait step. The value, its label, may be empty.",
        traits=Trait.WAIT | Trait.KEPT_WHEN_EMPTY,
    )
    continue_on_failure: FlagOrVariable | None = field(
        "Pass a wait step even after a failure.", traits=Trait.WAIT
    )

    block: Text | None = field(
        "Makes this a block step, with this label.", traits=Trait.BLOCK | Trait.KEPT_WHEN_EMPTY
    )
    input: Text | None = field(
        "Makes this an input step, with this label.", traits=Trait.INPUT | Trait.KEPT_WHEN_EMPTY
    )
    prompt: Text | None = field(
        "The text in the dialog of a block or input step.", traits=Trait.BLOCK | Trait.INPUT
    )
    submit: Text | None = field(
        "The text on the button of that dialog.", traits=Trait.BLOCK | Trait.INPUT
    )
    fields: Data = field("What a block or input step asks for.", traits=Trait.BLOCK | Trait.INPUT)
    blocked_state: Text | None = field(
        "The build's state while blocked.", traits=Trait.BLOCK | Trait.INPUT
    )
    allowed_teams: Data = field(
        "The teams that may unblock the step.", traits=Trait.BLOCK | Trait.INPUT
    )

    trigger: Text | None = field(
        "Makes this a trigger step for the pipeline with this slug.", traits=Trait.TRIGGER
    )
    build: DataMap | None = field("The attributes of the triggered build.", traits=Trait.TRIGGER)
    async_: FlagOrVariable | None = field(
        "Do not wait for the triggered build.", alias="async", traits=Trait.TRIGGER
    )


class PipelineFields(Layered):
    """What stands beside `steps` in a pipeline."""

    env: TextMap | None = field("Environment variables for the whole build.")
    agents: Agents | None = field("Default agent tags.")
    image: Text | None = field("The default container image.")
    priority: NumberOrVariable | None = field("The default priority.")
    cache: Data = field("The default cache volumes on hosted agents.")
    notify: Data = field("Notifications about the build.")
    secrets: Data = field("Buildkite secrets for every step.")
    checkout: Data = field("How agents check out the repository.")
    passthrough: DataMap | None = field("Top-level keys that pipegen does not know, sent as given.")

    @classmethod
    def buildkite_names(cls) -> list[str]:
        return [name for name in cls.spellings() if name != "passthrough"]

    @field_validator("passthrough")
    @classmethod
    def _replaces_no_field(cls, given: dict[str, Any] | None) -> dict[str, Any] | None:
        for name in (name for name in given or () if name in ("steps", *cls.buildkite_names())):
            raise ValueError(f"it would replace {name}")
        return given
