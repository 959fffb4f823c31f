"""What one request selects on several platforms, for `list`, `explain` and `check`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipegen.findings import Finding, raise_errors
from pipegen.plan.lookup import name_fault
from pipegen.plan.model import Plan
from pipegen.project import LoadedProject
from pipegen.selection.model import Decision, Overview, Request
from pipegen.selection.selector import every_level, select


def select_across(project: LoadedProject, request: Request, platforms: Sequence[str]) -> Overview:
    plans = [every_level(project, platform) for platform in platforms]
    raise_errors(
        Finding.unplaced("unknown-job", fault)
        for name in request.only
        if (fault := name_fault(plans, name))
    )
    decisions: dict[tuple[str, str], list[Decision]] = {}
    platforms_by_note: dict[str, dict[str, None]] = {}
    for own in _requests(request, plans):
        selection = select(project, own)
        for level in selection.plan.levels:
            found = [each for each in selection.decisions if each.job.level in (level, None)]
            decisions[own.platform, level] = found
        for note in selection.notes:
            platforms_by_note.setdefault(note, {})[own.platform] = None
    if request.levels and not decisions:
        platforms_by_note[f"no jobs at {', '.join(request.levels)}"] = dict.fromkeys(platforms)
    notes = (
        note if len(names) == len(platforms) else f"{', '.join(names)}: {note}"
        for note, names in platforms_by_note.items()
    )
    return Overview(request, platforms, decisions, tuple(notes))


def _requests(request: Request, plans: Sequence[Plan]) -> Iterator[Request]:
    """Split a request by platform and level, since some levels cannot be rendered together."""
    for plan in plans:
        own = replace(request, platform=plan.platform)
        if request.levels is None:
            yield own
        elif levels := tuple(level for level in request.levels if level in plan.levels):
            batches = [levels] if request.dedupe else [(level,) for level in levels]
            yield from (replace(own, levels=batch) for batch in batches)
