"""Jobs that a change did not select, each behind a block step of its own.

They go in groups after everything that runs, and name all that they wait for. So no block holds
up a selected job, no barrier waits for a job that nobody has asked for, and an approval that
stood before a job still does.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from pipegen.buildkite.interpolation import escape
from pipegen.buildkite.keys import derive_key
from pipegen.buildkite.steps import Edge
from pipegen.catalog.jobs import GroupFields, JobFields
from pipegen.catalog.layered import EVALUATED
from pipegen.findings import some_of
from pipegen.plan.layers import Layers
from pipegen.plan.model import Group, Plan, PlannedJob, members, with_fields
from pipegen.plan.ordering import with_exact_edges

_UNGROUPED = "Not selected"
_MOST_NAMES_IN_A_PROMPT = 5


def groups_on_request(
    plan: Plan, offered: Collection[PlannedJob], kept: Collection[PlannedJob]
) -> list[Group]:
    """`offered` and `kept` together must hold all that an offered job needs."""

    def steps(jobs: list[PlannedJob]) -> Iterator[PlannedJob]:
        for job in jobs:
            edges, also_offered = [], []
            for step, link in plan.graph.starts_after(job):
                if step is None or step in kept or (step in offered and not link.only_orders):
                    edges.append(link.edge._replace(key=step.key) if step else link.edge)
                    also_offered += [step.name] if step and step in offered else []
            if job.does_work:
                yield (block := _block_step(job, also_offered))
                setup = [link for link in plan.graph.links(job) if link.cause == "setup"]
                edges.insert(sum(link.target in kept for link in setup), Edge(block.key))
            yield with_exact_edges(job, tuple(dict.fromkeys(edges)))

    groups = []
    for level in plan.levels:
        entries = [entry for entry in plan.entries if entry.level == level]
        for entry in entries:
            jobs = [job for job in members(entry) if job in offered]
            if isinstance(entry, Group) and jobs:
                groups.append(_offered_part(entry, tuple(steps(jobs))))
        if loose := [
            entry for entry in entries if isinstance(entry, PlannedJob) and entry in offered
        ]:
            key = _offer_key(f"{plan.platform}:{level}")
            jobs = list(steps(loose))
            groups.append(
                Group(_UNGROUPED, level, key, GroupFields(), _unwritten(loose[0]), tuple(jobs), ())
            )
    return groups


def _offered_part(group: Group, jobs: tuple[PlannedJob, ...]) -> Group:
    group = with_fields(group, label=f"{group.spec.label or group.name} (not selected)")
    return with_exact_edges(replace(group, key=_offer_key(group.key), jobs=jobs), ())


def _block_step(job: PlannedJob, also_offered: list[str]) -> PlannedJob:
    """It has the job's conditions, so that it is not shown for a job that could not run."""
    fields = {name: value for name, value in job.spec.given().items() if name in ("if", "branches")}
    fields["block"] = f"Run {job.name}"
    if also_offered:
        listed = escape(some_of(also_offered, _MOST_NAMES_IN_A_PROMPT))
        fields["prompt"] = f"It also waits for steps that were not selected: {listed}"
    spec = JobFields.model_validate(fields, context=EVALUATED)
    return replace(
        job,
        name=f"offer of {job.name}",
        key=_offer_key(job.key),
        kind="block",
        spec=spec,
        gpus=0,
        layers=_unwritten(job),
        depends_on=(),
    )


def _unwritten(job: PlannedJob) -> Layers:
    """For a step that no file defines. Findings about it point at `job`."""
    return Layers([], job.layers.fallback_location)


def _offer_key(key: str) -> str:
    return f"offer:{key}" if "$" in key else derive_key(f"offer:{key}")
