"""From definitions to jobs: `extends` is followed, and each of a job's `variants` is a job."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from pipegen import limits
from pipegen.catalog.expressions import OPENER
from pipegen.catalog.jobs import JobDefinition, OnPlatform
from pipegen.catalog.load import Catalog, JobEntry, Located
from pipegen.catalog.model import NameList, chosen_names
from pipegen.findings import Finding, PipegenError, suggest
from pipegen.plan.lineage import Lineage
from pipegen.yaml.location import Location

Definition = Located[JobDefinition]
Holder = Definition | Located[OnPlatform]
"""What can have `variants`."""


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
    by_platform: Mapping[str, Sequence[Definition]] = field(default_factory=dict)
    """The definitions on the platforms whose own `variants` have this job."""
    absent_from: frozenset[str] = frozenset()
    """The platforms on which the family has other members in its place."""

    @property
    def all_definitions(self) -> list[Definition]:
        on_platforms = (part for parts in self.by_platform.values() for part in parts)
        return [*self.defaults, *self.definitions, *on_platforms]


def members_of(catalog: Catalog, findings: list[Finding]) -> dict[str, Member]:
    """Every job by its name, in order."""
    return _Families(catalog, findings).members()


def title_of(definition: Definition, family: str) -> str:
    """What `explain` calls a definition, such as "base e2e" or "job, variant qwen"."""
    section, *names = map(str, definition.location.path)
    if section == "defaults":
        return "file defaults"
    owner = "job" if (section, names[0]) == ("jobs", family) else f"{section[:-1]} {names[0]}"
    if names[1:2] == ["platforms"]:
        owner = f"{owner}, {names[2].lower()}"
    return f"{owner}, variant {names[-1]}" if names[1:] else owner


class _Families:
    def __init__(self, catalog: Catalog, findings: list[Finding]) -> None:
        self._catalog = catalog
        self._findings = findings
        self._lineage = Lineage(self._look_up, self._unknown, findings)

    def members(self) -> dict[str, Member]:
        members: dict[str, Member] = {}
        definitions = 0
        for entry in self._catalog.jobs.values():
            for member in self._family(entry):
                first = members.setdefault(member.name, member)
                other = self._catalog.jobs.get(member.name) if member.variant else None
                if first is not member or other:
                    place = other.definition.location if other else first.location
                    message = f'the job "{member.name}" is already defined at {place}'
                    self._report(member.location, "duplicate-name", message)
                definitions += len(member.all_definitions)
                if len(members) > limits.JOBS or definitions > limits.JOB_DEFINITIONS:
                    limit = f"{limits.JOBS:,} jobs"
                    if len(members) <= limits.JOBS:
                        limit = f"{limits.JOB_DEFINITIONS:,} definitions that its jobs build on"
                    message = f"the catalogue is over the limit of {limit}"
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
        # If the file's defaults extend the same base, use it once, or `inherited` repeats it.
        in_defaults = {part.location for part in defaults} - {home}

        def definitions(variant: str | None, platform: str | None = None) -> list[Definition]:
            parts = []
            for owner in stack:
                holders = [owner, *_on_platform(owner, platform)]
                own = [part for holder in holders for part in self._variant(holder, variant)]
                parts += [owner, *self._lineage.with_parents(own)] if own else [owner]
            once = {part.location: part for part in parts}
            return [part for place, part in once.items() if place not in in_defaults]

        general = self._variant_names(entry, stack)
        special = {
            platform: self._variant_names(entry, holders)
            for platform in self._catalog.platforms
            if (holders := [each for owner in stack for each in _on_platform(owner, platform)])
        }
        for variant in dict.fromkeys(chain(general, *special.values())):
            platforms = [platform for platform, names in special.items() if variant in names]
            others = special if variant in general else self._catalog.platforms
            holders = [
                entry.definition,
                *(h for p in platforms for h in _on_platform(entry.definition, p)),
            ]
            places = [
                h.location.at("variants", variant)
                for h in holders
                if variant is not None and variant in (h.model.variants or ())
            ]
            yield Member(
                entry.name if variant is None else f"{entry.name}-{variant}",
                entry.name,
                variant,
                places[0] if places else home,
                defaults,
                definitions(variant),
                {platform: definitions(variant, platform) for platform in platforms},
                frozenset(others).difference(platforms),
            )

    def _variant_names(
        self, entry: JobEntry, holders: Sequence[Holder]
    ) -> Mapping[str | None, None]:
        """The names in order. None stands for a job that has no variants."""
        given = [part for part in holders if "variants" in part.model.model_fields_set]
        variants = (part.model.variants for part in given)
        names = chosen_names((each, isinstance(each, NameList)) for each in variants)
        if names == []:
            message = f'"{entry.name}" has no variants'
            self._report(given[-1].location.at("variants"), "runs-nowhere", message)
        return {None: None} if names is None else dict.fromkeys(names)

    def _variant(self, owner: Holder, name: str | None) -> list[Definition]:
        if name is None or name not in (variants := owner.model.variants or {}):
            return []
        variant = owner.child(variants[name], "variants", name)
        if not name.strip() or OPENER in name:
            message = "a variant needs a plain name, without an expression"
            self._report(variant.location, "bad-value", message)
        if isinstance(owner.model, OnPlatform) and variant.model.platforms:
            message = "a variant under a platform runs only there, so it cannot have platforms"
            self._report(variant.location.at("platforms"), "misplaced-field", message)
        for part in self._lineage.with_parents([variant]):
            self._refuse_variants(part, "a variant")
        return [variant]

    def _refuse_variants(self, part: Definition, what: str) -> None:
        on_platforms = (h for name in self._catalog.platforms for h in _on_platform(part, name))
        holders: list[Holder] = [part, *on_platforms]
        for holder in (holder for holder in holders if holder.model.variants):
            message = f"{what} cannot have variants"
            self._report(holder.location.at("variants"), "misplaced-field", message)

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


def _on_platform(owner: Definition, platform: str | None) -> list[Holder]:
    """The definition's entry for the platform, if that entry says anything about variants."""
    return [
        owner.child(own, "platforms", name)
        for name, own in (owner.model.platforms or {}).items()
        if name.lower() == platform and "variants" in own.model_fields_set
    ]


def unused_bases(catalog: Catalog, members: Sequence[Member]) -> Iterator[Finding]:
    """A base is never run. One that no job extends may be a job in the wrong section."""
    used = {part.location for member in members for part in member.all_definitions}
    for name, base in catalog.bases.items():
        if base.location not in used:
            message = f'no job extends the base "{name}", and a base never runs'
            yield base.location.finding("unused-base", message, "warning", on_key=True)
