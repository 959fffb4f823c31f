"""A dependency that its condition leaves out counts as passed, so its dependant runs anyway."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from pipegen.data import listed
from pipegen.rules.implication import (
    NEVER,
    Formula,
    Junction,
    implies,
    of_branches,
    of_condition,
)
from pipegen.rules.model import Alarm, Rule, Subject, Upload
from pipegen.yaml.scalars import as_text


def check(upload: Upload) -> Iterator[Alarm]:
    expand = upload.build_env.expand
    by_key = {expand(s.step.key): s for s in upload.subjects if s.step.key is not None}
    members: dict[object, list[Subject]] = {}
    for subject in upload.subjects:
        members.setdefault(subject.step.group and subject.step.group.path, []).append(subject)

    @cache
    def runs(subject: Subject) -> Formula:
        """A group runs when a job in it does."""
        jobs = [job for job in members.get(subject.step.path, ()) if job.step.kind != "wait"]
        either = tuple(dict.fromkeys(map(runs, jobs)))
        return Junction("||", either) if jobs else _when_it_runs(subject)

    for subject in upload.subjects:
        if subject.step.kind == "wait" or subject.step.fields.get("allow_dependency_failure"):
            continue  # it only waits, and needs no result
        affected = (subject, *members.get(subject.step.path, ()))
        premise = runs(subject)
        needed = (by_key.get(expand(e.key)) for e in subject.step.edges if not e.allow_failure)
        narrower = [s for s in needed if s and not _is_gate(s) and not implies(premise, runs(s))]
        # Alternatives, such as one build for main and another for branches, cover for each other.
        if narrower and not implies(premise, Junction("||", tuple(map(runs, narrower)))):
            others = f" and {len(narrower) - 1} more" if len(narrower) > 1 else ""
            message = (
                f'"{subject.name}" also runs in builds that leave out its dependency '
                f'"{narrower[0].name}"{others}; give it the same condition'
            )
            yield Alarm(subject.at("depends_on"), message, affected)


def _is_gate(subject: Subject) -> bool:
    """A block step that stops only some builds is deliberate, unless an order hangs on it."""
    return subject.step.kind in ("block", "input") and not subject.step.edges


def _when_it_runs(subject: Subject) -> Formula:
    """`if_changed` is left out: to go on without what did not need to run is its purpose."""
    if subject.is_skipped:
        return NEVER
    parts: list[Formula] = []
    for step in filter(None, (subject.step.group, subject.step)):
        if condition := subject.build_env.expand(as_text(step.fields.get("if"))):
            parts.append(of_condition(condition))
        if branches := " ".join(map(as_text, listed(step.fields.get("branches")))).split():
            parts.append(of_branches(branches))
    return Junction("&&", tuple(parts))


RULE = Rule("conditional-dependency", "warning", check)
