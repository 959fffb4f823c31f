"""Match, order and name the jobs, then make the additions that define them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pipegen.importer.decide.defaults import file_defaults
from pipegen.importer.decide.definitions import can_extend, extended_job, new_job
from pipegen.importer.decide.draft import (
    Addition,
    Match,
    file_of,
    is_editable,
    new_comments,
    platform_file,
)
from pipegen.importer.decide.files import JobHomes, areas_of
from pipegen.importer.decide.groups import Groups
from pipegen.importer.decide.inheritance import FieldDiffs
from pipegen.importer.decide.job_names import JobNames
from pipegen.importer.decide.layering import CANNOT_BE_CLEARED, FieldDiff
from pipegen.importer.decide.matching import match_jobs
from pipegen.importer.decide.ordering import has_required_order, order_jobs
from pipegen.importer.decide.variables import (
    SharedScript,
    find_bases,
    level_variables,
    with_variables,
)
from pipegen.importer.model import ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.names import Names
from pipegen.plan.kinds import FIELDS_OF_KIND
from pipegen.plan.placement import Overrides, Placement
from pipegen.project import LoadedProject
from pipegen.yaml.comments import Comment

_PLACEMENT_FIELDS = ("platforms", "levels")


class Jobs:
    def __init__(
        self,
        project: LoadedProject,
        pipelines: Sequence[SourcePipeline],
        diffs: FieldDiffs,
        *,
        reorder: bool,
        join: bool,
    ) -> None:
        """With `join`, steps may become overrides of the project's jobs."""
        self._project, self._diffs = project, diffs
        self._main_platform = pipelines[0].target.platform
        self._placements = project.expansion.placements
        self._extended = {
            part.layer.location for job in self._placements.values() for part in job.parts[:-1]
        }
        self.not_joined: dict[str, str] = {}
        """The project's jobs that a step matches but cannot join, each with the reason."""
        self._groups = Groups(project, pipelines, diffs, join)
        self._names = JobNames(project, diffs, self._groups.of)
        areas = areas_of(pipelines, self._groups.of)
        plans = project.plans() if join else []
        existing = [job for plan in plans for job in plan.jobs() if not job.is_setup]
        places = {name: place for place, name in enumerate(self._placements)}
        existing.sort(key=lambda job: places[job.name])
        matches = match_jobs(pipelines, existing, self._can_join)
        self.jobs, self.kept_apart = order_jobs(matches, pipelines, areas, reorder)
        self._names.assign(self.jobs)
        self._written_groups: set[Match] = set()
        self._level_variables: dict[str, dict[str, str]] = {}
        keeps_order = not reorder or any(map(has_required_order, pipelines))
        self._homes = JobHomes(project, self.jobs, self._groups.of, areas, keeps_order)
        self.additions = list(self._additions())

    def _can_join(self, step: SourceStep, target: ImportTarget, name: str) -> bool:
        job = self._placements[name]
        diff = self._diff(step, target, name, job.parts)
        if self._names.clashes_with_a_key(name, step, target) or not can_extend(job, target, diff):
            return False
        if obstacle := self._obstacle(job):
            self.not_joined[name] = obstacle
        return not obstacle

    def _obstacle(self, job: Placement) -> str:
        """Why import cannot add to one of the project's jobs, or put new jobs next to it."""
        if job.member.location in self._extended:
            return "other jobs extend those, and would change too"
        if not is_editable(job.member.location):
            return "those use anchors, or list their levels or platforms on several lines"
        defaults = {name for part in job.from_file for name in part.layer.values}
        if fields := sorted(defaults & {*CANNOT_BE_CLEARED, "key", "trigger"}):
            return f"the defaults of their file have `{fields[0]}`"
        return ""

    def _diff(
        self, step: SourceStep, target: ImportTarget, name: str, parts: Sequence[Overrides]
    ) -> FieldDiff:
        layers = [layer for part in parts for layer in part.layers(*target)]
        diff = self._diffs.of(step, target, name, layers)
        group = self._groups.of.get(step)
        return diff.with_wanted(group=group.name) if group else diff

    def _diffs_of(
        self, job: Match, parts: Sequence[Overrides] = ()
    ) -> dict[ImportTarget, FieldDiff]:
        return {t: self._diff(step, t, job.name, parts) for t, step in job.steps.items()}

    def _comments_of(self, job: Match) -> dict[ImportTarget, list[Comment]]:
        return {target: self._diffs.job_comments(step) for target, step in job.steps.items()}

    def _additions(self) -> Iterator[Addition]:
        yield from self._in_new_files(self._homes.new_files)
        for job in self.jobs:
            if job.existing:
                yield from self._joined(job)
            elif job in self._homes.neighbours:
                yield from self._next_to(job, *self._homes.neighbours[job])

    def _file_of(self, name: str) -> str:
        return file_of(self._project, self._placements[name].member.location)

    def _joined(self, job: Match) -> Iterator[Addition]:
        home, file = self._placements[job.name], self._file_of(job.name)
        comments = {
            target: new_comments(own, home.member.location)
            for target, own in self._comments_of(job).items()
        }
        yield from self._groups_of([job], file)
        yield from extended_job(home, file, self._diffs_of(job, home.parts), comments)

    def _next_to(self, job: Match, neighbour: str, is_before: bool) -> Iterator[Addition]:
        file, defaults = self._file_of(neighbour), self._placements[neighbour].from_file
        yield from self._groups_of([job], file)
        diffs = with_variables(self._diffs_of(job, defaults))
        definition, notes = new_job(diffs, self._comments_of(job))
        for what in _PLACEMENT_FIELDS:
            given = getattr(defaults[-1], what) if defaults else None
            if given and given.is_list and list(given.by_name) == definition.get(what):
                del definition[what]
        yield Addition(
            file, ("jobs", job.name), definition, notes, neighbour=(neighbour, is_before)
        )

    def _in_new_files(self, files: Mapping[str, Sequence[Match]]) -> Iterator[Addition]:
        catalog = self._project.catalog
        without_vars = {job: self._diffs_of(job) for jobs in files.values() for job in jobs}
        names = Names(
            [*self._placements, *catalog.jobs, *catalog.bases, *(job.name for job in self.jobs)]
        )
        bases = {job: base for base in find_bases(without_vars, names) for job in base.diffs}
        diffs = {
            job: bases[job].diffs[job] if job in bases else with_variables(without_vars[job])
            for job in without_vars
        }
        if not self._placements:
            everything = (item for own in diffs.values() for item in own.items())
            self._level_variables = level_variables(everything, self._main_platform)
        for level, values in self._level_variables.items():
            for name, value in values.items():
                yield Addition(platform_file(self._project), ("levels", level, "vars", name), value)
        for file, jobs in files.items():
            yield from self._new_file(file, {job: diffs[job] for job in jobs}, bases)

    def _new_file(
        self,
        file: str,
        diffs: Mapping[Match, Mapping[ImportTarget, FieldDiff]],
        bases: Mapping[Match, SharedScript],
    ) -> Iterator[Addition]:
        def define(job: Match, defaults: Mapping[str, Any]) -> tuple[dict[str, Any], list[Comment]]:
            fields = FIELDS_OF_KIND[job.first_step[1].kind]
            below = {name: value for name, value in defaults.items() if name in fields}
            below |= bases[job].fields if job in bases else {}
            own = {
                t: diff.with_inherited({**below, "vars": self._level_variables.get(t.level, {})})
                for t, diff in diffs[job].items()
            }
            return new_job(own, self._comments_of(job))

        without_defaults = [(job.first_step[1].kind, define(job, {})[0]) for job in diffs]
        defaults = file_defaults(without_defaults)
        if defaults:
            yield Addition(file, ["defaults"], defaults)
        yield from self._groups_of(list(diffs), file)
        for job in diffs:
            if job in bases and job is next(iter(bases[job].diffs)):
                yield Addition(file, ("bases", bases[job].name), bases[job].fields)
            definition, notes = define(job, defaults)
            own = {
                k: v
                for k, v in definition.items()
                if k not in _PLACEMENT_FIELDS or defaults.get(k) != v
            }
            extends = {"extends": bases[job].name} if job in bases else {}
            yield Addition(file, ("jobs", job.name), extends | own, notes)

    def _groups_of(self, jobs: Sequence[Match], file: str) -> Iterator[Addition]:
        """A group is defined in the file that is named after it, or else with its first job."""
        for job in jobs:
            for step in job.steps.values():
                group = self._groups.of.get(step)
                if group and group not in self._written_groups:
                    self._written_groups.add(group)
                    home = self._homes.file_of_area.get(group.name, file)
                    yield from self._groups.additions(group, home)
