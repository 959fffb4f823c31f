"""The jobs: which steps are one job, in which order and file, and what each has to say."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import takewhile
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
from pipegen.importer.decide.files import NO_AREA, areas_of, job_files, read_between
from pipegen.importer.decide.groups import Groups
from pipegen.importer.decide.inheritance import Needs
from pipegen.importer.decide.job_names import JobNames
from pipegen.importer.decide.layering import CANNOT_BE_CLEARED, Need
from pipegen.importer.decide.matching import match_jobs
from pipegen.importer.decide.ordering import has_needed_order, order_jobs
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
        self.not_joined: dict[str, str] = {}
        """The project's jobs that a step is like but cannot join, each with the reason."""
        self._groups = Groups(project, pipelines, needs, join)
        self._names = JobNames(project, needs, self._groups.of)
        self._areas = areas_of(pipelines, self._groups.of)
        plans = project.plans() if join else []
        existing = [job for plan in plans for job in plan.jobs() if not job.is_setup]
        places = {name: place for place, name in enumerate(self._placements)}
        existing.sort(key=lambda job: places[job.name])
        matches = match_jobs(pipelines, existing, self._can_join)
        self.jobs, self.kept_apart = order_jobs(matches, pipelines, self._areas, reorder)
        self._names.give(self.jobs)
        self._files_of_areas: dict[str, str] = {}
        self._written_groups: set[Match] = set()
        self._level_variables: dict[str, dict[str, str]] = {}
        self._keeps_order = not reorder or any(map(has_needed_order, pipelines))
        self.additions = list(self._additions())

    def _can_join(self, step: SourceStep, target: ImportTarget, name: str) -> bool:
        job = self._placements[name]
        need = self._need(step, target, name, job.parts)
        if self._names.is_anothers_key(name, step, target) or not can_extend(job, target, need):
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

    def _additions(self) -> Iterator[Addition]:
        neighbours, files = self._homes_of_new_jobs()
        self._files_of_areas = {
            self._areas[jobs[0].typical[1]]: file for file, jobs in reversed(files.items())
        }
        yield from self._in_new_files(files)
        for job in self.jobs:
            if job.existing:
                yield from self._joined(job)
            elif job in neighbours:
                yield from self._next_to(job, *neighbours[job])

    def _homes_of_new_jobs(
        self,
    ) -> tuple[dict[Match, tuple[str, bool]], dict[str, list[Match]]]:
        """Each new job goes next to a joined job of its group, or else into a new file.

        Gives the neighbour of the former, with whether they go before it, and the new files.
        Where no name for a new file would keep the order, the jobs go next to a joined job too.
        """
        neighbours: dict[Match, tuple[str, bool]] = {}
        files: dict[str, list[Match]] = {}
        in_any_file: list[Match] = []
        taken = self._project.files.names("platforms/jobs")
        for previous, run, following in _runs_of_new_jobs(self.jobs):
            first = list(takewhile(partial(self._belongs_with, previous), run))
            last = list(takewhile(partial(self._belongs_with, following), run[len(first) :][::-1]))
            neighbours |= dict.fromkeys(first, (previous, False))
            neighbours |= dict.fromkeys(last, (following, True))
            if not (middle := [job for job in run if job not in neighbours]):
                continue
            if not self._keeps_order:
                in_any_file += middle
                continue
            own = job_files(middle, self._areas, [*taken, *files])
            bounds = (self._file_of(previous), self._file_of(following))
            if placed := read_between(own, *bounds, [*taken, *files]):
                files |= placed
            else:
                neighbours |= dict.fromkeys(middle, (previous or following, not previous))
        return neighbours, files | (
            job_files(in_any_file, self._areas, taken) if in_any_file else {}
        )

    def _file_of(self, name: str) -> str:
        return name and file_of(self._project, self._placements[name].member.location)

    def _belongs_with(self, name: str, job: Match) -> bool:
        """Whether the new job's group fits the file of one of the project's jobs."""
        if not name:
            return False
        step, home = job.typical[1], self._placements[name]
        group = self._groups.of[step].name if step in self._groups.of else None
        if defaults := [
            p.layer.values["group"] for p in home.from_file if "group" in p.layer.values
        ]:
            return bool(group == defaults[-1])
        file = home.member.location.source
        return (
            not group
            or self._areas[step] == NO_AREA
            or (file.name, group) in self._files_and_groups
        )

    @cached_property
    def _files_and_groups(self) -> set[tuple[str, str | None]]:
        jobs = (job for plan in self._project.plans() for job in plan.jobs() if not job.is_setup)
        return {(self._placements[j.name].member.location.source.name, j.spec.group) for j in jobs}

    def _joined(self, job: Match) -> Iterator[Addition]:
        home, file = self._placements[job.name], self._file_of(job.name)
        comments = {
            target: new_comments(own, home.member.location)
            for target, own in self._comments_of(job).items()
        }
        yield from self._groups_of([job], file)
        yield from extended_job(home, file, self._needs_of(job, home.parts), comments)

    def _next_to(self, job: Match, neighbour: str, is_before: bool) -> Iterator[Addition]:
        file, defaults = self._file_of(neighbour), self._placements[neighbour].from_file
        yield from self._groups_of([job], file)
        needs = with_variables(self._needs_of(job, defaults))
        definition, notes = new_job(needs, self._comments_of(job))
        for what in _PLACE:
            given = getattr(defaults[-1], what) if defaults else None
            if given and given.is_list and list(given.by_name) == definition.get(what):
                del definition[what]
        yield Addition(
            file, ("jobs", job.name), definition, notes, neighbour=(neighbour, is_before)
        )

    def _in_new_files(self, files: Mapping[str, Sequence[Match]]) -> Iterator[Addition]:
        catalog = self._project.catalog
        literal = {job: self._needs_of(job) for jobs in files.values() for job in jobs}
        names = Names(
            [*self._placements, *catalog.jobs, *catalog.bases, *(job.name for job in self.jobs)]
        )
        bases = {job: base for base in find_bases(literal, names) for job in base.needs}
        needs = {
            job: bases[job].needs[job] if job in bases else with_variables(literal[job])
            for job in literal
        }
        if not self._placements:
            everything = (item for own in needs.values() for item in own.items())
            self._level_variables = level_variables(everything, self._main_platform)
        for level, values in self._level_variables.items():
            for name, value in values.items():
                yield Addition(platform_file(self._project), ("levels", level, "vars", name), value)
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
                    yield from self._groups.additions(
                        group, self._files_of_areas.get(group.name, file)
                    )


def _runs_of_new_jobs(jobs: Sequence[Match]) -> Iterator[tuple[str, list[Match], str]]:
    """Each run with the names of the joined jobs before and after it, or "" at either end."""
    previous = ""
    run: list[Match] = []
    for job in jobs:
        if job.existing:
            yield previous, run, job.name
            previous, run = job.name, []
        else:
            run.append(job)
    yield previous, run, ""
