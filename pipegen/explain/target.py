"""Which jobs a user means by a name or a step key."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pipegen.data import grouped
from pipegen.findings import refusal, suggest
from pipegen.project import LoadedProject


class NamedJobs(NamedTuple):
    name: str
    jobs: Sequence[str]
    """One job or setup step, or all the variants of a family."""
    pipelines: Collection[tuple[str, str]] = ()
    """For a step key, the platforms and levels that have that key."""


def find_target(project: LoadedProject, wanted: str) -> NamedJobs:
    placed = [
        (job, (platform, level))
        for platform, plans in project.expansion.plans.items()
        for level, plan in plans.items()
        for job in plan.jobs()
    ]
    placements = project.expansion.placements
    names = grouped(placements, lambda name: placements[name].member.family)
    names |= {name: [name] for name in (*placements, *(job.name for job, _ in placed))}
    if wanted not in names and (keyed := [each for each in placed if each[0].key == wanted]):
        name = keyed[0][0].name
        return NamedJobs(name, [name], [pipeline for job, pipeline in keyed if job.name == name])
    found = [name for name in (wanted, *names) if name in names and name.lower() == wanted.lower()]
    if not found:
        raise refusal("unknown-job", f'no job is called "{wanted}"{suggest(wanted, names)}')
    return NamedJobs(found[0], names[found[0]])
