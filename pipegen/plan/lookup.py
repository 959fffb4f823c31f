"""Which jobs a user means by a name. Every command and the API ask here."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple, TypeVar

from pipegen.findings import Finding, raise_errors, suggest
from pipegen.plan.model import Group, Plan, PlannedJob, members

T = TypeVar("T")

_EMOJI = re.compile(r"(?<!\S):[\w+-]+:")


class StepNames(NamedTuple):
    """What a job or a group can be called."""

    name: str
    key: str = ""
    label: str = ""
    family: str = ""
    """Only for a variant."""
    group: StepNames | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """In lower case: as written, and without emoji, as when it is copied from a build page."""
        label = self.label.lower()
        return (label, " ".join(_EMOJI.sub("", label).split())) if label else ()


def names_in(plan: Plan) -> Iterator[tuple[PlannedJob, StepNames]]:
    for entry in plan.entries:
        group = None
        if isinstance(entry, Group):
            name = entry.jobs[-1].spec.group or entry.name  # also for its optional jobs
            group = StepNames(name, entry.key, entry.spec.label or "")
        for job in members(entry):
            family = job.family if job.family != job.name else ""
            yield job, StepNames(job.name, job.key, job.spec.label or "", family, group)


def look_up(known: Iterable[tuple[T, StepNames]], name: str, *, directly: bool = False) -> list[T]:
    """Tries a name or key, the name in any case, a family, a label and a glob, in that order.

    A group stands for its members, unless a job fits as well. With `directly`, groups and globs
    match nothing.
    """
    jobs, folded = list(known), name.lower()
    family = [bool(name) and names.family.lower() == folded for _, names in jobs]

    def fitting(fits: Callable[[StepNames], bool]) -> list[bool]:
        own = [fits(names) for _, names in jobs]
        if any(own) or directly:
            return own
        return [bool(names.group and fits(names.group)) for _, names in jobs]

    def fits_glob(names: StepNames | None) -> bool:
        texts = (names.name.lower(), names.key.lower(), *names.labels) if names else ()
        return any(text and fnmatchcase(text, folded) for text in texts)

    hits = fitting(lambda names: bool(name) and name in (names.name, names.key))
    if not any(hits):
        hits = fitting(lambda names: names.name.lower() == folded)
    hits = [is_named or is_variant for is_named, is_variant in zip(hits, family, strict=True)]
    if not any(hits):
        hits = fitting(lambda names: folded in names.labels)
    if not any(hits) and not directly:
        hits = [fits_glob(names) or fits_glob(names.group) for _, names in jobs]
    return [job for (job, _), is_hit in zip(jobs, hits, strict=True) if is_hit]


def matching(plan: Plan, name: str, *, directly: bool = False) -> list[PlannedJob]:
    return look_up(names_in(plan), name, directly=directly)


def require(known: Iterable[tuple[T, StepNames]], names: Iterable[str], where: str = "") -> list[T]:
    """The jobs that the names mean. A name that means none is an error."""
    jobs = list(known)
    found = {name: look_up(jobs, name) for name in names}
    raise_errors(
        Finding.unplaced("unknown-job", _unknown(jobs, name, where))
        for name, hits in found.items()
        if not hits
    )
    return list(dict.fromkeys(job for hits in found.values() for job in hits))


def name_fault(plans: Sequence[Plan], name: str) -> str | None:
    """An error message if none of the plans has such a job or group."""
    known = [each for plan in plans for each in names_in(plan)]
    where = f"on {', '.join(plan.platform for plan in plans)}"
    return None if look_up(known, name) else _unknown(known, name, where)


def _unknown(known: Sequence[tuple[object, StepNames]], name: str, where: str) -> str:
    own = [names for _, names in known]
    choices = [each.name for each in own] + [each.group.name for each in own if each.group]
    choices += [each.family for each in own if each.family]
    return f'no job or group "{name}" {where}'.rstrip() + suggest(name, choices)
