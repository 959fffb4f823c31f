"""From definitions to jobs: `extends` is followed, and each of a job's `variants` is a job."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pipegen import limits
from pipegen.catalog.expressions import OPENER
from pipegen.catalog.jobs import JobDefinition
from pipegen.catalog.load import Catalog, JobEntry, Located
from pipegen.catalog.model import NameList, chosen_names
from pipegen.findings import Finding, PipegenError, suggest
from pipegen.plan.lineage import Lineage
from pipegen.yaml.location import Location

Definition = Located[JobDefinition]


@dataclass(frozen=True)
class Member:
    """One job of a family. A job without variants is a family of one."""

    name: str
    family: str
    variant: str | None
    location: Location
    defaults: Sequence[Definition]
    definitions: Sequence[Definition]
    """From low precedence to high: what the job extends, the job itself, and its variant."""


def members_of(catalog: Catalog, findings: list[Finding]) -> dict[str, Member]:
    """Every job by its name, in order."""
    return _Families(catalog, findings).members()


def title_of(definition: Definition, family: str) -> str:
    """What `explain` calls a definition, such as "base e2e" or "job, variant qwen"."""
    section, *names = map(str, definition.location.path)
    if section == "defaults":
        return "file defaults"
    owner = "job" if (section, names[0]) == ("jobs", family) else f"{section[:-1]} {names[0]}"
    return f"{owner}, variant {names[2]}" if names[1:] else owner


class _Families:
    def __init__(self, catalog: Catalog, findings: list[Finding]) -> None:
        self._catalog = catalog
        self._findings = findings
        self._lineage = Lineage(self._look_up, self._unknown, findings)

    def members(self) -> dict[str, Member]:
        members: dict[str, Member] = {}
        for entry in self._catalog.jobs.values():
            for member in self._family(entry):
                first = members.setdefault(member.name, member)
                other = self._catalog.jobs.get(member.name) if member.variant else None
                if first is not member or other:
                    place = other.definition.location if other else first.location
                    message = f'the job "{member.name}" is already defined at {place}'
                    self._report(member.location, "duplicate-name", message)
                if len(members) > limits.JOBS:
                    message = f"the catalogue is over the limit of {limits.JOBS:,} jobs"
                    self._report(member.location, "input-limit", message)
                    raise PipegenError(self._findings)
        for name in self._catalog.bases:
            self._lineage.of(name)
        return members

    def _family(self, entry: JobEntry) -> Iterator[Member]:
        defaults = self._lineage.with_parents([entry.defaults] if entry.defaults else [])
        for part in defaults:
            self._refuse_variants(part, "a file's defaults")
        stack, home = self._lineage.of(entry.name), entry.definition.location

        def member(variant: str | None, place: Location, parts: Sequence[Definition]) -> Member:
            name = entry.name if variant is None else f"{entry.name}-{variant}"
            # A base that the defaults extend too counts only once, or `inherited` would repeat it.
            taken = {part.location for part in defaults} - {home}
            own = [part for part in parts if part.location not in taken]
            return Member(name, entry.name, variant, place, defaults, own)

        if (variants := self._variant_names(stack)) is None:
            yield member(None, home, stack)
            return
        if not variants:
            self._report(home.at("variants"), "runs-nowhere", f'"{entry.name}" has no variants')
        for variant in variants:
            parts = [part for owner in stack for part in (owner, *self._variant(owner, variant))]
            is_own = variant in (entry.definition.model.variants or ())
            place = home.at("variants", variant) if is_own else home
            yield member(variant, place, self._lineage.with_parents(parts))

    def _variant_names(self, stack: Sequence[Definition]) -> list[str] | None:
        models = (part.model for part in stack if "variants" in part.model.model_fields_set)
        return chosen_names((m.variants, isinstance(m.variants, NameList)) for m in models)

    def _variant(self, owner: Definition, name: str) -> list[Definition]:
        if name not in (variants := owner.model.variants or {}):
            return []
        variant = owner.child(variants[name], "variants", name)
        if not name.strip() or OPENER in name:
            message = "a variant needs a plain name, without an expression"
            self._report(variant.location, "bad-value", message)
        for part in self._lineage.with_parents([variant]):
            self._refuse_variants(part, "a variant")
        return [variant]

    def _refuse_variants(self, part: Definition, holder: str) -> None:
        if part.model.variants:
            message = f"{holder} cannot have variants"
            self._report(part.location.at("variants"), "misplaced-field", message)

    def _look_up(self, name: str) -> list[Definition] | None:
        if entry := self._catalog.jobs.get(name):
            return [entry.definition]
        return [self._catalog.bases[name]] if name in self._catalog.bases else None

    def _unknown(self, name: str) -> str:
        if self._catalog.unreadable:
            return ""  # it may be in that file
        for family, entry in self._catalog.jobs.items():
            if any(name == f"{family}-{own}" for own in entry.definition.model.variants or ()):
                return f'"{name}" is a variant, and only a base or a whole job can be extended'
        hint = suggest(name, [*self._catalog.bases, *self._catalog.jobs])
        return f'no base or job is called "{name}"{hint}'

    def _report(self, place: Location, rule: str, message: str) -> None:
        self._findings.append(place.finding(rule, message, on_key=True))


def unused_bases(catalog: Catalog, members: Sequence[Member]) -> Iterator[Finding]:
    """A base is never run. One that no job extends may be a job in the wrong section."""
    used = {part.location for member in members for part in (*member.defaults, *member.definitions)}
    for name, base in catalog.bases.items():
        if base.location not in used:
            message = f'no job extends the base "{name}", and a base never runs'
            yield base.location.finding("unused-base", message, "warning", on_key=True)
