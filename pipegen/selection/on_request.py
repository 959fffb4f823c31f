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
from pipegen.plan.model import Group, Job, Plan
from pipegen.plan.select import Link, does_work, links, members

_UNGROUPED = "Not selected"
_MOST_NAMES_IN_A_PROMPT = 5


def offers(plan: Plan, offered: Collection[Job], kept: Collection[Job]) -> list[Group]:
    """`offered` and `kept` together must hold all that an offered job needs."""
    after = links(plan)

    def steps(jobs: list[Job], group: Group | None) -> Iterator[Job]:
        tolerant = bool(group and group.spec.allow_dependency_failure is True)
        for job in jobs:
            needed = [
                link
                for link in after[job]
                if link.job is None
                or link.job in kept
                or (link.job in offered and not link.only_orders)
            ]
            edges = [
                link.edge._replace(allow_failure=True) if tolerant else link.edge for link in needed
            ]
            if does_work(job):
                gate = _gate(job, [link for link in needed if link.job in offered])
                edges.insert(0, Edge(gate.key))
                yield gate
            yield replace(job, depends_on=tuple(dict.fromkeys(edges)))

    groups = []
    for level in plan.levels:
        entries = [entry for entry in plan.entries if entry.level == level]
        for entry in entries:
            jobs = [job for job in members(entry) if job in offered]
            if isinstance(entry, Group) and jobs:
                groups.append(_offered_part(entry, tuple(steps(jobs, entry))))
        if loose := [entry for entry in entries if isinstance(entry, Job) and entry in offered]:
            key = _offer_key(f"{plan.platform}:{level}")
            jobs = list(steps(loose, None))
            groups.append(
                Group(_UNGROUPED, level, key, GroupFields(), _unwritten(loose[0]), tuple(jobs), ())
            )
    return groups


def _offered_part(group: Group, jobs: tuple[Job, ...]) -> Group:
    spec = group.spec.model_copy(
        update={"label": f"{group.spec.label or group.name} (not selected)"}
    )
    return replace(group, key=_offer_key(group.key), spec=spec, jobs=jobs, depends_on=())


def _gate(job: Job, also_blocked: list[Link]) -> Job:
    """It has the job's conditions, so that it is not shown for a job that could not run."""
    fields = {name: value for name, value in job.spec.given().items() if name in ("if", "branches")}
    fields["block"] = f"Run {job.name}"
    if names := [link.job.name for link in also_blocked if link.job]:
        listed = escape(some_of(names, _MOST_NAMES_IN_A_PROMPT))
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


def _unwritten(job: Job) -> Layers:
    """For a step that no file defines, and that `job` takes the blame for."""
    return Layers([], job.layers.home)


def _offer_key(key: str) -> str:
    return f"offer:{key}" if "$" in key else derive_key(f"offer:{key}")
