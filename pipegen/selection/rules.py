"""The selection rules: all that decides whether a job runs, but never reaches Buildkite.

`--changed` applies them, the lock records them and `diff` compares them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pipegen.catalog.changes import Changes
from pipegen.catalog.paths import PathSets
from pipegen.findings import Finding, raise_errors
from pipegen.project import LoadedProject
from pipegen.repository.paths import PathPattern
from pipegen.selection.levels import level_rules

Written = str | list[str] | dict[str, str]
"""A rule as plain data. Two rules that differ only in spacing or order are written alike."""


@dataclass(frozen=True)
class ChangeRules:
    """The settings' `changes`, with path sets expanded."""

    settings: Changes
    ignore: tuple[PathPattern, ...]
    run_all: tuple[PathPattern, ...]


def change_settings(project: LoadedProject) -> Changes:
    return project.catalog.settings.model.changes or Changes()


def change_rules(project: LoadedProject) -> ChangeRules:
    settings, changes = project.catalog.settings, change_settings(project)
    findings: list[Finding] = []
    sets = PathSets(settings.model.paths, settings.location.at("paths"), findings)
    ignore = sets.expand(changes.ignore, settings.location.at("changes", "ignore"))
    run_all = sets.expand(changes.run_all, settings.location.at("changes", "run_all"))
    raise_errors(findings)
    return ChangeRules(changes, ignore, run_all)


def written_rules(project: LoadedProject, platform: str, level: str) -> dict[str, Written]:
    """The rules of one pipeline by name, without those that have their default.

    A job's own rule is `written_paths(job.sources)`.
    """
    changes, own = change_rules(project), level_rules(project.catalog, platform, level)
    rules: dict[str, Written] = {
        "when": str(own.when or ""),
        "parts": {name: str(condition) for name, condition in own.parts.items()},
        "run_all_when": str(own.run_all_when),
        "changes.ignore": written_paths(changes.ignore),
        "changes.run_all": written_paths(changes.run_all),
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
