"""A step that its condition leaves out counts as passed, so the steps that need it still run."""

from __future__ import annotations

import re
from functools import cache

from pipegen.buildkite.graph import Graph
from pipegen.catalog.jobs import JobFields
from pipegen.catalog.model import Trait
from pipegen.rules.facts.implication import NEVER, Formula, Junction, implies, of_step, why_never
from pipegen.rules.model import Reporter, Rule, StepContext, Upload

_CONDITIONS = JobFields.fields_with(Trait.CONDITION)
_ONLY_FOLLOWS = re.compile(r"\bnotif|\bclean[ -]?up\b|\btear[ -]?down\b", re.IGNORECASE)


def check(upload: Upload, report: Reporter) -> None:
    if all(_CONDITIONS.isdisjoint(subject.step.fields) for subject in upload.subjects):
        return
    by_path = {subject.step.path: subject for subject in upload.subjects}
    graph = Graph.of_steps(subject.step for subject in upload.subjects)

    @cache
    def runs(subject: StepContext) -> Formula:
        """A group runs when a job in it does."""
        steps = map(by_path.__getitem__, graph.steps_in(subject.step.path))
        jobs = [step for step in steps if step.step.kind != "wait"] or [subject]
        return Junction("||", tuple(dict.fromkeys(map(_when_it_runs, jobs))))

    for path, subject in by_path.items():
        if subject.step.kind == "wait" or _ONLY_FOLLOWS.search(subject.name):
            continue  # it only comes later, and needs no result
        premise = runs(subject)
        links = (k for k in graph.links(path) if k.cause == "written" and not k.edge.allow_failure)
        needed = [by_path[link.target] for link in links if link.target]
        # Of one dependency for branches and one for tags, a step for tags needs only the second.
        needed = [s for s in needed if _may_meet(premise, runs(s))] or needed
        narrower = [
            s for s in needed if not _is_optional_prompt(s) and not implies(premise, runs(s))
        ]
        # Alternatives, such as one build for main and one for branches, are judged together.
        if narrower and not implies(premise, Junction("||", tuple(map(runs, narrower)))):
            others = f" and {len(narrower) - 1} more" if len(narrower) > 1 else ""
            message = (
                f'"{subject.name}" also runs in builds that leave out its dependency '
                f'"{narrower[0].name}"{others}; give it the same condition'
            )
            report(
                subject.at("depends_on"),
                message,
                subject,
                *map(by_path.__getitem__, graph.steps_in(path)),
                cause=narrower[0].name + others,
            )


def _may_meet(one: Formula, other: Formula) -> bool:
    """A skipped step counts, since it was meant to run."""
    return why_never(other) is not None or why_never(Junction("&&", (one, other))) is None


def _is_optional_prompt(subject: StepContext) -> bool:
    """A conditional block or input step is deliberate, unless it has dependencies of its own."""
    return subject.step.kind in ("block", "input") and not subject.step.edges


def _when_it_runs(subject: StepContext) -> Formula:
    """`if_changed` does not count, since later steps are meant to go on without such a step."""
    if subject.is_skipped:
        return NEVER
    steps = filter(None, (subject.step.group, subject.step))
    return Junction("&&", tuple(of_step(step, subject.build_env.expand) for step in steps))


RULE = Rule(
    "conditional-dependency",
    "warning",
    "A dependency that runs in fewer builds than the step that needs it",
    check,
)
