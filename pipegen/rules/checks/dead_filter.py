"""A filter that no build passes. The step is left out of every build, and all of them are green."""

from __future__ import annotations

import re

from pipegen.buildkite.interpolation import has_variables
from pipegen.buildkite.steps import branch_patterns
from pipegen.data import listed
from pipegen.rules.facts.builds import Fact, is_constant
from pipegen.rules.facts.conditions import conditions_of
from pipegen.rules.facts.implication import (
    ALWAYS,
    NEVER,
    Formula,
    Junction,
    negated,
    of_branches,
    of_condition,
    of_step,
    parts_of,
    why_never,
)
from pipegen.rules.model import ProjectScope, Reporter, Rule, StepContext, Upload
from pipegen.yaml.scalars import as_text

# Habits from regular expressions, globs and other CI systems.
_NOT_IN_BRANCHES = {
    r"^!$": "needs a pattern straight after the !",
    r"(?i)^(&&|\|\||and|or)$": "is not an operator here; separate patterns with spaces",
    r"^(!?=|~|not$)": "is not an operator here; to exclude a branch, write !name",
    r"^!?(refs/(heads|tags)|origin)/": "never matches; write only the name of the branch or tag",
    r"^!?['\"]|['\"]$": "has a quote as part of the name",
    r"[{}?[\]]": "is not a pattern that branches knows; it has only * and !",
    r"^!?/|[$^|()\\]|\.\+|(?<![\w*])\.\*": "is a regular expression, but branches has only * and !",
    r"[,;]": "is one name; separate patterns with spaces",
    r"/$": "never matches; add * for all the branches below it",
}
_COMPARISON = re.compile(r"""\W*(?:\$\{?\w|build\.|pipeline\.)\S* *(?:[=!][=~]|includes )""")


def check(upload: Upload, report: Reporter) -> None:
    for text, location, _, steps in conditions_of(upload):
        if not has_variables(text) and (fault := _condition_fault(upload.build_env.expand(text))):
            report(location, f"if: {fault}", *steps)
    for subject in upload.subjects:
        _check_branches(subject, report)
        _check_against_group(subject, report)
        _check_if_changed(subject, report)
        _check_skip(subject, report)


def check_project(scope: ProjectScope, report: Reporter) -> None:
    settings = scope.project.catalog.settings
    for name, level in settings.model.levels.items():
        if level and level.when and (fault := _condition_fault(level.when)):
            report(settings.location.at("levels", name, "when"), f"when: {fault}")


def _condition_fault(text: str) -> str | None:
    formula = of_condition(text)
    if _is_switched(formula):
        return None
    if (reason := why_never(formula)) is not None:
        return _with_reason("this is never true", reason)
    if (reason := why_never(negated(formula))) is not None:
        return _with_reason("this is always true", reason)
    # An alternative that never holds also leaves out builds that the author meant to match.
    for part in formula.parts if isinstance(formula, Junction) and formula.sign == "||" else ():
        if reason := why_never(part):
            return f"one side of || is never true, since {reason}"
    return None


def _is_switched(formula: Formula) -> bool:
    """`false && …` and `"a" == "b"` are how people and templates switch a step on or off."""
    return any(
        is_constant(part.subject) if isinstance(part, Fact) else part in (ALWAYS, NEVER)
        for part in parts_of(formula)
    )


def _check_branches(subject: StepContext, report: Reporter) -> None:
    written = branch_patterns(subject.step)
    patterns = [pattern for pattern in written if not has_variables(pattern)]
    for pattern in patterns:
        if fault := next(
            (why for sign, why in _NOT_IN_BRANCHES.items() if re.search(sign, pattern)), None
        ):
            report(
                subject.at("branches"),
                f'branches: "{pattern}" {fault}',
                subject,
                containing=pattern,
            )
            return
    if written and patterns == written and why_never(of_branches(patterns)) is not None:
        report(
            subject.at("branches"), "branches: the patterns with ! exclude every branch", subject
        )


def _check_against_group(subject: StepContext, report: Reporter) -> None:
    step, group = subject.step, subject.step.group
    field = next((name for name in ("if", "branches") if step.fields.get(name)), None)
    if not field or not group or not group.fields.get("if"):
        return
    if has_variables(f"{step.fields[field]} {group.fields['if']}"):
        return
    filters = tuple(of_step(one, subject.build_env.expand) for one in (step, group))
    is_each_alive = all(why_never(formula) is None for formula in filters)
    if is_each_alive and (reason := why_never(Junction("&&", filters))) is not None:
        message = f'"{subject.name}" never runs: no build passes both this and its group\'s `if`'
        report(subject.at(field), _with_reason(message, reason), subject)


def _check_if_changed(subject: StepContext, report: Reporter) -> None:
    value = subject.step.fields.get("if_changed")
    if not isinstance(value, dict) or not (included := listed(value.get("include"))):
        return
    excluded = list(map(as_text, listed(value.get("exclude"))))
    folders = tuple(glob.removesuffix("**") for glob in excluded if re.search(r"(^|/)\*\*$", glob))
    if all(glob in excluded or glob.startswith(folders) for glob in map(as_text, included)):
        message = "if_changed excludes all that it includes, so the step never runs"
        report(subject.at("if_changed", "exclude"), message, subject)


def _check_skip(subject: StepContext, report: Reporter) -> None:
    if _COMPARISON.match(as_text(subject.step.fields.get("skip"))):
        message = "skip takes a reason, not a condition, so the step never runs; use `if`"
        report(subject.at("skip"), message, subject)


def _with_reason(message: str, reason: str) -> str:
    return f"{message}, since {reason}" if reason else message


RULE = Rule(
    "dead-filter",
    "warning",
    "An `if`, `when` or `branches` that no build passes, or that every build does",
    check,
    check_project,
)
