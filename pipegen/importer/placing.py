"""Where in an existing definition the target goes, so that no other pipeline sees it."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from pipegen.importer.editor import Into
from pipegen.importer.model import Target
from pipegen.importer.writer import Commented
from pipegen.plan.placement import Overrides, Placement


def extend_job(job: Placement, target: Target, said: Commented, resets: Collection[str]) -> Into:
    """The patch that makes `job` run at the target too, with the overrides `said`."""
    platform, level = target
    own = said if said.value or said.above else Into()
    on_platform = [
        found for part in (job.own, job.defaults) if part and (found := part.on(platform))
    ]
    levels = job.runs.get(platform, ())
    if list(job.runs) == [platform] and not any(map(_says_anything, on_platform)):
        return Into(levels=_with(job.own.levels, levels, level, own))
    if levels:
        current = job.own.on(platform)
        entry: Any = Into(levels=_with(current and current.levels, levels, level, own))
    elif resets:
        entry = {**dict.fromkeys(resets), "levels": {level: said}}
    elif _shared_levels(job) == [level]:
        entry = own
    else:
        entry = Commented({**said.value, "levels": [level]}, said.above)
    return Into(platforms=_with(job.own.platforms, job.runs, platform, entry))


def can_extend(job: Placement, target: Target, resets: Collection[str]) -> bool:
    parts = [part for part in (job.own, job.defaults) if part]
    if target.platform not in job.runs:
        return not any(part.on(target.platform) for part in parts)
    return not resets and target.level not in job.runs[target.platform]


def _with(choices: object, current: Collection[str], name: str, entry: Any) -> Into:
    """A job that had no list of its own has to repeat the one that it inherited."""
    return Into({known: Into() for known in (() if choices else current)} | {name: entry})


def _says_anything(part: Overrides) -> bool:
    return bool(part.layer.values or part.levels)


def _shared_levels(job: Placement) -> list[str]:
    stack = [part.levels for part in (job.defaults, job.own) if part and part.levels]
    names = dict.fromkeys(name for choices in stack for name in choices.by_name)
    return list(stack[-1].by_name if stack and stack[-1].is_list else names)
