"""A step that its condition leaves out counts as passed, so the steps that need it still run."""

from __future__ import annotations

from functools import cache

from pipegen.data import listed
from pipegen.rules.implication import NEVER, Formula, Junction, implies, of_branches, of_condition
from pipegen.rules.model import Report, Rule, Subject, Upload
from pipegen.yaml.scalars import as_text


def check(upload: Upload, report: Report) -> None:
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
        narrower = [
            s for s in needed if s and not _is_optional_prompt(s) and not implies(premise, runs(s))
        ]
        # Alternatives, such as one build for main and another for branches, cover for each other.
        if narrower and not implies(premise, Junction("||", tuple(map(runs, narrower)))):
            others = f" and {len(narrower) - 1} more" if len(narrower) > 1 else ""
            message = (
                f'"{subject.name}" also runs in builds that leave out its dependency '
                f'"{narrower[0].name}"{others}; give it the same condition'
            )
            report(subject.at("depends_on"), message, *affected)


def _is_optional_prompt(subject: Subject) -> bool:
    """A conditional block or input step is deliberate, unless it has dependencies of its own."""
    return subject.step.kind in ("block", "input") and not subject.step.edges


def _when_it_runs(subject: Subject) -> Formula:
    """`if_changed` does not count, since later steps are meant to go on without such a step."""
    if subject.is_skipped:
        return NEVER
    parts: list[Formula] = []
    for step in filter(None, (subject.step.group, subject.step)):
        if condition := subject.build_env.expand(as_text(step.fields.get("if"))):
            parts.append(of_condition(condition))
        if branches := " ".join(map(as_text, listed(step.fields.get("branches")))).split():
            parts.append(of_branches(branches))
    return Junction("&&", tuple(parts))


RULE = Rule(
    "conditional-dependency",
    "warning",
    "A dependency that runs in fewer builds than the step that needs it",
    check,
)
