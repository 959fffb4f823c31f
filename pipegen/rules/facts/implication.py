"""Conditions as logical formulas, to tell whether one can hold, or implies another.

Each comparison is a fact that is true or false. `build_facts` says which facts can hold together.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipegen.buildkite.conditions import ConditionError
from pipegen.buildkite.conditions.parser import parse
from pipegen.buildkite.conditions.terms import COMPARISONS, Term
from pipegen.buildkite.steps import Step, branch_patterns
from pipegen.rules.facts.builds import BRANCH, Fact, conflict, is_constant
from pipegen.yaml.scalars import as_text

_MOST_FACTS = 12
_UNREAD = "unread"  # the operator of a whole condition that does not parse, as with `$FLAG && …`
_OPPOSITES = {"!=": "==", "!~": "=~"}


class Junction(NamedTuple):
    sign: str
    """`&&`, `||`, or `!` for none of the parts."""
    parts: tuple[Formula, ...]


Formula = Fact | Junction
ALWAYS, NEVER = Junction("&&", ()), Junction("||", ())


def of_condition(text: str) -> Formula:
    try:
        return _formula(parse(text, "notification"))
    except ConditionError:
        return Fact(text, _UNREAD, "")


def of_branches(patterns: Sequence[str]) -> Formula:
    """One of the patterns must match, and none of those with a `!`."""
    wanted = tuple(_branch(pattern) for pattern in patterns if not pattern.startswith("!"))
    refused = tuple(_branch(pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    return Junction("&&", (Junction("||", wanted or (ALWAYS,)), Junction("!", refused)))


def of_step(step: Step, expand: Callable[[str], str]) -> Formula:
    """The step's own `if` and `branches`. `expand` gives a text as it is after upload."""
    condition = expand(as_text(step.fields.get("if")))
    patterns = expand(" ".join(branch_patterns(step))).split()
    return Junction("&&", (of_condition(condition) if condition else ALWAYS, of_branches(patterns)))


def negated(formula: Formula) -> Formula:
    return Junction("!", (formula,))


def implies(premise: Formula, conclusion: Formula, *, in_doubt: bool = True) -> bool:
    """`in_doubt` is the answer where that is too hard to tell, as it is for two patterns."""
    exception = Junction("&&", (premise, negated(conclusion)))
    if why_never(exception) is not None:
        return True
    given = facts_of(premise)
    matched = {fact.subject for fact in given if fact.operator == "=~"}
    needed = [fact for fact in facts_of(conclusion) if fact not in given]
    has_two_patterns = any(fact.operator == "=~" and fact.subject in matched for fact in needed)
    is_unread = any(fact.operator == _UNREAD for fact in given)
    return in_doubt and (has_two_patterns or is_unread or len(given) + len(needed) > _MOST_FACTS)


@lru_cache(maxsize=1024)
def why_never(formula: Formula) -> str | None:
    """None if the formula may hold. The reason is empty if logic alone rules it out."""
    facts = facts_of(formula)
    reasons = [""]

    def can_hold(known: dict[Fact, bool]) -> bool:
        if (value := _value(formula, known)) is False:
            return False
        if reason := conflict(known):
            reasons.append(reason)
            return False
        return value or any(can_hold(known | {facts[len(known)]: v}) for v in (True, False))

    return None if len(facts) > _MOST_FACTS or can_hold({}) else reasons[-1]


def parts_of(formula: Formula) -> Iterator[Formula]:
    """The formula and all that is inside it."""
    yield formula
    for part in formula.parts if isinstance(formula, Junction) else ():
        yield from parts_of(part)


def facts_of(formula: Formula) -> list[Fact]:
    return list(dict.fromkeys(part for part in parts_of(formula) if isinstance(part, Fact)))


def _value(formula: Formula, known: Mapping[Fact, bool]) -> bool | None:
    """None if it depends on facts that are not known yet."""
    if isinstance(formula, Fact):
        return known.get(formula)
    values = {_value(part, known) for part in formula.parts}
    if (formula.sign != "&&") in values:  # one part decides
        return formula.sign == "||"
    return None if None in values else formula.sign != "||"


def _branch(pattern: str) -> Formula:
    if "*" not in pattern:
        return Fact(BRANCH, "==", json.dumps(pattern))
    if not pattern.strip("*"):
        return ALWAYS
    return Fact(BRANCH, "=~", f"/^{'.*'.join(map(re.escape, pattern.split('*')))}$/")


def _formula(term: Term) -> Formula:
    if term.sign in ("&&", "||", "!"):
        return Junction(term.sign, tuple(map(_formula, term.parts)))
    if term.sign not in COMPARISONS:
        return {"true": ALWAYS, "false": NEVER}.get(term.text, Fact(_spelling(term), "==", "true"))
    left, right = map(_spelling, term.parts)
    if term.sign in ("==", "!="):
        left, right = sorted((left, right), key=lambda side: (is_constant(side), side))
    fact = Fact(left, _OPPOSITES.get(term.sign, term.sign), right)
    return negated(fact) if term.sign in _OPPOSITES else fact


def _spelling(term: Term) -> str:
    """The same for `'a'` and `"a"`. Only a constant starts with a quote."""
    if term.constant is not None:
        return json.dumps(term.constant)
    if term.text.startswith('"'):
        return f"expand({term.text})"
    text = term.text.replace("'", '"')
    if text in ('build.env("BUILDKITE_BRANCH")', 'env("BUILDKITE_BRANCH")'):
        return BRANCH
    return text or f"{term.sign}({', '.join(map(_spelling, term.parts))})"
