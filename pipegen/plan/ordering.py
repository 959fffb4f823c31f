"""A plan's step graph, and the edges that pipegen has to write down for Buildkite.

A step with `depends_on` runs past every earlier `wait` and `block`. So where pipegen adds that
field to a step, it also names the barriers that the step was standing behind.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pipegen.buildkite.graph import Graph
from pipegen.buildkite.steps import Edge, edges
from pipegen.data import without
from pipegen.plan.model import E, Plan, PlannedJob, PlanStep, rewritten, with_fields


def with_implied_edges(plan: Plan) -> Plan:
    """Add edges to the setup steps, and free each level from the other levels' barriers."""
    levels = [entry.level for entry in plan.entries if entry.level is not None]
    has_barriers = any(entry.is_barrier and entry.level is not None for entry in plan.entries)
    detached = {e for e in plan.entries if has_barriers and e.level not in (None, *levels[:1])}
    if not detached and all(entry.level is not None for entry in plan.entries):
        return plan
    graph = plan.new_graph()

    def written_out(step: E) -> E:
        links = graph.links(step)
        setup = [Edge(link.edge.key) for link in links if link.cause == "setup"]
        if not setup and step not in detached:
            return step
        if step.depends_on is not None:
            return replace(step, depends_on=(*setup, *step.depends_on))
        if not (barriers := barrier_edges(graph, step)):
            return replace(step, depends_on=tuple(setup))
        setup = [link.edge for link in links if link.cause == "setup"]
        return with_exact_edges(step, (*setup, *barriers))

    return rewritten(plan, written_out)


def barrier_edges(graph: Graph[PlanStep], step: PlanStep) -> list[Edge]:
    """The edges that follow from the position of a step or of its group."""
    links = graph.inherited(step) + graph.links(step)
    return [link.edge for link in links if link.cause == "barrier"]


def with_exact_edges(step: E, depends_on: tuple[Edge, ...]) -> E:
    """Set the edges, and drop `allow_dependency_failure`: it would also apply to the barriers."""
    if step.field("allow_dependency_failure"):
        others = without(step.spec.passthrough or {}, "allow_dependency_failure")
        step = with_fields(step, allow_dependency_failure=None, passthrough=others)
    return replace(step, depends_on=depends_on)


def skips_a_barrier(plan: Plan, job: PlannedJob, fields: Mapping[str, Any]) -> bool:
    """Whether a `depends_on` that a template has added lets the step past an earlier barrier."""
    if job.depends_on is not None or "depends_on" not in fields:
        return False
    named = {edge.key for edge in edges(fields["depends_on"])}
    return any(edge.key not in named for edge in barrier_edges(plan.graph, job))
