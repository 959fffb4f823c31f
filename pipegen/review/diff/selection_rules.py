"""Edits to the selection rules, which decide whether a job runs but change no rendered step."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from pipegen.buildkite.build import USUAL_DEFAULT_BRANCH, Build
from pipegen.buildkite.conditions import ConditionError, holds
from pipegen.catalog.changes import RUN_ALL_WHEN
from pipegen.data import grouped, without
from pipegen.inventory.collection.suite import Suite
from pipegen.lock.differences import ABSENT, differences
from pipegen.lock.selection_rules import change_rules, written_paths, written_rules
from pipegen.lock.snapshot import PartName
from pipegen.plan.model import Plan, PlannedJob
from pipegen.project import LoadedProject
from pipegen.repository.links import tracked_index
from pipegen.repository.paths import PathPattern
from pipegen.repository.tree import Tree
from pipegen.review.diff.fields import FieldChange
from pipegen.review.diff.model import FileEffect, RuleChanges, RuleEdit
from pipegen.review.diff.sides import Side
from pipegen.selection.inputs import ChangedInputs, script_of_job
from pipegen.selection.watching import watched
from pipegen.text.secrets import Secrets

Renames = Mapping[str, Mapping[PartName, PartName]]
"""For each pipeline, the new name for each old one."""
_TEXT = r"""["']([^"']*)["']"""
_LABEL = re.compile(rf"labels\s+includes\s+{_TEXT}")
_BRANCH = re.compile(rf"build\.branch\s*[=!]=\s*{_TEXT}")
_VARIABLE = re.compile(rf"env\(\s*{_TEXT}\s*\)\s*[=!]=\s*{_TEXT}")


class _Job(NamedTuple):
    """A job or setup step that a pipeline has on both sides."""

    pipeline: str
    old: PlannedJob
    new: PlannedJob
    plan: Plan
    """The plan of the newer side."""


def compare_rules(base: Side, head: Side, renames: Renames, secrets: Secrets) -> RuleChanges:
    """Only the pipelines in `renames` are compared."""
    old, new = base.project, head.project
    if old is None or new is None or old is new:
        return RuleChanges()
    jobs = [job for job in _shared_jobs(old, new, renames) if job.pipeline in renames]
    of_levels = (edit for edit in _level_edits(old, new) if edit.pipelines[0] in renames)
    found = [*of_levels, *_path_set_edits(old, new), *_source_edits(jobs)]
    alike = grouped(found, lambda edit: edit.field_change.identity).values()
    edits = tuple(_merged(each, secrets) for each in alike)
    effects = _file_effects(old, new, jobs, head.tree) if edits and head.tree else ()
    return RuleChanges(edits, tuple(effects))


def _shared_jobs(old: LoadedProject, new: LoadedProject, renames: Renames) -> Iterator[_Job]:
    for platform in new.catalog.platforms:
        for level, plan in new.plans_of(platform).items():
            if old_plan := old.plans_of(platform).get(level):
                pipeline, now = (
                    f"{platform}/{level}",
                    {PartName.of(job): job for job in plan.jobs()},
                )
                for job in old_plan.jobs():
                    name = renames.get(pipeline, {}).get(PartName.of(job), PartName.of(job))
                    if name in now:
                        yield _Job(pipeline, job, now[name], plan)


def _level_edits(old: LoadedProject, new: LoadedProject) -> Iterator[RuleEdit]:
    for platform in new.catalog.platforms:
        for level in new.plans_of(platform):
            after = written_rules(new, platform, level)
            older = [name for name in new.catalog.platforms if level in old.plans_of(name)]
            if platform in older:
                before = written_rules(old, platform, level)
            elif any(written_rules(new, other, level) == after for other in older):
                continue  # a new pipeline that follows the same rules as an older one
            else:
                before = without(after, "when", "parts")
            for path, was, now in differences({"parts": {}, **before}, {"parts": {}, **after}):
                change = FieldChange(".".join(map(str, path)), was, now)
                yield RuleEdit(change, (f"{platform}/{level}",))


def _path_set_edits(old: LoadedProject, new: LoadedProject) -> Iterator[RuleEdit]:
    def path_sets(project: LoadedProject) -> dict[str, list[str]]:
        settings, sets = project.catalog.settings, project.expansion.path_sets
        return {
            f"paths.{name}": written_paths(sets.expand([name], settings.location))
            for name in settings.model.paths
        }

    for (name,), was, now in differences(path_sets(old), path_sets(new)):
        yield RuleEdit(FieldChange(str(name), was, now))


def _source_edits(jobs: list[_Job]) -> Iterator[RuleEdit]:
    """Edits to a job's own `sources`. An edit to a path set is listed once, elsewhere."""
    for pipeline, old, new, _ in jobs:
        if old.spec.sources != new.spec.sources:
            was, now = written_paths(old.sources), written_paths(new.sources)
            if was != now:
                change = FieldChange("sources", was or ABSENT, now or ABSENT)
                yield RuleEdit(change, (pipeline,), (new.name,))


def _merged(edits: list[RuleEdit], secrets: Secrets) -> RuleEdit:
    """Join equal edits of several pipelines and jobs, and add the builds that they affect."""
    change = edits[0].field_change
    merged = RuleEdit(
        replace(change, before=secrets.hide(change.before), after=secrets.hide(change.after)),
        tuple(dict.fromkeys(name for edit in edits for name in edit.pipelines)),
        tuple(dict.fromkeys(name for edit in edits for name in edit.jobs)),
    )
    kind = change.field.partition(".")[0]
    if kind not in ("when", "parts", "run_all_when"):
        return merged
    default = RUN_ALL_WHEN if kind == "run_all_when" else "false"
    was, now = (default if text is ABSENT else text for text in (change.before, change.after))
    lost, gained = secrets.hide(_affected_builds(was, now))
    return replace(merged, lost_builds=lost, gained_builds=gained)


def _file_effects(
    old: LoadedProject, new: LoadedProject, jobs: list[_Job], tree: Tree
) -> Iterator[FileEffect]:
    """Both sides' rules are applied to the files of the newer side. Losses come first."""
    index = tracked_index(tree)
    rules = cache(change_rules)

    @cache
    def files(project: LoadedProject, platform: str, sources: tuple[PathPattern, ...]) -> int:
        return watched(index, sources, rules(project, platform), tracked=index)

    suite = cache(lambda settings: Suite(tree, settings))

    @cache
    def inputs(project: LoadedProject, platform: str) -> ChangedInputs:
        own = suite(project.catalog.settings.model.tests)
        return ChangedInputs.of_any_change(project, platform, own)

    lost: dict[int, list[_Job]] = {}
    gained: dict[int, list[_Job]] = {}
    # A setup step without sources runs whenever a job needs it.
    for job in (j for j in jobs if j.new.does_work or (j.old.sources and j.new.sources)):
        was, now = (
            files(old, job.old.platform, job.old.sources),
            files(new, job.new.platform, job.new.sources),
        )
        before, after = inputs(old, job.old.platform), inputs(new, job.new.platform)
        has_sources = job.old.sources or job.new.sources
        if was != now or (has_sources and not before.has_rules_of(after)):
            # A job also runs for its inputs.
            script = script_of_job(new, job.plan, job.new)
            was |= index.bits_of(each.path for each in before.of(script))
            now |= index.bits_of(each.path for each in after.of(script))
        changed = was ^ now
        for affected, side in ((lost, was), (gained, now)):
            if changed & side:
                affected.setdefault(changed & side, []).append(job)
    for is_gain, affected in ((False, lost), (True, gained)):
        for changed, alike in affected.items():
            names = tuple(dict.fromkeys(job.new.name for job in alike))
            pipelines = tuple(dict.fromkeys(job.pipeline for job in alike))
            yield FileEffect(names, pipelines, is_gain, index.members(changed))


def _affected_builds(before: str, after: str) -> tuple[list[str], list[str]]:
    """The sample builds that match only the old condition, and those that match only the new."""
    both = f"{before}\n{after}"
    kinds = _sample_builds(both)
    lost: dict[str, list[str]] = {}
    gained: dict[str, list[str]] = {}
    try:
        for kind, plain in kinds.items():
            for detail, build in _variations(both, plain):
                was, now = holds(before, build), holds(after, build)
                found = gained if now else lost
                # "a pull request" already covers "a pull request with the label x".
                if was != now and kind not in found.get("", ()):
                    found.setdefault(detail, []).append(kind)
    except ConditionError:
        return [], []  # `check` reports it

    def described(found: dict[str, list[str]]) -> list[str]:
        return [
            kind + detail
            for detail, own in found.items()
            for kind in (["any build"] if len(own) == len(kinds) else own)
        ]

    return described(lost), described(gained)


def _sample_builds(conditions: str) -> dict[str, Build]:
    main = USUAL_DEFAULT_BRANCH
    push = Build().with_overrides(branch="topic", source="webhook", pull_request="false")
    queue = {"BUILDKITE_MERGE_QUEUE_BASE_BRANCH": main, "BUILDKITE_MERGE_QUEUE_BASE_COMMIT": "0"}
    branches = dict.fromkeys([main, *_BRANCH.findall(conditions)])
    return {
        "a pull request": push.with_overrides(pull_request="1"),
        "a merge queue": push.with_overrides(branch=f"gh-readonly-queue/{main}/pr-1", env=queue),
        **{f"a push to {branch}": push.with_overrides(branch=branch) for branch in branches},
        "a push to another branch": push,
        "a tag": push.with_overrides(tag="v1.0.0"),
        f"a scheduled build of {main}": push.with_overrides(branch=main, source="schedule"),
    }


def _variations(conditions: str, build: Build) -> Iterator[tuple[str, Build]]:
    """The build as it is, and then with each label and variable that the conditions name."""
    yield "", build
    for label in dict.fromkeys(_LABEL.findall(conditions)) if build.pull_request else ():
        yield f" with the label {label}", build.with_overrides(labels=[label])
    for name, value in dict.fromkeys(_VARIABLE.findall(conditions)):
        yield f" with {name}={value}", build.with_overrides(env={name: value})
