"""The selection rules: the settings that decide whether a job runs. Buildkite never sees them.

`--changed` applies them, the lock records them and `diff` compares them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pipegen.buildkite.build import Build
from pipegen.buildkite.conditions import ConditionError, holds
from pipegen.catalog.changes import Changes
from pipegen.catalog.load import Catalog, Located
from pipegen.catalog.paths import PathSets
from pipegen.catalog.settings import Level
from pipegen.findings import Finding, PipegenError, raise_errors
from pipegen.plan.expand import scopes_of
from pipegen.project import LoadedProject
from pipegen.repository.paths import PathPattern
from pipegen.yaml.location import Location

Written = str | list[str] | dict[str, str]
"""A rule as plain data, with its spacing and order normalised."""


class Condition(NamedTuple):
    text: str
    location: Location

    def holds(self, build: Build) -> bool:
        try:
            return holds(self.text, build)
        except ConditionError as error:
            raise PipegenError([self.finding(error)]) from None

    def finding(self, error: ConditionError) -> Finding:
        return self.location.finding("bad-condition", str(error), containing=error.fragment)

    def __str__(self) -> str:
        return " ".join(self.text.split())


class LevelRules(NamedTuple):
    """The conditions of one level on one platform."""

    when: Condition | None
    parts: dict[str, Condition]
    run_all_when: Condition


@dataclass(frozen=True)
class ChangeRules:
    """The `changes` of the settings and of one platform, with path sets expanded."""

    settings: Changes
    ignore: tuple[PathPattern, ...]
    run_all: tuple[PathPattern, ...]


def level_rules(catalog: Catalog, platform: str, level: str) -> LevelRules:
    scopes = [each for each in scopes_of(catalog, platform, level) if isinstance(each.model, Level)]
    run_all_when = _condition(scopes, "run_all_when") or _general_run_all(catalog)
    return LevelRules(_condition(scopes, "when"), _parts(scopes), run_all_when)


def level_condition(catalog: Catalog, platform: str, level: str) -> Condition | None:
    return level_rules(catalog, platform, level).when


def all_conditions(catalog: Catalog) -> Iterator[tuple[Condition, str | None, str | None]]:
    """Every condition as it is written, with its level and its entry in `parts`, if any."""
    yield _general_run_all(catalog), None, None
    for _, level, written in catalog.level_entries:
        own = (_condition([written], field) for field in ("when", "run_all_when"))
        yield from ((condition, level, None) for condition in own if condition)
        yield from ((each, level, part) for part, each in _parts([written]).items())


def change_settings(project: LoadedProject) -> Changes:
    return project.catalog.settings.model.changes or Changes()


def change_rules(project: LoadedProject, platform: str) -> ChangeRules:
    settings = project.catalog.settings
    findings: list[Finding] = []
    sets = PathSets(settings.model.paths, settings.location.at("paths"), findings)
    files: list[Located[Any] | None] = [settings, project.catalog.platforms.get(platform)]

    def paths(name: str) -> tuple[PathPattern, ...]:
        return tuple(
            pattern
            for file in files
            if file and file.model.changes
            for pattern in sets.expand(
                getattr(file.model.changes, name), file.location.at("changes", name)
            )
        )

    rules = ChangeRules(change_settings(project), paths("ignore"), paths("run_all"))
    raise_errors(findings)
    return rules


def written_rules(project: LoadedProject, platform: str, level: str) -> dict[str, Written]:
    """The rules of one pipeline by name, without those that have their default.

    A job's own rule is `written_paths(job.sources)`.
    """
    changes, own = change_rules(project, platform), level_rules(project.catalog, platform, level)
    rules: dict[str, Written] = {
        "when": str(own.when or ""),
        "parts": {name: str(condition) for name, condition in own.parts.items()},
        "run_all_when": str(own.run_all_when),
        "changes.ignore": written_paths(changes.ignore),
        "changes.run_all": written_paths(changes.run_all),
        "changes.imports": changes.settings.imports,
        "changes.unselected": changes.settings.unselected,
        "changes.push_base": changes.settings.push_base,
    }
    defaults = Changes()
    return {
        name: rule
        for name, rule in rules.items()
        if rule and rule != getattr(defaults, name.removeprefix("changes."), None)
    }


def written_paths(patterns: Sequence[PathPattern]) -> list[str]:
    return sorted({"!" * pattern.excludes + (pattern.text or ".") for pattern in patterns})


def _condition(scopes: list[Located[Any]], field: str) -> Condition | None:
    for scope in reversed(scopes):
        if (text := getattr(scope.model, field)) is not None:
            return Condition(text, scope.location.at(field))
    return None


def _parts(scopes: list[Located[Any]]) -> dict[str, Condition]:
    return {
        name: Condition(text, scope.location.at("parts", name))
        for scope in scopes
        for name, text in scope.model.parts.items()
    }


def _general_run_all(catalog: Catalog) -> Condition:
    changes = catalog.settings.model.changes or Changes()
    return Condition(changes.run_all_when, catalog.settings.location.at("changes", "run_all_when"))
