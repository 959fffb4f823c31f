"""Decide everything that the import adds to the catalogue."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pipegen.importer.decide import settings
from pipegen.importer.decide.draft import Addition, Match, platform_file
from pipegen.importer.decide.inheritance import FieldDiffs
from pipegen.importer.decide.jobs import Jobs
from pipegen.importer.model import Sources
from pipegen.importer.names import Names, slug
from pipegen.importer.read.machines import leaves
from pipegen.importer.read.values import without_expressions
from pipegen.project import LoadedProject

_VARIABLE = "images"


class CatalogueDraft(NamedTuple):
    additions: Sequence[Addition]
    jobs: Sequence[Match]
    kept_apart: Sequence[Sequence[Match]]
    """Jobs that would be one if the steps had another order."""
    external_keys: Mapping[str, Sequence[str]]
    """The new entries of `external_keys`, by platform."""
    placeholders: Mapping[str, Sequence[str]]
    """The new hardware entries that the user has to fill in, by platform."""
    not_joined: Mapping[str, str]
    """The project's jobs that a step matches but cannot join, each with the reason."""


def decide(
    project: LoadedProject, sources: Sources, *, reorder: bool, join: bool
) -> CatalogueDraft:
    """`project` must have the platforms and levels of the sources already."""
    diffs = FieldDiffs(project, sources)
    jobs = Jobs(project, sources.pipelines, diffs, reorder=reorder, join=join)
    keys = {
        name: settings.undeclared_keys(project, sources, diffs, name)
        for name in sources.by_platform
    }
    additions = [
        *settings.new_hardware(project, sources, diffs),
        *settings.new_gpu_counts(project, sources, diffs),
        *settings.setup_steps(project, sources, diffs),
        *settings.conditions(project, sources),
        *settings.dialect_settings(project, sources),
        *settings.top_level_fields(project, sources, diffs.inherited),
        *jobs.additions,
    ]
    for platform in sources.by_platform:
        file = platform_file(project, platform)
        if defaults := diffs.defaults.get(platform):
            additions.insert(0, Addition(file, ["defaults"], defaults))
        if own := without_expressions(keys[platform]):
            additions.append(Addition(file, ["external_keys"], own, extends_list=True))
    placeholders = {
        platform: names
        for platform, pipelines in sources.by_platform.items()
        if (names := diffs.hardware.placeholders_of(pipelines))
    }
    additions = _with_image_variables(project, additions)
    return CatalogueDraft(
        additions, jobs.jobs, jobs.kept_apart, keys, placeholders, jobs.not_joined
    )


def _with_image_variables(project: LoadedProject, additions: Sequence[Addition]) -> list[Addition]:
    """An image that is used in several places becomes a var, so a new version takes one edit."""
    uses = Counter(
        value
        for addition in additions
        for path, value in leaves(addition.value, tuple(addition.path))
        if path[-1] == "image" and isinstance(value, str) and "vars." not in value
    )
    names, variables = Names(()), {}
    for image in (image for image, count in uses.items() if count > 1):
        *folders, last = re.sub(r"\$\{?\w+", "", image).split("/")
        name, _, tag = last.partition(":")
        candidates = (slug(f"{name} {more.partition('.')[0]}") for more in ("", tag, *folders))
        claimed = names.claim(
            *(w if w[:1].isalpha() and w.isascii() else "image" for w in candidates)
        )
        variables[image] = claimed.replace("-", "_")
    taken = [project.catalog.settings.model.vars]
    taken += [platform.model.vars for platform in project.catalog.platforms.values()]
    if not variables or any(_VARIABLE in own for own in taken):
        return list(additions)
    return [
        Addition(
            platform_file(project), ("vars", _VARIABLE), {name: i for i, name in variables.items()}
        ),
        *(a._replace(value=_replaced(a.value, variables, a.path[-1])) for a in additions),
    ]


def _replaced(value: Any, variables: Mapping[str, str], key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _replaced(item, variables, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, variables) for item in value]
    is_shared = key == "image" and value in variables
    return f"${{{{ vars.{_VARIABLE}.{variables[value]} }}}}" if is_shared else value
