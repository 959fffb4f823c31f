"""Where each job runs, and which of its overrides apply there."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipegen import limits
from pipegen.catalog.jobs import GroupDefinition, JobDefinition
from pipegen.catalog.load import Catalog, Located
from pipegen.catalog.model import NameList, chosen_names
from pipegen.findings import Finding, PipegenError, Severity, suggest
from pipegen.plan.families import Member, title_of
from pipegen.plan.layers import Layer
from pipegen.yaml.location import Location


@dataclass(frozen=True)
class Overrides:
    """A definition, or a part of one, with its `levels` and `platforms` by lower-case name."""

    layer: Layer
    levels: Choices | None = None
    platforms: Choices | None = None
    unsupported: str | None = None

    def on(self, platform: str) -> Overrides | None:
        return self.platforms.by_name.get(platform) if self.platforms else None

    def layers(self, platform: str, level: str) -> list[Layer]:
        """From low to high: its own values, the level's, the platform's, the platform's level's."""
        at_level = self.levels.by_name.get(level) if self.levels else None
        on_platform = self.on(platform)
        return [
            self.layer,
            *([at_level.layer] if at_level else []),
            *(on_platform.layers(platform, level) if on_platform else []),
        ]


@dataclass(frozen=True)
class Choices:
    by_name: Mapping[str, Overrides]
    is_list: bool


@dataclass(frozen=True)
class Placement:
    member: Member
    from_file: Sequence[Overrides]
    """The defaults of the job's file, after what those extend."""
    definitions: Sequence[Overrides]
    """What the job extends, the job itself and its variant."""
    runs: Mapping[str, tuple[str, ...]]
    """The levels at which the job runs, by platform."""
    unsupported: Mapping[str, str]
    """The reason for each declared gap, by platform."""
    by_platform: Mapping[str, Sequence[Overrides]]
    """What replaces `definitions` on a platform whose own `variants` have this job."""

    def definitions_on(self, platform: str) -> Sequence[Overrides]:
        return self.by_platform.get(platform, self.definitions)

    @property
    def name(self) -> str:
        return self.member.name

    @property
    def parts(self) -> list[Overrides]:
        """From low precedence to high."""
        return [*self.from_file, *self.definitions]


class Placer:
    def __init__(self, catalog: Catalog, findings: list[Finding]) -> None:
        self._catalog = catalog
        self._findings = findings
        self._levels = catalog.levels
        self._parts: dict[tuple[Location, str], Overrides] = {}
        self._lacking = {
            name: {level for level in self._levels if catalog.unsupported(name, level)}
            for name in catalog.platforms
        }
        for _, level, written in catalog.level_entries:
            if level not in self._levels:
                message = (
                    f'unknown level "{written.location.path[-1]}"{suggest(level, self._levels)}'
                )
                self._report(written.location, "unknown-level", message)

    def place_all(self, members: Iterable[Member]) -> dict[str, Placement]:
        placements, count = {}, 0
        for job in filter(None, map(self._place, members)):
            placements[job.name] = job
            count += sum(map(len, job.runs.values()))
            if count > limits.PLANNED_JOBS:
                message = (
                    f"the pipelines together are over the limit of {limits.PLANNED_JOBS:,} jobs"
                )
                self._report(job.member.location, "input-limit", message)
                raise PipegenError(self._findings)
        return placements

    def _place(self, member: Member) -> Placement | None:
        """None for a job that variants replace on each of its platforms."""
        defaults = [self._part(part, member) for part in member.defaults]
        definitions = [self._part(part, member) for part in member.definitions]
        by_platform = {
            platform: [self._part(part, member) for part in parts]
            for platform, parts in member.by_platform.items()
        }
        parts = [*defaults, *definitions]
        self._check_nulls([*member.defaults, *member.definitions])
        runs, unsupported = {}, {}
        platforms = list(_chosen([part.platforms for part in parts], self._catalog.platforms))
        for platform in platforms:
            on_platform = [found for part in parts if (found := part.on(platform))]
            if reasons := [part.unsupported for part in on_platform if part.unsupported]:
                unsupported[platform] = reasons[-1]
            elif platform not in member.absent_from:
                own = [*defaults, *by_platform.get(platform, definitions)]
                if levels := self._levels_on(platform, own):
                    runs[platform] = levels
        if not runs and member.variant is None and member.absent_from.intersection(platforms):
            return None
        if not runs and not self._findings_explain_absence(parts):
            message = f'"{member.name}" runs at no level of any platform'
            replaced = sorted(member.absent_from.intersection(platforms))
            if replaced and not member.by_platform:
                message += f"; on {', '.join(replaced)}, the platform's variants replace the job's"
            severity: Severity = "warning" if unsupported else "error"
            self._findings.append(member.location.finding("runs-nowhere", message, severity))
        return Placement(member, defaults, definitions, runs, unsupported, by_platform)

    def overrides(
        self, title: str, definition: Located[JobDefinition] | Located[GroupDefinition]
    ) -> Overrides:
        return self._overrides(title, definition.model, definition.location)

    def _overrides(self, title: str, model: Any, location: Location) -> Overrides:
        if "unsupported" in model.model_fields_set and not model.unsupported:
            message = "unsupported needs a reason"
            self._findings.append(location.at("unsupported").finding("bad-value", message))
        return Overrides(
            Layer.of(title, location, model),
            self._choices(title, model, location, "level", self._levels),
            self._choices(title, model, location, "platform", self._catalog.platforms),
            vars(model).get("unsupported"),
        )

    def _choices(
        self, title: str, model: Any, location: Location, what: str, known: Collection[str]
    ) -> Choices | None:
        if (given := vars(model).get(f"{what}s")) is None:
            return None
        by_name: dict[str, Overrides] = {}
        for name, inner in given.items():
            place = location.at(f"{what}s", name)
            if name.lower() in by_name:
                self._report(place, "duplicate-name", f'the {what} "{name}" is given twice')
            elif name.lower() in known:
                by_name[name.lower()] = self._overrides(f"{title}, {name.lower()}", inner, place)
            elif name.lower() not in self._catalog.unreadable:
                message = f'unknown {what} "{name}"{suggest(name, known)}'
                self._report(place, f"unknown-{what}", message)
        return Choices(by_name, isinstance(given, NameList))

    def _part(self, definition: Located[JobDefinition], member: Member) -> Overrides:
        """Cached, since many jobs share a base or their file's defaults."""
        key = (definition.location, title := title_of(definition, member.family))
        if key not in self._parts:
            self._parts[key] = self.overrides(title, definition)
        return self._parts[key]

    def _check_nulls(self, parts: Sequence[Located[JobDefinition]]) -> None:
        """A null does not clear `levels` or `platforms`, as it does other fields, so warn."""
        for field in ("levels", "platforms"):
            lower: Location | None = None
            for part in (part for part in parts if field in part.model.model_fields_set):
                if getattr(part.model, field) is not None:
                    lower = part.location.at(field)
                elif lower:
                    message = f"null does not clear the {field} at {lower}; list the ones you want"
                    place = part.location.at(field)
                    self._findings.append(place.finding("bad-value", message, "warning"))

    def _levels_on(self, platform: str, definitions: list[Overrides]) -> tuple[str, ...]:
        """Levels given for a platform replace general ones, unless a higher layer gives those."""
        lacking = self._lacking[platform]
        own_levels: list[Choices] = []
        for part in definitions:
            if (on_platform := part.on(platform)) and on_platform.levels:
                own_levels.append(on_platform.levels)
            elif part.levels:
                own_levels.clear()
        for choices in own_levels:
            for level in choices.by_name.keys() & lacking:
                message = self._catalog.why_no_jobs(platform, level)
                self._report(choices.by_name[level].layer.location, "unknown-level", message)
        chosen = _chosen([*own_levels] or [part.levels for part in definitions], self._levels)
        return tuple(level for level in chosen if level not in lacking)

    def _findings_explain_absence(self, parts: list[Overrides]) -> bool:
        files = {part.layer.location.source.name for part in parts}
        return bool(self._catalog.unreadable) or any(
            finding.file in files and finding.rule in ("unknown-level", "unknown-platform")
            for finding in self._findings
        )

    def _report(self, place: Location, rule: str, message: str) -> None:
        # In a list, the name is not a key but a part of the value.
        containing = "" if place.exists() else str(place.path[-1])
        self._findings.append(place.finding(rule, message, on_key=True, containing=containing))


def _chosen(stack: list[Choices | None], everything: Collection[str]) -> Iterator[str]:
    """The names that the layers choose, in the project's order. With no choice, all of them."""
    names = chosen_names((each.by_name, each.is_list) for each in filter(None, stack))
    return (name for name in everything if names is None or name in names)
