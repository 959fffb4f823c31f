"""The additions to the platform files and the settings, such as hardware and setup steps."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipegen.buildkite.interpolation import preview
from pipegen.importer.decide.defaults import TargetDefaults
from pipegen.importer.decide.definitions import placed_comments
from pipegen.importer.decide.draft import Addition, platform_file, without_repeats
from pipegen.importer.decide.inheritance import FieldDiffs, with_platform_fields
from pipegen.importer.decide.layering import FieldDiff, Slot, fields_by_slot
from pipegen.importer.model import ImportTarget, SourcePipeline, Sources
from pipegen.importer.read.machines import MACHINE_FIELDS
from pipegen.importer.read.pipeline import outside_keys
from pipegen.importer.read.values import without_expressions
from pipegen.plan.model import walk
from pipegen.project import LoadedProject
from pipegen.yaml.comments import Comment
from pipegen.yaml.location import Location


def undeclared_keys(
    project: LoadedProject, sources: Sources, diffs: FieldDiffs, platform: str
) -> list[str]:
    """The keys that the platform's new steps depend on, and that the project does not have."""
    own, plans = project.catalog.platforms[platform].model, project.plans_of(platform)
    known = {*project.catalog.external_keys, *own.external_keys}
    known.update(step.key or "" for step in own.setup.values())
    known.update(step.step.key or "" for step in sources.setup.get(platform, {}).values())
    keys = []
    for pipeline in (p for p in diffs.pipelines.values() if p.target.platform == platform):
        plan = plans.get(pipeline.target.level)
        present = {preview(entry.key) for entry in walk(plan.entries if plan else ())}
        keys += [k for k in outside_keys(pipeline) if k not in known and preview(k) not in present]
    return list(dict.fromkeys(keys))


def new_hardware(project: LoadedProject, sources: Sources, diffs: FieldDiffs) -> Iterator[Addition]:
    """An entry that several platforms use, or none, goes into the settings."""
    plan = diffs.hardware
    users: dict[str, set[str]] = {name: set() for name in plan.new}
    for target, pipeline in diffs.pipelines.items():
        for step in pipeline.jobs():
            chosen = [plan.chosen[step].name] if step in plan.chosen else []
            for name in users.keys() & {*chosen, *step.values.get("movable_to", ())}:
                users[plan.new[name].parent or name].add(target.platform)
    by_entry: dict[str, list[list[Comment]]] = {}
    for name, entry in plan.new.items():
        for own in map(diffs.hardware_comments, entry.steps):
            for field in MACHINE_FIELDS:
                # A variation has no `agents` of its own, so comments on them go to its parent.
                owner = entry.parent if entry.parent and field == "agents" else name
                by_entry.setdefault(owner, []).append([c for c in own if c.path[0] == field])
    for name, entry in plan.new.items():
        root = entry.parent or name
        platforms = users[root] or sources.by_platform.keys() & name.split("-")
        # A platform's own entry of that name would override a shared one.
        is_taken = any(root in project.catalog.hardware(own) for own in project.catalog.platforms)
        homes = sorted(platforms) if len(platforms) == 1 or is_taken else [""]
        usual_counts = plan.new[entry.parent].gpu_counts if entry.parent else [1]
        fields: dict[str, Any] = {"extends": entry.parent} if entry.parent else {}
        fields |= {"gpu_counts": entry.gpu_counts} if entry.gpu_counts != usual_counts else {}
        comments = without_repeats(by_entry.get(name, ()))
        comments += [Comment((), f"# {line}") for line in entry.comment.splitlines()]
        for file in (platform_file(project, home) for home in homes):
            yield Addition(file, ("hardware", name), fields | entry.fields, comments)


def new_gpu_counts(
    project: LoadedProject, sources: Sources, diffs: FieldDiffs
) -> Iterator[Addition]:
    for (platform, name), counts in diffs.hardware.new_counts.items():
        inherited = diffs.inherited[sources.by_platform[platform][0].target]
        own = inherited.platform.hardware.get(name)
        has_list = own is not None and "gpu_counts" in own.model_fields_set
        value = sorted(counts if has_list else diffs.gpu_counts(name, inherited))
        path = ("hardware", name, "gpu_counts")
        yield Addition(platform_file(project, platform), path, value, extends_list=has_list)


def setup_steps(project: LoadedProject, sources: Sources, diffs: FieldDiffs) -> Iterator[Addition]:
    for platform, steps in sources.setup.items():
        for name, step in steps.items():
            fields = diffs.of(step, ImportTarget(platform, ""), name).overrides()
            file = platform_file(project, platform)
            yield Addition(file, ("setup", name), fields, diffs.job_comments(step))


def conditions(project: LoadedProject, sources: Sources) -> Iterator[Addition]:
    """A `when` goes into the settings if all platforms with its level have the same one.

    If some pipeline has no condition, each stays in its platform's file. Otherwise that pipeline's
    platform would inherit a condition, and `--level auto` would pass with no jobs and no error.
    """
    is_complete = all(pipeline.when for pipeline in sources.pipelines)
    for pipeline in (pipeline for pipeline in sources.pipelines if pipeline.when):
        platform, level = pipeline.target
        others = {other.when for other in sources.pipelines if other.target.level == level}
        is_general = is_complete and len(others) == 1 and not project.expansion.placements
        file = platform_file(project, "" if is_general else platform)
        yield Addition(file, ("levels", level, "when"), pipeline.when)


def dialect_settings(project: LoadedProject, sources: Sources) -> Iterator[Addition]:
    """Add the settings that the sources need. A value that the project has stays as it is."""

    def additions(file: str, place: Location, value: Any) -> Iterator[Addition]:
        path = [str(key) for key in place.path]
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from additions(file, place.at(key), inner)
        elif not place.exists():
            yield from [Addition(file, path, value)] if value else []
        elif isinstance(value, list) and path[0] != "paths":
            present = {place.node.text, *(item.value.text for item in place.node.by_key.values())}
            if missing := [item for item in value if item not in present]:
                yield Addition(file, path, missing, extends_list=True)

    for platform, values in sources.settings.items():
        if not platform or platform in sources.by_platform:
            file = platform_file(project, platform)
            yield from additions(file, Location(project.files.source(file)), values)


def top_level_fields(
    project: LoadedProject, sources: Sources, inherited: Mapping[ImportTarget, TargetDefaults]
) -> Iterator[Addition]:
    """Write fields such as `env` once for all platforms, or for one, where their levels agree.

    The empty slot is the settings file. Any other slot starts with a platform.
    """
    diffs = {own.target: _diff(own, inherited[own.target]) for own in sources.pipelines}
    slots: dict[Slot, list[ImportTarget]] = {}
    settings = project.catalog.settings.model
    is_empty = not project.expansion.placements and not settings.pipeline
    if is_empty and len(sources.by_platform) > 1 and _may_share(sources.pipelines):
        slots[()] = list(diffs)
    for platform, pipelines in sources.by_platform.items():
        targets = [pipeline.target for pipeline in pipelines]
        own = inherited[targets[0]]
        maps_to_clear = dict.fromkeys(
            name for target in targets for name in diffs[target].maps_to_clear()
        )
        if maps_to_clear and not own.plans:
            for name in maps_to_clear:
                yield Addition(platform_file(project, platform), ("pipeline", name), None)
            diffs |= {target: diffs[target].with_inherited(maps_to_clear) for target in targets}
        elif not own.plans and not own.platform.pipeline and targets[1:] and _may_share(pipelines):
            slots[platform,] = targets
        slots |= {(platform, "levels", target.level): [target] for target in targets}
    fields = fields_by_slot(diffs, slots)
    comments = placed_comments(
        {own.target: own.comments for own in sources.pipelines}, fields, slots
    )
    for slot, values in fields.items():
        for name, value in values.items():
            size = len(slot) + 1
            notes = [
                c._replace(path=c.path[size:]) for c in comments if c.path[:size] == (*slot, name)
            ]
            yield Addition(
                platform_file(project, *slot[:1]), (*slot[1:], "pipeline", name), value, notes
            )


def _diff(pipeline: SourcePipeline, inherited: TargetDefaults) -> FieldDiff:
    base, wanted = inherited.pipeline_fields(), without_expressions(dict(pipeline.fields))
    return FieldDiff(base, with_platform_fields(base, wanted) if pipeline.is_partial else wanted)


def _may_share(pipelines: Sequence[SourcePipeline]) -> bool:
    """An entry of `env` may read an earlier one. Such an `env` must not be split."""
    envs = {tuple(pipeline.fields.get("env", {}).items()) for pipeline in pipelines}
    return len(envs) == 1 or not any("$" in text for env in envs for _, text in env)
