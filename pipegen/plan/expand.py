"""The expand phase: a plan for every platform and level of a catalogue."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any

from pipegen.buildkite.keys import derive_key
from pipegen.buildkite.steps import Edge
from pipegen.catalog.allowance import Allowance
from pipegen.catalog.buildkite_fields import PipelineFields
from pipegen.catalog.expressions import Scope
from pipegen.catalog.jobs import GroupFields
from pipegen.catalog.load import Catalog, Located
from pipegen.catalog.paths import PathSets
from pipegen.data import merged
from pipegen.findings import Finding, Severity, has_errors, nearest, suggest
from pipegen.plan.arrange import Linker, gather
from pipegen.plan.families import Member, members_of, unused_bases
from pipegen.plan.layers import Layer, Layers
from pipegen.plan.machines import machines_of
from pipegen.plan.model import Group, Plan, PlannedJob, PlanStep
from pipegen.plan.placement import Overrides, Placement, Placer
from pipegen.plan.resolve import Resolver

if TYPE_CHECKING:
    from pipegen.plan.memo import JobMemo, Resolve

Pins = Mapping[tuple[str, str, str], Sequence[Layer]]
"""Extra layers that override the catalogue, by platform, level and job."""


@dataclass(frozen=True)
class Expansion:
    placements: Mapping[str, Placement]
    """Where each job runs, by its name."""
    plans: Mapping[str, Mapping[str, Plan]]
    """By platform and level. A level at which a platform has no jobs has no plan."""
    path_sets: PathSets

    def replacements(self, name: str, platform: str) -> list[Placement]:
        """The jobs of the same family that run on a platform whose variants leave this one out."""
        member = self.placements[name].member
        if platform not in member.absent_from:
            return []
        family = (job for job in self.placements.values() if job.member.family == member.family)
        return [job for job in family if platform in job.runs]

    def all_plans(self) -> list[Plan]:
        return [plan for by_level in self.plans.values() for plan in by_level.values()]


def expand(
    catalog: Catalog, findings: list[Finding], pins: Pins | None = None, memo: JobMemo | None = None
) -> Expansion:
    settings = catalog.settings
    path_sets = PathSets(settings.model.paths, settings.location.at("paths"), findings)
    placer = Placer(catalog, findings)
    members = members_of(catalog, findings)
    placements, allowance = placer.place_all(members.values()), Allowance()
    groups = {name: placer.overrides("group", group) for name, group in catalog.groups.items()}
    plans = {
        name: _Platform(
            catalog, name, placements, groups, path_sets, findings, pins or {}, memo, allowance
        ).plans()
        for name in catalog.platforms
    }
    expansion = Expansion(placements, plans, path_sets)
    if any(finding.rule == "bad-extends" for finding in findings):
        # The missing commands or queue may be in the base that was not found.
        findings[:] = [f for f in findings if f.rule not in ("no-commands", "no-queue")]
    if not has_errors(findings):
        findings += unused_bases(catalog, list(members.values()))
        findings += _unknown_destinations(catalog, expansion)
        # A job that runs nowhere may be a group's only member.
        if not any(finding.rule == "runs-nowhere" for finding in findings):
            _check_groups_are_used(expansion, groups, findings)
    return expansion


def scopes_of(catalog: Catalog, platform: str, level: str | None) -> list[Located[Any]]:
    """The settings, the platform and their entries for the level, from low precedence to high."""
    general, own = catalog.entries_for(None, level), catalog.entries_for(platform, level)
    return [catalog.settings, *general, catalog.platforms[platform], *own]


def variables_of(catalog: Catalog, platform: str, level: str | None) -> dict[str, Any]:
    return reduce(merged, (scope.model.vars for scope in scopes_of(catalog, platform, level)), {})


class _Platform:
    def __init__(
        self,
        catalog: Catalog,
        name: str,
        placements: Mapping[str, Placement],
        groups: Mapping[str, Overrides],
        path_sets: PathSets,
        findings: list[Finding],
        pins: Pins,
        memo: JobMemo | None,
        allowance: Allowance,
    ) -> None:
        self._catalog = catalog
        self._pins = pins
        self._memo = memo
        self._name = name
        self._file = catalog.platforms[name]
        self._placements = placements
        self._groups = groups
        self._findings = findings
        self._external_keys = catalog.external_keys.union(self._file.model.external_keys)
        machines = machines_of(catalog, name, findings)
        self._setup_resolver = Resolver(
            catalog, findings, path_sets, name, None, [], machines, self._variables(None), allowance
        )

    def plans(self) -> dict[str, Plan]:
        used = {
            level for job in self._placements.values() for level in job.runs.get(self._name, ())
        }
        levels = [level for level in self._catalog.levels if level in used]
        pipelines = {level: self._pipeline(level) for level in levels}
        always_routed = all(plan.fields.get("agents") for plan in pipelines.values())
        setup = self._setup(replace(self._setup_resolver, has_default_agents=always_routed))
        return {level: self._with_steps(plan, level, setup) for level, plan in pipelines.items()}

    def _variables(self, level: str | None) -> dict[str, Any]:
        return variables_of(self._catalog, self._name, level)

    def _scope(self, level: str | None) -> Scope:
        names = {"platform": self._name} | ({"level": level} if level else {})
        return Scope(names, self._variables(level))

    def _pipeline(self, level: str) -> Plan:
        items = [
            Layer.of("pipeline", scope.location.at("pipeline"), scope.model.pipeline)
            for scope in scopes_of(self._catalog, self._name, level)
            if scope.model.pipeline
        ]
        layers = Layers(items, self._file.location)
        values = layers.values(self._scope(level), self._findings)
        given = layers.validate(PipelineFields, values, self._findings).given()
        fields = {name: value for name, value in given.items() if value is not None}
        return Plan(self._name, (level,), fields, layers, (), self._external_keys)

    def _resolve_with(self, resolver: Resolver) -> Resolve:
        return self._memo.around(resolver) if self._memo else resolver.job

    def _setup(self, resolver: Resolver) -> list[PlanStep]:
        resolve = self._resolve_with(resolver)
        jobs = [
            resolve(
                Member(name, name, None, place := self._file.location.at("setup", name), (), ()),
                [],
                [Layer.of("setup", place, step)],
            )
            for name, step in self._file.model.setup.items()
        ]
        return self._arranged(jobs, None, [])

    def _with_steps(self, plan: Plan, level: str, setup: list[PlanStep]) -> Plan:
        defaults = self._file.model.defaults
        location = self._file.location.at("defaults")
        resolver = replace(
            self._setup_resolver,
            level=level,
            defaults=[Layer.of("platform defaults", location, defaults)] if defaults else [],
            variables=self._variables(level),
            has_default_agents=bool(plan.fields.get("agents")),
        )
        resolve = self._resolve_with(resolver)
        jobs = [
            resolve(
                job.member,
                [layer for part in job.from_file for layer in part.layers(self._name, level)],
                [
                    *(
                        layer
                        for part in job.definitions_on(self._name)
                        for layer in part.layers(self._name, level)
                    ),
                    *self._pins.get((self._name, level, name), ()),
                ],
            )
            for name, job in self._placements.items()
            if level in job.runs.get(self._name, ())
        ]
        return replace(plan, entries=(*setup, *self._arranged(jobs, level, setup)))

    def _arranged(
        self, jobs: Sequence[PlannedJob], level: str | None, setup: list[PlanStep]
    ) -> list[PlanStep]:
        if self._catalog.timings or any(job.spec.shard for job in jobs):
            from pipegen.plan.shards import with_timing  # other projects do not pay for it

            jobs = [with_timing(job, self._catalog.timings, self._findings) for job in jobs]
        for job in jobs:
            self._check_setup(job)
        entries = gather(
            jobs, lambda name, members: self._group(name, level, members), self._findings
        )
        linker = Linker(
            [*setup, *entries],
            self._external_keys,
            lambda edge: self._explain_absence(edge, level),
            self._findings,
        )
        return [linker.link(entry) for entry in entries]

    def _check_setup(self, job: PlannedJob) -> None:
        known = self._file.model.setup
        if job.is_setup and job.spec.optional:
            message = "a setup step cannot be optional; it runs when a job needs it"
            self._findings.append(job.layers.locate("optional").finding("misplaced-field", message))
        for index, name in enumerate(job.spec.setup or ()):
            if job.is_setup:
                message = "setup steps wait for each other with depends_on"
            elif name not in known:
                message = f'{self._name} has no setup step "{name}"{suggest(name, known)}'
            else:
                continue
            self._findings.append(
                job.layers.locate("setup", index).finding("unknown-setup", message)
            )

    def _group(self, name: str, level: str | None, members: list[PlannedJob]) -> Group:
        if declared := self._groups.get(name):
            layers = Layers(declared.layers(self._name, level or ""), declared.layer.location)
        else:
            layers = Layers([], members[0].layers.locate("group"))
        values = layers.values(self._scope(level), self._findings)
        spec = layers.validate(GroupFields, values, self._findings)
        key = spec.key or derive_key(self._name, level or "setup", "group", name.lower())
        return Group(name, level, key, spec, layers, tuple(members))

    def _explain_absence(self, edge: Edge, level: str | None) -> str | None:
        """Why a dependency is missing. "" if there is nothing to report, None if it is unknown."""
        name = edge.key
        if edge.if_selected and level and name in self._names_anywhere:
            return ""
        if name in self._placements or name in self._catalog.jobs:
            if level is None:
                return f'a setup step cannot depend on the job "{name}"'
            return f'"{name}" does not run on {self._name} at {level}, where it is needed'
        holders = [("jobs",), ("jobs", name), ("setup",), ("setup", name)]
        left_out = any(gap.path in holders for gap in self._catalog.gaps)
        return "" if left_out or self._catalog.unreadable else None

    @cached_property
    def _names_anywhere(self) -> set[str]:
        """The names and given keys of the jobs and groups of all pipelines."""
        parts = [part for job in self._placements.values() for part in job.parts]
        layers = [
            layer
            for part in (*parts, *self._groups.values())
            for platform in self._catalog.platforms
            for level in self._catalog.levels
            for layer in part.layers(platform, level)
        ]
        written = (layer.values.get(field) for layer in layers for field in ("group", "key"))
        return {*self._placements, *self._catalog.jobs, *self._groups, *filter(None, written)}


def _unknown_destinations(catalog: Catalog, expansion: Expansion) -> Iterator[Finding]:
    """A job that runs on several platforms may name hardware that only one of them has."""
    known = [name for platform in catalog.platforms for name in catalog.hardware(platform)]
    for job in (job for plan in expansion.all_plans() for job in plan.jobs()):
        for index, name in enumerate(job.spec.movable_to or ()):
            if name.lower() not in known:
                message = f'no platform has the hardware "{name}"{suggest(name, known)}'
                yield job.layers.locate("movable_to", index).finding("unknown-hardware", message)


def _check_groups_are_used(
    expansion: Expansion, groups: Mapping[str, Overrides], findings: list[Finding]
) -> None:
    """An unused group is often a typo. Its jobs would then lose its `if` and `depends_on`."""
    plans = expansion.all_plans()
    used = {entry.name for plan in plans for entry in plan.entries if isinstance(entry, Group)}
    for name in groups.keys() - used:
        undeclared = sorted(used - groups.keys())
        meant = nearest(name, undeclared)
        message = f'no job is in the group "{name}"{suggest(meant or name, undeclared)}'
        severity: Severity = "error" if meant else "warning"
        findings.append(
            groups[name].layer.location.finding("unused-group", message, severity, on_key=True)
        )
