"""Top-level fields such as `env`: once for a platform, or for all, where they agree."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pipegen.importer.decide.definitions import placed
from pipegen.importer.decide.draft import Addition, platform_file
from pipegen.importer.decide.inherited import Inherited
from pipegen.importer.decide.layering import Need, Slot, layered
from pipegen.importer.decide.needs import with_open_fields
from pipegen.importer.model import ImportTarget, SourcePipeline, Sources
from pipegen.importer.read.spelling import without_expressions
from pipegen.project import LoadedProject


def top_level_fields(
    project: LoadedProject, sources: Sources, inherited: Mapping[ImportTarget, Inherited]
) -> Iterator[Addition]:
    """Here a slot is empty for the settings, and starts with the platform for a platform's file."""
    needs = {own.target: _need(own, inherited[own.target]) for own in sources.pipelines}
    slots: dict[Slot, list[ImportTarget]] = {}
    settings = project.catalog.settings.model
    is_empty = not project.expansion.placements and not settings.pipeline
    if is_empty and len(sources.by_platform) > 1 and _may_share(sources.pipelines):
        slots[()] = list(needs)
    for platform, pipelines in sources.by_platform.items():
        targets = [pipeline.target for pipeline in pipelines]
        own = inherited[targets[0]]
        resets = dict.fromkeys(name for target in targets for name in needs[target].resets())
        if resets and not own.plans:
            for name in resets:
                yield Addition(platform_file(project, platform), ("pipeline", name), None)
            needs |= {target: needs[target].above(resets) for target in targets}
        elif not own.plans and not own.platform.pipeline and targets[1:] and _may_share(pipelines):
            slots[platform,] = targets
        slots |= {(platform, "levels", target.level): [target] for target in targets}
    fields = layered(needs, slots)
    comments = placed({own.target: own.comments for own in sources.pipelines}, fields, slots)
    for slot, values in fields.items():
        for name, value in values.items():
            size = len(slot) + 1
            notes = [
                c._replace(path=c.path[size:]) for c in comments if c.path[:size] == (*slot, name)
            ]
            yield Addition(
                platform_file(project, *slot[:1]), (*slot[1:], "pipeline", name), value, notes
            )


def _need(pipeline: SourcePipeline, inherited: Inherited) -> Need:
    base, wanted = inherited.pipeline_fields(), without_expressions(dict(pipeline.fields))
    return Need(base, with_open_fields(base, wanted) if pipeline.is_suite else wanted)


def _may_share(pipelines: Sequence[SourcePipeline]) -> bool:
    """An entry of `env` may read an earlier one, so such an `env` must stay whole and in order."""
    envs = {tuple(pipeline.fields.get("env", {}).items()) for pipeline in pipelines}
    return len(envs) == 1 or not any("$" in text for env in envs for _, text in env)
