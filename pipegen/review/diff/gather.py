"""Entries about single steps become one entry for each edit that an author made."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from pipegen.review.diff.model import Case, Edit, Entry, Place
from pipegen.review.outline import PartName

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

_MANY_JOBS = 6
"""So many jobs alike are more likely one edit than as many."""


def gather(entries: Sequence[Entry]) -> tuple[Entry, ...]:
    kinds = _grouped(entries, lambda entry: entry.kind)
    return (
        *_in_bulk(_across_pipelines(kinds.get("added", ()))),
        *_in_bulk(_across_pipelines(kinds.get("removed", ()))),
        *_across_pipelines(kinds.get("renamed", ())),
        *_across_pipelines(kinds.get("moved", ())),
        *_by_edit(kinds.get("changed", ())),
    )


def names_in(places: Iterable[Place]) -> list[PartName]:
    return list(dict.fromkeys(place.part for place in places))


def pipelines_in(places: Iterable[Place]) -> list[str]:
    return list(dict.fromkeys(place.pipeline for place in places))


def _across_pipelines(entries: Iterable[Entry]) -> Iterator[Entry]:
    for alike in _grouped(entries, lambda e: (e.places[0].part, e.old_name, e.follows)).values():
        by_field = _grouped(_cases(alike), lambda case: case.change.field)
        edits = tuple(Edit(tuple(cases)) for cases in by_field.values())
        yield replace(alike[0], places=_places(alike), edits=edits)


def _in_bulk(entries: Iterable[Entry]) -> Iterator[Entry]:
    """A new level or platform brings many jobs to the same pipelines."""
    for alike in _grouped(entries, lambda entry: tuple(pipelines_in(entry.places))).values():
        yield from [Entry(alike[0].kind, _places(alike))] if len(alike) >= _MANY_JOBS else alike


def _by_edit(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Fields that many jobs share a change in come first, and then each job's own changes."""
    shared: list[list[Edit]] = []
    own: list[Edit] = []
    for cases in _grouped(_cases(entries), lambda case: case.change.field).values():
        edits = _edits(cases)
        # Commands are each job's own business, unless the same is done to them.
        is_sweeping = len(_names(edits)) >= _MANY_JOBS and not cases[0].change.is_commands
        by_reach = _grouped(edits, lambda edit: len(names_in(edit.places)) > 1)
        if is_sweeping:
            shared.append(edits)
        else:
            shared += [[edit] for edit in by_reach.get(True, ())]
            own += by_reach.get(False, ())
    for fields in _grouped(shared, lambda edits: frozenset(_names(edits))).values():
        yield _changed([edit for edits in fields for edit in edits])
    yield from map(_changed, _grouped(own, lambda edit: edit.places[0].part).values())


def _edits(cases: Iterable[Case]) -> list[Edit]:
    by_essence = _grouped(cases, lambda case: case.change.essence)

    def without_name(alike: list[Case]) -> Hashable:
        """A template may write each job's name into what it adds."""
        [name, *others] = names_in(place for case in alike for place in case.places)
        essence = alike[0].change.essence
        if others or not name.name:
            return essence
        return tuple(text.replace(name.name, "\0") for pair in essence for text in pair)

    return [
        Edit(tuple(case for alike in lists for case in alike))
        for lists in _grouped(by_essence.values(), without_name).values()
    ]


def _cases(entries: Iterable[Entry]) -> list[Case]:
    single = (case for entry in entries for edit in entry.edits for case in edit.cases)
    alike = _grouped(single, lambda case: case.change.identity).values()
    return [Case(cases[0].change, _places(cases)) for cases in alike]


def _changed(edits: Sequence[Edit]) -> Entry:
    return Entry("changed", _places(edits), tuple(edits))


def _names(edits: Iterable[Edit]) -> list[PartName]:
    return names_in(_places(edits))


def _places(holders: Iterable[Entry | Edit | Case]) -> tuple[Place, ...]:
    return tuple(dict.fromkeys(place for holder in holders for place in holder.places))


def _grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
