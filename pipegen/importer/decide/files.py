"""Which job file each new job goes into: one for each group or area."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from pipegen.importer.decide.draft import Match
from pipegen.importer.model import SourcePipeline, SourceStep
from pipegen.importer.names import Names, label_of, label_words

_ONLY_FILE = "main"
_NO_AREA = "other"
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
                areas[step] = nearest.get(next(iter(label_words(label_of(step))), ""), _NO_AREA)
    return dict.fromkeys(areas, _NO_AREA) if len(areas) <= _FEW_JOBS else areas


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
    if stems == [_NO_AREA]:
        targets = {target for job in jobs for target in job.steps}
        stems = ["-".join(targets.pop()) if taken and len(targets) == 1 else _ONLY_FILE]
    names = Names(taken)
    claimed = [
        names.claim(stem, f"{stem}-{run[0].platforms[0]}")
        for stem, (_, run) in zip(stems, runs, strict=True)
    ]
    if len(seen) < len(runs) or claimed != sorted(claimed, key=lambda stem: f"{stem}.yml"):
        width = len(str(len(runs)))
        claimed = [names.claim(f"{n:0{width}}-{stem}") for n, stem in enumerate(stems, 1)]
    return {f"platforms/jobs/{stem}.yml": run for stem, (_, run) in zip(claimed, runs, strict=True)}
