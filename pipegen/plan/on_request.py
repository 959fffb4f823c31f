"""Jobs that run only on request: optional ones, and those that a change did not select.

Each gets a block step of its own. They go in groups after everything that runs, and name all that
they wait for. So a block holds up no other job, no barrier waits for a job that nobody has asked
for, and an approval that stood before a job still does.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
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
from pipegen.plan.select import only

BLOCK_PREFIX = "offer of "
"""A block step's name is this and the name of its job."""

_MOST_NAMES_IN_A_PROMPT = 5


def with_optional_jobs_blocked(plan: Plan) -> Plan:
    if not any(map(plan.is_optional, plan.jobs())):
        return plan
    offered = {job for job in plan.jobs() if job in plan.graph.on_request}
    return with_offers(plan, set(plan.jobs()) - offered, offered)


def with_offers(
    plan: Plan,
    running: Collection[PlannedJob],
    offered: Collection[PlannedJob],
    unselected: Collection[PlannedJob] = (),
) -> Plan:
    """The running jobs, followed by the offered ones.

    The two sets together must hold all that an offered job needs. An offered job gets a block step
    if it is optional or `unselected`. Any other just waits for the offered jobs that it needs.
    """
    rest = only(plan, running)
    if not offered:
        return rest
    graph = plan.graph

    def steps(jobs: Sequence[PlannedJob]) -> Iterator[PlannedJob]:
        for job in jobs:
            edges, also_offered = [], []
            for link in (*graph.inherited(job), *graph.links(job)):
                if link.target is None:
                    edges.append(link.edge)
                    continue
                needed = dict.fromkeys(step for step in graph.needs(link) if step in offered)
                also_offered += [step.name for step in needed]
                waited_for = (s for s in graph.steps_in(link.target) if s in running or s in needed)
                edges += [link.edge._replace(key=step.key) for step in waited_for]
            if job.does_work and (job.spec.optional or job in unselected):
                yield (block := _block_step(job, also_offered))
                setup = [link for link in graph.links(job) if link.cause == "setup"]
                edges.insert(sum(link.target in running for link in setup), Edge(block.key))
            yield with_exact_edges(replace(job, on_request=True), tuple(dict.fromkeys(edges)))

    def title(jobs: Sequence[PlannedJob]) -> str:
        return "optional" if all(job in graph.on_request for job in jobs) else "not selected"

    groups = []
    for level in plan.levels:
        loose: list[PlannedJob] = []
        for entry in (entry for entry in plan.entries if entry.level == level):
            jobs = [job for job in members(entry) if job in offered]
            if not isinstance(entry, Group):
                loose += jobs
            elif jobs:
                groups.append(_offered_part(entry, title(jobs), tuple(steps(jobs))))
        if loose:
            name, key = title(loose).capitalize(), _offer_key(f"{plan.platform}:{level}")
            layers = _unwritten(loose[0])
            groups.append(Group(name, level, key, GroupFields(), layers, tuple(steps(loose)), ()))
    return replace(rest, entries=(*rest.entries, *groups))


def _offered_part(group: Group, title: str, jobs: tuple[PlannedJob, ...]) -> Group:
    group = with_fields(group, label=f"{group.spec.label or group.name} ({title})")
    name, key = f"{group.name} ({title})", _offer_key(group.key)
    return with_exact_edges(replace(group, name=name, key=key, jobs=jobs), ())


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
        name=BLOCK_PREFIX + job.name,
        family=BLOCK_PREFIX + job.name,
        key=_offer_key(job.key),
        kind="block",
        spec=spec,
        gpus=0,
        layers=_unwritten(job),
        sources=(),
        depends_on=(),
        on_request=True,
    )


def _unwritten(job: PlannedJob) -> Layers:
    """For a step that no file defines. Findings about it point at `job`."""
    return Layers([], job.layers.fallback_location)


def _offer_key(key: str) -> str:
    return f"offer:{key}" if "$" in key else derive_key(f"offer:{key}")
