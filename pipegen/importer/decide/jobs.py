"""The jobs: which steps are one job, in which order and file, and what each has to say."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from pipegen.importer.decide.bases import SharedScript, find_bases
from pipegen.importer.decide.defaults import file_defaults
from pipegen.importer.decide.definitions import can_extend, extended_job, new_job
from pipegen.importer.decide.draft import (
    Addition,
    Match,
    file_of,
    new_comments,
    plans_of,
    platform_file,
)
from pipegen.importer.decide.files import areas_of, job_files
from pipegen.importer.decide.groups import Groups
from pipegen.importer.decide.job_names import JobNames
from pipegen.importer.decide.layering import Need
from pipegen.importer.decide.matching import match_jobs
from pipegen.importer.decide.needs import Needs
from pipegen.importer.decide.ordering import order_jobs
from pipegen.importer.decide.variables import level_variables, with_variables
from pipegen.importer.model import ImportTarget, SourcePipeline, SourceStep
from pipegen.importer.names import Names
from pipegen.plan.kinds import FIELDS_OF_KIND
from pipegen.plan.placement import Overrides
from pipegen.project import LoadedProject
from pipegen.yaml.comments import Comment

_PLACE = ("platforms", "levels")


class Jobs:
    def __init__(
        self,
        project: LoadedProject,
        pipelines: Sequence[SourcePipeline],
        needs: Needs,
        *,
        reorder: bool,
        join: bool,
    ) -> None:
        """With `join`, steps may become overrides of the project's jobs."""
        self._project, self._needs = project, needs
        self._main_platform = pipelines[0].target.platform
        self._placements = project.expansion.placements
        self._extended = {
            part.layer.location for job in self._placements.values() for part in job.parts[:-1]
        }
        self._groups = Groups(project, pipelines, needs, join)
        self._names = JobNames(project, needs, self._groups.of)
        self._areas = areas_of(pipelines, self._groups.of)
        plans = plans_of(project) if join else []
        existing = [job for plan in plans for job in plan.jobs() if not job.is_setup]
        places = {name: place for place, name in enumerate(self._placements)}
        existing.sort(key=lambda job: places[job.name])
        matches = match_jobs(pipelines, existing, self._can_join)
        self.jobs, self.kept_apart = order_jobs(matches, pipelines, self._areas, reorder)
        self._names.give(self.jobs)
        self._homes: dict[str, str] = {}
        """The file of each area."""
        self._written_groups: set[Match] = set()
        self._level_variables: dict[str, dict[str, str]] = {}
        is_joined = any(job.existing for job in self.jobs)
        self.additions = list(self._among_existing_jobs() if is_joined else self._in_new_files())

    def _can_join(self, step: SourceStep, target: ImportTarget, name: str) -> bool:
        job = self._placements[name]
        if job.member.location in self._extended:
            return False  # the jobs that extend it would come along
        need = self._need(step, target, name, job.parts)
        return not self._names.is_anothers_key(name, step, target) and can_extend(job, target, need)

    def _need(
        self, step: SourceStep, target: ImportTarget, name: str, parts: Sequence[Overrides]
    ) -> Need:
        layers = [layer for part in parts for layer in part.layers(*target)]
        need = self._needs.of(step, target, name, layers)
        group = self._groups.of.get(step)
        return need.wanting(group=group.name) if group else need

    def _needs_of(self, job: Match, parts: Sequence[Overrides] = ()) -> dict[ImportTarget, Need]:
        return {t: self._need(step, t, job.name, parts) for t, step in job.steps.items()}

    def _comments_of(self, job: Match) -> dict[ImportTarget, list[Comment]]:
        return {target: self._needs.job_comments(step) for target, step in job.steps.items()}

    def _among_existing_jobs(self) -> Iterator[Addition]:
        """To keep the order, a new job goes next to the joined one before it."""
        neighbour, is_before = next(job.name for job in self.jobs if job.existing), True
        for job in self.jobs:
            if job.existing:
                neighbour, is_before = job.name, False
            home = self._placements[neighbour]
            file, comments = file_of(self._project, home.member.location), self._comments_of(job)
            yield from self._groups_of([job], file)
            if job.existing:
                comments = {
                    t: new_comments(own, home.member.location) for t, own in comments.items()
                }
                yield from extended_job(home, file, self._needs_of(job, home.parts), comments)
                continue
            definition, notes = new_job(
                with_variables(self._needs_of(job, home.from_file)), comments
            )
            for what in _PLACE:
                given = getattr(home.from_file[-1], what) if home.from_file else None
                if given and given.is_list and list(given.by_name) == definition.get(what):
                    del definition[what]
            yield Addition(
                file, ("jobs", job.name), definition, notes, neighbour=(neighbour, is_before)
            )

    def _in_new_files(self) -> Iterator[Addition]:
        catalog = self._project.catalog
        literal = {job: self._needs_of(job) for job in self.jobs}
        names = Names(
            [*self._placements, *catalog.jobs, *catalog.bases, *(job.name for job in self.jobs)]
        )
        bases = {job: base for base in find_bases(literal, names) for job in base.needs}
        needs = {
            job: bases[job].needs[job] if job in bases else with_variables(literal[job])
            for job in self.jobs
        }
        if not self._placements:
            everything = (item for own in needs.values() for item in own.items())
            self._level_variables = level_variables(everything, self._main_platform)
        for level, values in self._level_variables.items():
            for name, value in values.items():
                yield Addition(platform_file(self._project), ("levels", level, "vars", name), value)
        taken = [PurePosixPath(name).stem for name in self._project.files.names("platforms/jobs")]
        files = job_files(self.jobs, self._areas, taken)
        self._homes = {self._areas[jobs[0].typical[1]]: f for f, jobs in reversed(files.items())}
        for file, jobs in files.items():
            yield from self._new_file(file, {job: needs[job] for job in jobs}, bases)

    def _new_file(
        self,
        file: str,
        needs: Mapping[Match, Mapping[ImportTarget, Need]],
        bases: Mapping[Match, SharedScript],
    ) -> Iterator[Addition]:
        def define(job: Match, defaults: Mapping[str, Any]) -> tuple[dict[str, Any], list[Comment]]:
            fields = FIELDS_OF_KIND[job.typical[1].kind]
            below = {name: value for name, value in defaults.items() if name in fields}
            below |= bases[job].fields if job in bases else {}
            own = {
                t: need.above({**below, "vars": self._level_variables.get(t.level, {})})
                for t, need in needs[job].items()
            }
            return new_job(own, self._comments_of(job))

        alone = [(job.typical[1].kind, define(job, {})[0]) for job in needs]
        defaults = file_defaults(alone)
        if defaults:
            yield Addition(file, ["defaults"], defaults)
        yield from self._groups_of(list(needs), file)
        for job in needs:
            if job in bases and job is next(iter(bases[job].needs)):
                yield Addition(file, ("bases", bases[job].name), bases[job].fields)
            definition, notes = define(job, defaults)
            own = {k: v for k, v in definition.items() if k not in _PLACE or defaults.get(k) != v}
            extends = {"extends": bases[job].name} if job in bases else {}
            yield Addition(file, ("jobs", job.name), extends | own, notes)

    def _groups_of(self, jobs: Sequence[Match], file: str) -> Iterator[Addition]:
        """A group is defined in the file that is named after it, or else with its first job."""
        for job in jobs:
            for step in job.steps.values():
                group = self._groups.of.get(step)
                if group and group not in self._written_groups:
                    self._written_groups.add(group)
                    yield from self._groups.additions(group, self._homes.get(group.name, file))
