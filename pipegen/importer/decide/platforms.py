"""What goes into the platforms' files and the settings: hardware, setup, conditions and paths."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pipegen.buildkite.interpolation import preview
from pipegen.catalog.changes import RUN_ALL_WHEN
from pipegen.importer.decide.draft import Addition, platform_file, without_repeats
from pipegen.importer.decide.needs import Needs
from pipegen.importer.model import ImportTarget, Sources
from pipegen.importer.read.machines import MACHINE_FIELDS
from pipegen.importer.read.pipeline import outside_keys
from pipegen.plan.model import walk
from pipegen.project import LoadedProject
from pipegen.yaml.comments import Comment

_WRAPPER_COMMENT = [
    Comment(("wrapper",), "# As in the suite's runner, only the last command's status counts."),
    Comment(("wrapper",), "# Name that script in `command`."),
]


def undeclared_keys(
    project: LoadedProject, sources: Sources, needs: Needs, platform: str
) -> list[str]:
    """What the platform's new steps depend on, and the project does not know."""
    own, plans = project.catalog.platforms[platform].model, project.plans_of(platform)
    known = {*project.catalog.external_keys, *own.external_keys}
    known.update(step.key or "" for step in own.setup.values())
    known.update(step.step.key or "" for step in sources.setup.get(platform, {}).values())
    keys = []
    for pipeline in (p for p in needs.pipelines.values() if p.target.platform == platform):
        plan = plans.get(pipeline.target.level)
        present = {entry.key for entry in walk(plan.entries if plan else ())}
        keys += [k for k in outside_keys(pipeline) if k not in known and preview(k) not in present]
    return list(dict.fromkeys(keys))


def new_hardware(project: LoadedProject, sources: Sources, needs: Needs) -> Iterator[Addition]:
    """An entry that belongs to no single platform goes into the settings."""
    plan = needs.hardware
    users: dict[str, set[str]] = {name: set() for name in plan.new}
    for target, pipeline in needs.pipelines.items():
        for step in pipeline.jobs():
            chosen = [plan.chosen[step].name] if step in plan.chosen else []
            for name in users.keys() & {*chosen, *step.values.get("movable_to", ())}:
                users[plan.new[name].parent or name].add(target.platform)
    by_entry: dict[str, list[list[Comment]]] = {}
    for name, entry in plan.new.items():
        for own in map(needs.hardware_comments, entry.steps):
            for field in MACHINE_FIELDS:
                # A variation has no `agents` of its own, so comments on them go to its parent.
                owner = entry.parent if entry.parent and field == "agents" else name
                by_entry.setdefault(owner, []).append([c for c in own if c.path[0] == field])
    for name, entry in plan.new.items():
        root = entry.parent or name
        platforms = users[root] or sources.by_platform.keys() & name.split("-")
        # A platform's own entry of that name would be laid over a shared one.
        is_taken = any(root in project.catalog.hardware(own) for own in project.catalog.platforms)
        homes = sorted(platforms) if len(platforms) == 1 or is_taken else [""]
        usual_counts = plan.new[entry.parent].gpu_counts if entry.parent else [1]
        fields: dict[str, Any] = {"extends": entry.parent} if entry.parent else {}
        fields |= {"gpu_counts": entry.gpu_counts} if entry.gpu_counts != usual_counts else {}
        comments = without_repeats(by_entry.get(name, ()))
        comments += _WRAPPER_COMMENT if "wrapper" in entry.fields else []
        for file in (platform_file(project, home) for home in homes):
            yield Addition(file, ("hardware", name), fields | entry.fields, comments)


def new_gpu_counts(project: LoadedProject, sources: Sources, needs: Needs) -> Iterator[Addition]:
    for (platform, name), counts in needs.hardware.new_counts.items():
        inherited = needs.inherited[sources.by_platform[platform][0].target]
        own = inherited.platform.hardware.get(name)
        has_list = own is not None and "gpu_counts" in own.model_fields_set
        value = sorted(counts if has_list else needs.gpu_counts(name, inherited))
        path = ("hardware", name, "gpu_counts")
        yield Addition(platform_file(project, platform), path, value, extends_list=has_list)


def setup_steps(project: LoadedProject, sources: Sources, needs: Needs) -> Iterator[Addition]:
    for platform, steps in sources.setup.items():
        for name, step in steps.items():
            fields = needs.of(step, ImportTarget(platform, ""), name).overrides()
            file = platform_file(project, platform)
            yield Addition(file, ("setup", name), fields, needs.job_comments(step))


def conditions(project: LoadedProject, sources: Sources) -> Iterator[Addition]:
    """A `when` goes into the settings if all platforms with its level have the same one.

    Not while some platform has none: `--level auto` refuses such a platform only as long as it
    sees no condition at all, and would then pass with no jobs.
    """
    is_complete = all(pipeline.when for pipeline in sources.pipelines)
    for pipeline in (pipeline for pipeline in sources.pipelines if pipeline.when):
        platform, level = pipeline.target
        others = {other.when for other in sources.pipelines if other.target.level == level}
        is_general = is_complete and len(others) == 1 and not project.expansion.placements
        file = platform_file(project, "" if is_general else platform)
        yield Addition(file, ("levels", level, "when"), pipeline.when)
        if whole := pipeline.runs_whole_when:
            # A level's condition replaces that of the settings, so it has to repeat it.
            changes = project.catalog.settings.model.changes
            usual = changes.run_all_when if changes else RUN_ALL_WHEN
            value = whole if whole == "true" else f"{whole} || {usual}"
            file = platform_file(project, platform)
            yield Addition(file, ("levels", level, "run_all_when"), value)


def path_sets(project: LoadedProject, sources: Sources) -> Iterator[Addition]:
    settings, file = project.catalog.settings.model, platform_file(project)
    known = settings.changes.run_all if settings.changes else ()
    if run_all := [path for path in sources.run_all if path not in known]:
        yield Addition(file, ("changes", "run_all"), run_all, extends_list=True)
    for name, paths in sources.path_sets.items():
        if name not in settings.paths:
            yield Addition(file, ("paths", name), list(paths))
