"""What a project asks of `check`: rule severities, waivers, contracts and the lock."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, model_validator

from pipegen.catalog.layered import StepModel
from pipegen.catalog.model import (
    ByName,
    Count,
    Data,
    Flag,
    Model,
    Text,
    TextMap,
    Texts,
    Trait,
    field,
)
from pipegen.catalog.reader import is_null
from pipegen.catalog.tests import TestSettings

SCHEMA_WAIVER = "schema"
"""Lets one job past the official schema, for a field that Buildkite has and the schema lacks."""

RuleSetting = Annotated[
    Literal["error", "warning", "off"],
    BeforeValidator(lambda value: str(value).lower()),
]


class WaiverFields(StepModel):
    waive: TextMap | None = field(
        "Rules that do not apply to this job, each with the reason.", traits=Trait.ANY_STEP
    )

    def waives(self, rule: str) -> bool:
        """A waiver without a reason does not count."""
        return bool((self.waive or {}).get(rule, "").strip())


class LockSettings(Model):
    totals: Flag = field("Keep each pipeline's job count and render hash in the lock.", True)


class Selector(Model):
    """A job matches if it has one of the values of each field that is given. `*` is a wildcard."""

    platform: Texts = field("Platforms.", ())
    level: Texts = field("Levels.", ())
    group: Texts = field("Names of groups.", ())
    name: Texts = field("Names of jobs.", ())


class Contract(Model):
    reason: Text | None = field("Why the contract exists. Its findings say so.")
    match: Selector | None = field("The jobs that it is about. Default: all.")
    require: ByName[Data] = field("Fields that each job must have, with the values allowed.", {})
    forbid: ByName[Data] = field("Fields, or values of them, that no job may have.", {})
    require_command: Texts = field("Regular expressions that each job's script must match.", ())
    forbid_command: Texts = field("Regular expressions that no job's script may match.", ())
    max_jobs: Count | None = field("The most such jobs in one pipeline, counting shards.")
    max_gpu_minutes: Count | None = field("The most GPU-minutes that they may take in one.")
    counterpart_on: Texts = field("Platforms on which each must run or be `unsupported`.", ())
    require_tests: Text | None = field(
        "Marks, as for `-m`. One of the jobs must run each such test."
    )

    @model_validator(mode="before")
    @classmethod
    def _asks_for_something(cls, given: Any) -> Any:
        if not given or (isinstance(given, dict) and given.keys() <= {"reason", "match"}):
            raise ValueError("a contract must require, forbid or cap something")
        return given


class PolicySettings(Model):
    rules: dict[str, RuleSetting] = field("The severity of rules and contracts, by name.", {})
    contracts: dict[str, Contract] = field("The project's own rules, by name.", {})
    lock: LockSettings | None = field("What the lock holds.")
    tests: TestSettings | None = field(
        "With this section, `check` fails on tests that no job runs."
    )

    @model_validator(mode="before")
    @classmethod
    def _keeps_empty_tests(cls, given: Any) -> Any:
        """`tests:` alone turns the check on, so it is not the same as leaving it out."""
        is_empty = isinstance(given, dict) and "tests" in given and is_null(given["tests"])
        return {**given, "tests": {}} if is_empty else given
