"""Buildkite's own fields. The official schema judges the insides of the nested ones."""

from __future__ import annotations

from typing import Annotated, Any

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

    @property
    def edge(self) -> Edge:
        return Edge(self.step, self.allow_failure)


Agents = Annotated[dict[str, Text | None], Converted(_agent_tags, {"type": ["object", "array"]})]
Plugins = Annotated[list[Any], Converted(_plugin_list, {})]
Rules = Annotated[Any, Converted(_with_numbers)]
Matrix = Annotated[Any, Converted(_without_floats)]
Skip = Annotated[Any, Converted(_skip)]
Branches = Annotated[Any, Converted(_branches)]
Dependencies = Annotated[tuple[Dependency, ...], Converted(_dependencies, {})]


class CommonFields(StepModel):
    """What steps and groups have in common."""

    label: Text | None = field("What Buildkite shows, exactly as written. Defaults to the name.")
    key: Text | None = field("The step key, in place of the one derived from the name.")
    depends_on: Dependencies | None = field("Jobs, groups or keys that must pass first.")
    allow_dependency_failure: FlagOrVariable | None = field("Run even if a dependency fails.")
    if_: Text | None = field("A Buildkite conditional; false leaves the step out.", alias="if")
    if_changed: Data = field("Globs for the agent's own change filter.")
    skip: Skip = field("true, or a reason of up to 70 characters, to skip the step.")
    notify: Data = field("Buildkite notifications.")


class StepFields(CommonFields):
    type: Text | None = field("Buildkite's explicit step type. Rarely needed.")
    branches: Branches = field("Branch patterns. Cannot be combined with `if`.")

    commands: Texts | None = field("Lines of one shell script, exactly as the shell gets them.")
    agents: Agents | None = field("Agent tags. `{}` means any agent of the default queue.")
    timeout_in_minutes: NumberOrVariable | None = field("How long the job may run.")
    artifact_paths: Texts | None = field("Globs of files to upload, relative to the checkout.")
    env: TextMap | None = field("Environment variables. Upload expands `$X`; `$$` is a dollar.")
    image: Text | None = field("The container image.")
    plugins: Plugins | None = field("Buildkite plugins, placed before the runner's own.")
    parallelism: NumberOrVariable | None = field("The number of shards.")
    matrix: Matrix = field("A Buildkite build matrix.")
    soft_fail: Rules = field("true, or the exit statuses that do not fail the build.")
    retry: Rules = field("Automatic and manual retry rules.")
    priority: NumberOrVariable | None = field("Higher priorities get an agent first.")
    concurrency: NumberOrVariable | None = field("How many jobs of the group may run at once.")
    concurrency_group: Text | None = field("The organization-wide name of the concurrency group.")
    concurrency_method: Text | None = field("ordered or eager.")
    cancel_on_build_failing: FlagOrVariable | None = field("Cancel once the build is failing.")
    cache: Data = field("Cache volumes on hosted agents.")
    checkout: Data = field("How the agent checks out the repository.")
    secrets: Data = field("Buildkite secrets to put in the environment.")
    signature: Data = field("A step signature.")

    wait: Text | None = field("Makes this a wait step. The value, its label, may be empty.")
    continue_on_failure: FlagOrVariable | None = field("Pass a wait step even after a failure.")

    block: Text | None = field("Makes this a block step, with this label.")
    input: Text | None = field("Makes this an input step, with this label.")
    prompt: Text | None = field("The text in the dialog of a block or input step.")
    fields: Data = field("What a block or input step asks for.")
    blocked_state: Text | None = field("The build's state while blocked.")
    allowed_teams: Data = field("The teams that may unblock the step.")

    trigger: Text | None = field("Makes this a trigger step for the pipeline with this slug.")
    build: DataMap | None = field("The attributes of the triggered build.")
    async_: FlagOrVariable | None = field("Do not wait for the triggered build.", alias="async")


class PipelineFields(Layered):
    """What stands beside `steps` in a pipeline."""

    env: TextMap | None = field("Environment variables for the whole build.")
    agents: Agents | None = field("Default agent tags.")
    image: Text | None = field("The default container image.")
    priority: NumberOrVariable | None = field("The default priority.")
    notify: Data = field("Notifications about the build.")
    secrets: Data = field("Buildkite secrets for every step.")
    checkout: Data = field("How agents check out the repository.")
