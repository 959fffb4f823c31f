"""A long script that several jobs run with other arguments becomes a base that they extend."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pipegen.importer.decide.draft import Match
from pipegen.importer.decide.layering import Need
from pipegen.importer.decide.variables import Script, unified, with_script
from pipegen.importer.model import ImportTarget
from pipegen.importer.names import Names

_FEWEST_LINES_SAVED = 8


class SharedScript(NamedTuple):
    name: str
    fields: dict[str, Any]
    needs: dict[Match, dict[ImportTarget, Need]]
    """Those of the jobs that extend it, with the script in terms of vars."""


def find_bases(
    needs: Mapping[Match, Mapping[ImportTarget, Need]], names: Names
) -> Iterator[SharedScript]:
    by_shape: dict[object, dict[tuple[Match, ImportTarget], Script]] = {}
    for job, own in needs.items():
        scripts = {(job, t): Script.of(need.wanted.get("commands", ())) for t, need in own.items()}
        if len(shapes := {script.shape for script in scripts.values()}) == 1:
            by_shape.setdefault(shapes.pop(), {}).update(scripts)
    for scripts in by_shape.values():
        jobs = list(dict.fromkeys(job for job, _ in scripts))
        if len(jobs) == 1 or not (found := unified(scripts)):
            continue
        commands, variables = found
        lines = sum(command.count("\n") + 1 for command in commands)
        if (len(jobs) - 1) * lines - 2 * len(jobs) < _FEWEST_LINES_SAVED:
            continue
        fields: dict[str, Any] = {"commands": commands}
        if all(needs[job][target].wanted.get("interpolate") for job, target in scripts):
            fields["interpolate"] = True
        changed = {
            job: {
                t: with_script(need, commands, variables[job, t]) for t, need in needs[job].items()
            }
            for job in jobs
        }
        common = [
            w for w in jobs[0].name.split("-") if all(w in job.name.split("-") for job in jobs)
        ]
        wish = "-".join(common or [jobs[0].name])
        yield SharedScript(names.claim(wish, f"{wish}-script"), fields, changed)
