"""Which job file each new job goes into: one for each group or area."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, pairwise, takewhile
from pathlib import PurePosixPath

from pipegen.importer.decide.draft import Match
from pipegen.importer.model import SourcePipeline, SourceStep
from pipegen.importer.names import Names, label_of, label_words

NO_AREA = "other"

_FOLDER = "platforms/jobs/"
_ONLY_FILE = "main"
_FEW_JOBS = 10
_WORTH_A_SECOND_FILE = 4


def areas_of(
    pipelines: Sequence[SourcePipeline], groups: Mapping[SourceStep, Match]
) -> dict[SourceStep, str]:
    """A step outside a group counts to the one whose name starts as its label does."""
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
                areas[step] = nearest.get(next(iter(label_words(label_of(step))), ""), NO_AREA)
    return dict.fromkeys(areas, NO_AREA) if len(areas) <= _FEW_JOBS else areas


def job_files(
    jobs: Sequence[Match], areas: Mapping[SourceStep, str], taken: Collection[str]
) -> dict[str, list[Match]]:
    """Files are read in the order of their names, so they get numbers if their order needs it."""
    runs: list[tuple[str, list[Match]]] = []
    seen = set()
    for area, found in groupby(jobs, key=lambda job: areas[job.typical[1]]):
        run = list(found)
        if area in seen and (area == runs[-1][0] or len(run) < _WORTH_A_SECOND_FILE):
            runs[-1][1].extend(run)
        else:
            runs.append((area, run))
        seen.add(area)
    stems = [area for area, _ in runs]
    if stems == [NO_AREA]:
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


def read_between(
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
