"""Groups the changes of single steps, so that one edit of an author is shown once."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from pipegen.data import grouped
from pipegen.lock.snapshot import PartName
from pipegen.review.diff.model import Edit, EditCase, StepChange, StepPlace

_MANY_JOBS = 6
"""When this many jobs change in the same way, it was probably one edit."""


class ChangedStep(NamedTuple):
    names: Sequence[str]
    """Its key, label and name."""
    is_planned: bool
    """Whether it comes from a catalogue, and not from a rendered file."""
    is_inherited: bool
    """Whether the change comes from hardware, defaults or a template, not from its own entry."""


Steps = Mapping[StepPlace, ChangedStep]


def group_changes(changes: Sequence[StepChange], steps: Steps) -> tuple[StepChange, ...]:
    kinds = grouped(changes, lambda change: change.kind)
    return (
        *_merge_many(_merge_pipelines(kinds.get("added", ()))),
        *_merge_many(_merge_pipelines(kinds.get("removed", ()))),
        *_merge_pipelines(kinds.get("renamed", ())),
        *_merge_pipelines(kinds.get("moved", ())),
        *_merge_edits(kinds.get("changed", ()), steps),
    )


def names_in(places: Iterable[StepPlace]) -> list[PartName]:
    return list(dict.fromkeys(place.part for place in places))


def pipelines_in(places: Iterable[StepPlace]) -> list[str]:
    return list(dict.fromkeys(place.pipeline for place in places))


def _merge_pipelines(changes: Iterable[StepChange]) -> Iterator[StepChange]:
    for alike in grouped(changes, lambda c: (c.places[0].part, c.old_name, c.follows)).values():
        by_field = grouped(_cases(alike), lambda case: case.field_change.field)
        edits = tuple(by_field.values())
        yield replace(alike[0], places=_places(alike), edits=edits)


def _merge_many(changes: Iterable[StepChange]) -> Iterator[StepChange]:
    """Many jobs that come or go together, as with a new level or platform, are one change."""
    for alike in grouped(changes, lambda change: tuple(pipelines_in(change.places))).values():
        yield from (
            [StepChange(alike[0].kind, _places(alike))] if len(alike) >= _MANY_JOBS else alike
        )


def _merge_edits(changes: Iterable[StepChange], steps: Steps) -> Iterator[StepChange]:
    """Changes from hardware, defaults or templates come first, then those of single jobs."""
    inherited = {place for place, step in steps.items() if step.is_inherited}
    is_from_files = not any(step.is_planned for step in steps.values())
    shared: list[list[Edit]] = []
    own: list[Edit] = []
    for cases in grouped(_cases(changes), lambda case: case.field_change.field).values():
        edits = _edits(cases, steps)
        is_widespread = is_from_files and len(_names(edits)) >= _MANY_JOBS
        together: list[Edit] = []
        for edit in edits:
            is_own = len(_names([edit])) == 1 and inherited.isdisjoint(_places(edit))
            (own if is_own and not is_widespread else together).append(edit)
        shared += [together] if together else []
    for fields in grouped(shared, lambda edits: frozenset(_names(edits))).values():
        yield _changed(list(chain(*fields)))
    yield from map(_changed, grouped(own, lambda edit: edit[0].places[0].part).values())


def _edits(cases: Iterable[EditCase], steps: Steps) -> list[Edit]:
    def ignoring_names(alike: list[EditCase]) -> Hashable:
        """A template may write each job's key, label or name into what it adds."""
        places = _places(alike)
        texts = [text for pair in alike[0].field_change.replacements for text in pair]
        if len(names_in(places)) == 1:
            for name in steps[places[0]].names:
                texts = [text.replace(name, "\0") for text in texts]
        return tuple(texts)

    by_replacements = grouped(cases, lambda case: case.field_change.replacements).values()
    return [list(chain(*lists)) for lists in grouped(by_replacements, ignoring_names).values()]


def _cases(changes: Iterable[StepChange]) -> list[EditCase]:
    single = (case for change in changes for edit in change.edits for case in edit)
    alike = grouped(single, lambda case: case.field_change.identity).values()
    return [EditCase(cases[0].field_change, _places(cases)) for cases in alike]


def _changed(edits: Sequence[Edit]) -> StepChange:
    return StepChange("changed", _places(chain(*edits)), tuple(edits))


def _names(edits: Iterable[Edit]) -> list[PartName]:
    return names_in(_places(chain(*edits)))


def _places(holders: Iterable[StepChange | EditCase]) -> tuple[StepPlace, ...]:
    return tuple(dict.fromkeys(place for holder in holders for place in holder.places))
