"""Put jobs into their groups, and turn the names in `depends_on` into step keys."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property

from pipegen import limits
from pipegen.buildkite.interpolation import preview
from pipegen.buildkite.steps import Edge
from pipegen.data import grouped
from pipegen.findings import Finding, likely_meant
from pipegen.plan.model import Edges, Group, PlannedJob, PlanStep, walk

_AMBIGUOUS = '"{}" is both the name of a job and the key of another step; rename one'


def gather(
    jobs: Sequence[PlannedJob],
    make_group: Callable[[str, list[PlannedJob]], Group],
    findings: list[Finding],
) -> list[PlanStep]:
    """The jobs and groups in order. A group takes the place of its first member."""
    slots: list[PlannedJob | str] = []
    members: dict[str, list[PlannedJob]] = {}
    closed_by: dict[str, PlannedJob] = {}
    for job in jobs:
        if (name := job.spec.group) is None:
            slots.append(job)
            if job.is_barrier:
                closed_by = dict.fromkeys(members, job) | closed_by
            continue
        if barrier := closed_by.get(name):
            message = (
                f'"{job.name}" comes after the {barrier.kind} step "{barrier.name}",'
                f' but its group "{name}" starts before it; give it another group'
            )
            findings.append(job.layers.locate("group").finding("split-group", message))
        if name not in members:
            slots.append(name)
        members.setdefault(name, []).append(job)
    return [make_group(slot, members[slot]) if isinstance(slot, str) else slot for slot in slots]


class Linker:
    """Resolves `depends_on` among the steps of one pipeline."""

    def __init__(
        self,
        entries: Sequence[PlanStep],
        external_keys: Collection[str],
        explain_absence: Callable[[Edge], str | None],
        findings: list[Finding],
    ) -> None:
        everything = list(walk(entries))
        self._keys = {preview(key) for key in (*external_keys, *(step.key for step in everything))}
        # If names repeat, a job wins over a setup step, and a setup step over a group.
        ranked = sorted(everything, key=lambda step: isinstance(step, PlannedJob))
        self._by_name = {step.name: step for step in ranked}
        jobs = (step for step in everything if isinstance(step, PlannedJob))
        self._families = grouped((j for j in jobs if j.family != j.name), lambda job: job.family)
        self._explain_absence = explain_absence
        self._findings = findings
        self._meant: dict[str, str | None] = {}

    def link(self, entry: PlanStep) -> PlanStep:
        if isinstance(entry, PlannedJob):
            return self._job(entry)
        return replace(entry, depends_on=self._edges(entry), jobs=tuple(map(self._job, entry.jobs)))

    def _job(self, job: PlannedJob) -> PlannedJob:
        edges = self._edges(job)
        return job if edges is None else replace(job, depends_on=edges)

    def _edges(self, entry: PlanStep) -> Edges:
        if "depends_on" not in entry.spec.model_fields_set:
            return None
        edges = []
        for index, dependency in enumerate(entry.spec.depends_on or ()):
            name = dependency.step
            if name in self._families and preview(name) in self._keys:
                self._report(entry, index, _AMBIGUOUS.format(name))
            if family := self._families.get(name):
                edges += _to_family(dependency.edge, family)
            elif key := self._key(dependency.edge, entry, index):
                edges.append(dependency.edge._replace(key=key))
        return tuple(dict.fromkeys(edges))

    def _key(self, written: Edge, entry: PlanStep, index: int) -> str | None:
        name = written.key
        is_key, step = preview(name) in self._keys, self._by_name.get(name)
        if is_key and isinstance(step, PlannedJob) and step.key != name:
            problem = _AMBIGUOUS.format(name)
        elif is_key:
            return name
        elif step := step or self._ignoring_case(name):
            return step.key
        elif (absence := self._explain_absence(written)) is not None:
            problem = absence
        else:
            problem = f'no job, group or key is called "{name}"; {self._advice(name)}'
        if problem:
            self._report(entry, index, problem)
        return None

    def _report(self, entry: PlanStep, index: int, message: str) -> None:
        place = entry.layers.locate("depends_on", index)
        self._findings.append(place.finding("unknown-dependency", message))

    def _ignoring_case(self, name: str) -> PlanStep | None:
        matches = self._by_lower_name.get(name.lower(), ())
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _by_lower_name(self) -> dict[str, list[PlanStep]]:
        steps: dict[str, list[PlanStep]] = {}
        for name, step in self._by_name.items():
            steps.setdefault(name.lower(), []).append(step)
        return steps

    def _advice(self, name: str) -> str:
        if name not in self._meant and len(self._meant) < limits.HINTS:
            self._meant[name] = likely_meant(
                name, [*self._by_name, *self._families, *sorted(self._keys)]
            )
        meant = self._meant.get(name)
        return f'did you mean "{meant}"?' if meant else "list another upload's key in external_keys"


def _to_family(edge: Edge, family: Sequence[PlannedJob]) -> list[Edge]:
    """As with a group, optional members are needed only if there are no others."""
    has_others = not all(job.spec.optional for job in family)
    return [
        Edge(
            job.key, edge.allow_failure, edge.if_selected or bool(has_others and job.spec.optional)
        )
        for job in family
    ]
