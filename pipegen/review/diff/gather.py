"""Entries about single steps become one entry for each edit that an author made."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from pipegen.review.diff.model import Case, Edit, Entry, Place
from pipegen.review.snapshot import Part, PartName

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

Versions = Mapping[Place, tuple[Part, Part]]
"""Each changed step, before and after."""

_OWN_ENTRIES = (("jobs",), ("setup",))
_MANY_JOBS = 6
"""So many jobs alike are more likely one edit than as many."""


def gather(entries: Sequence[Entry], versions: Versions) -> tuple[Entry, ...]:
    kinds = _grouped(entries, lambda entry: entry.kind)
    return (
        *_in_bulk(_across_pipelines(kinds.get("added", ()))),
        *_in_bulk(_across_pipelines(kinds.get("removed", ()))),
        *_across_pipelines(kinds.get("renamed", ())),
        *_across_pipelines(kinds.get("moved", ())),
        *_by_edit(kinds.get("changed", ()), versions),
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


def _by_edit(entries: Iterable[Entry], versions: Versions) -> Iterator[Entry]:
    """What comes from hardware, defaults or templates is first, then each job's own changes."""
    inherited = {place for place, parts in versions.items() if _is_untouched(*parts)}
    is_from_files = not any(part.job and part.job.planned for part, _ in versions.values())
    shared: list[list[Edit]] = []
    own: list[Edit] = []
    for cases in _grouped(_cases(entries), lambda case: case.change.field).values():
        edits = _edits(cases, versions)
        is_sweeping = is_from_files and len(_names(edits)) >= _MANY_JOBS
        together: list[Edit] = []
        for edit in edits:
            is_own = len(names_in(edit.places)) == 1 and inherited.isdisjoint(edit.places)
            (own if is_own and not is_sweeping else together).append(edit)
        shared += [together] if together else []
    for fields in _grouped(shared, lambda edits: frozenset(_names(edits))).values():
        yield _changed([edit for edits in fields for edit in edits])
    yield from map(_changed, _grouped(own, lambda edit: edit.places[0].part).values())


def _is_untouched(before: Part, after: Part) -> bool:
    """Whether a job's own entry in the catalogue is known to be as it was."""
    definitions = [
        [layer.values for layer in job.layers.items if layer.location.path[:1] in _OWN_ENTRIES]
        for part in (before, after)
        if (job := part.job and part.job.planned)
    ]
    return before.name == after.name and len(definitions) == 2 and definitions[0] == definitions[1]


def _edits(cases: Iterable[Case], versions: Versions) -> list[Edit]:
    def without_names(alike: list[Case]) -> Hashable:
        """A template may write each job's key, label or name into what it adds."""
        places = _places(alike)
        texts = [text for pair in alike[0].change.essence for text in pair]
        if len(names_in(places)) == 1:
            _, part = versions[places[0]]
            for name in (part.fields.get("key"), part.fields.get("label"), part.name.name):
                if name and isinstance(name, str):
                    texts = [text.replace(name, "\0") for text in texts]
        return tuple(texts)

    by_essence = _grouped(cases, lambda case: case.change.essence).values()
    return [
        Edit(tuple(case for alike in lists for case in alike))
        for lists in _grouped(by_essence, without_names).values()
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
