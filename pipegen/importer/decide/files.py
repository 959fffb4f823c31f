"""Choose the file of each new job. A group, with the steps that are like it, gets one file."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby, pairwise, takewhile
from pathlib import PurePosixPath

from pipegen.importer.decide.draft import Match, file_of
from pipegen.importer.model import SourcePipeline, SourceStep
from pipegen.importer.names import Names, label_of, label_words
from pipegen.project import LoadedProject

_NO_AREA = "other"
_FOLDER = "platforms/jobs/"
_ONLY_FILE = "main"
_FEW_JOBS = 10
_FEWEST_JOBS_IN_A_SECOND_FILE = 4


class JobHomes:
    """Each new job goes next to a joined job of its group, or else into a new file.

    If no name for a new file would keep the order of the steps, it goes next to a joined job too.
    """

    def __init__(
        self,
        project: LoadedProject,
        jobs: Sequence[Match],
        groups: Mapping[SourceStep, Match],
        areas: Mapping[SourceStep, str],
        keeps_order: bool,
    ) -> None:
        self._project, self._groups, self._areas = project, groups, areas
        self._placements = project.expansion.placements
        self.neighbours: dict[Match, tuple[str, bool]] = {}
        """The joined job that a new one goes next to, and whether the new one goes before it."""
        self.new_files: dict[str, list[Match]] = {}
        others: list[Match] = []
        for previous, run, following in _runs_of_new_jobs(jobs):
            first = list(takewhile(partial(self._belongs_with, previous), run))
            last = takewhile(partial(self._belongs_with, following), reversed(run[len(first) :]))
            self.neighbours |= dict.fromkeys(first, (previous, False))
            self.neighbours |= dict.fromkeys(last, (following, True))
            middle = [job for job in run if job not in self.neighbours]
            if keeps_order and middle:
                self._place_between(previous, middle, following)
            else:
                others += middle
        self.new_files |= _job_files(others, areas, self._taken_files())
        self.file_of_area = {
            areas[own[0].first_step[1]]: file for file, own in reversed(self.new_files.items())
        }

    def _taken_files(self) -> list[str]:
        return [*self._project.files.names("platforms/jobs"), *self.new_files]

    def _place_between(self, previous: str, jobs: Sequence[Match], following: str) -> None:
        earlier, later = (
            name and file_of(self._project, self._placements[name].member.location)
            for name in (previous, following)
        )
        taken = self._taken_files()
        if files := _named_between(_job_files(jobs, self._areas, taken), earlier, later, taken):
            self.new_files |= files
        else:
            self.neighbours |= dict.fromkeys(jobs, (previous or following, not previous))

    def _belongs_with(self, name: str, job: Match) -> bool:
        """Whether the new job's group fits the file of the project's job `name`."""
        if not name:
            return False
        step, home = job.first_step[1], self._placements[name]
        group = self._groups[step].name if step in self._groups else None
        defaults = (part.layer.values for part in reversed(home.from_file))
        if default_group := next((own["group"] for own in defaults if "group" in own), None):
            return bool(group == default_group)
        is_there = (home.member.location.source.name, group) in self._files_and_groups
        return is_there or not group or self._areas[step] == _NO_AREA

    @cached_property
    def _files_and_groups(self) -> set[tuple[str, str | None]]:
        jobs = (job for plan in self._project.plans() for job in plan.jobs() if not job.is_setup)
        return {(self._placements[j.name].member.location.source.name, j.spec.group) for j in jobs}


def areas_of(
    pipelines: Sequence[SourcePipeline], groups: Mapping[SourceStep, Match]
) -> dict[SourceStep, str]:
    """The area of each step: its group, or the group whose name starts like the step's label."""
    by_word: dict[str, str] = {}
    for group in groups.values():
        by_word.setdefault(group.name.partition("-")[0], group.name)
    areas = {}
    for pipeline in pipelines:
        nearest = dict(by_word)
        for step in pipeline.jobs():
            if step in groups:
                areas[step] = nearest[groups[step].name.partition("-")[0]] = groups[step].name
            else:
                areas[step] = nearest.get(next(iter(label_words(label_of(step))), ""), _NO_AREA)
    return dict.fromkeys(areas, _NO_AREA) if len(areas) <= _FEW_JOBS else areas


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


def _job_files(
    jobs: Sequence[Match], areas: Mapping[SourceStep, str], taken: Collection[str]
) -> dict[str, list[Match]]:
    """Files are read in the order of their names, so they get numbers if their order needs it."""
    runs: list[tuple[str, list[Match]]] = []
    seen = set()
    for area, found in groupby(jobs, key=lambda job: areas[job.first_step[1]]):
        run = list(found)
        if area in seen and (area == runs[-1][0] or len(run) < _FEWEST_JOBS_IN_A_SECOND_FILE):
            runs[-1][1].extend(run)
        else:
            runs.append((area, run))
        seen.add(area)
    stems = [area for area, _ in runs]
    if stems == [_NO_AREA]:
        targets = {target for job in jobs for target in job.steps}
        stems = ["-".join(targets.pop()) if taken and len(targets) == 1 else _ONLY_FILE]
    names = Names(PurePosixPath(file).stem for file in taken)
    claimed = [
        names.claim(stem, f"{stem}-{run[0].platforms[0]}")
        for stem, (_, run) in zip(stems, runs, strict=True)
    ]
    if len(seen) < len(runs) or claimed != sorted(claimed, key=lambda stem: f"{stem}.yml"):
        width = len(str(len(runs)))
        claimed = [names.claim(f"{n:0{width}}-{stem}") for n, stem in enumerate(stems, 1)]
    return {f"{_FOLDER}{stem}.yml": run for stem, (_, run) in zip(claimed, runs, strict=True)}


def _named_between(
    files: Mapping[str, list[Match]], earlier: str, later: str, taken: Collection[str]
) -> dict[str, list[Match]] | None:
    """The files, renamed so that they are read between two others. None if no prefix does that.

    `earlier` or `later` may be empty.
    """
    number = "".join(takewhile(str.isdecimal, earlier.removeprefix(_FOLDER)))
    for prefix in ("", "0-", f"{number}z-", "z-"):
        renamed = {file.replace(_FOLDER, _FOLDER + prefix): jobs for file, jobs in files.items()}
        paths = [file.split("/") for file in (earlier, *renamed, later) if file]
        if all(one < other for one, other in pairwise(paths)) and renamed.keys().isdisjoint(taken):
            return renamed
    return None
