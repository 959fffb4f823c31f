"""The deciding phase as a whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pipegen.importer.decide import platforms
from pipegen.importer.decide.draft import Addition, Match, platform_file
from pipegen.importer.decide.images import with_each_image_once
from pipegen.importer.decide.jobs import Jobs
from pipegen.importer.decide.needs import Needs
from pipegen.importer.decide.top_level import top_level_fields
from pipegen.importer.model import Sources
from pipegen.importer.read.spelling import without_expressions
from pipegen.project import LoadedProject


class CatalogueDraft(NamedTuple):
    additions: Sequence[Addition]
    jobs: Sequence[Match]
    kept_apart: Sequence[Sequence[Match]]
    """Jobs that would be one in another order."""
    external_keys: Mapping[str, Sequence[str]]
    """Those that are new, by platform."""


def decide(
    project: LoadedProject, sources: Sources, *, reorder: bool, join: bool
) -> CatalogueDraft:
    """`project` has the platforms and levels of the sources already."""
    needs = Needs(project, sources)
    jobs = Jobs(project, sources.pipelines, needs, reorder=reorder, join=join)
    keys = {
        name: platforms.undeclared_keys(project, sources, needs, name)
        for name in sources.by_platform
    }
    additions = [
        *platforms.new_hardware(project, sources, needs),
        *platforms.new_gpu_counts(project, sources, needs),
        *platforms.setup_steps(project, sources, needs),
        *platforms.conditions(project, sources),
        *platforms.path_sets(project, sources),
        *top_level_fields(project, sources, needs.inherited),
        *jobs.additions,
    ]
    for platform in sources.by_platform:
        file = platform_file(project, platform)
        if defaults := needs.defaults.get(platform):
            additions.append(Addition(file, ["defaults"], defaults))
        if own := without_expressions(keys[platform]):
            additions.append(Addition(file, ["external_keys"], own, extends_list=True))
    return CatalogueDraft(
        with_each_image_once(project, additions), jobs.jobs, jobs.kept_apart, keys
    )
