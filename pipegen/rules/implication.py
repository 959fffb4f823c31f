"""Conditions as logical formulas, to tell whether one implies another.

Each comparison is a fact that is true or false. Only two things are known about facts: `!=` is the
opposite of `==`, and a variable equals at most one constant. In doubt, `implies` says yes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from pipegen.buildkite.conditions import condition_fault
from pipegen.buildkite.conditions.parser import parse
from pipegen.buildkite.conditions.terms import COMPARISONS, Term

_MOST_FACTS = 10
_OPPOSITES = {"!=": "==", "!~": "=~"}


class Fact(NamedTuple):
    subject: str
    operator: str = ""
    operand: str = ""


class Junction(NamedTuple):
    sign: str
    parts: tuple[Formula, ...]


Formula = Fact | Junction
ALWAYS, NEVER = Junction("&&", ()), Junction("||", ())


def of_condition(text: str) -> Formula:
    return Fact(text) if condition_fault(text) else _formula(parse(text, "step"))


def of_branches(patterns: Sequence[str]) -> Formula:
    """One of the patterns must match, and none of those with a `!`."""
    wanted = tuple(_branch(pattern) for pattern in patterns if not pattern.startswith("!"))
    refused = tuple(_branch(pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    return Junction("&&", (Junction("||", wanted or (ALWAYS,)), Junction("!", refused)))


@lru_cache(maxsize=1024)
def implies(premise: Formula, conclusion: Formula) -> bool:
    facts = {*_facts(premise), *_facts(conclusion)}
    compared = {fact.subject for fact in _facts(premise)}
    needs_matching = any(
        fact.operator == "=~" and fact.subject in compared
        for fact in facts.difference(_facts(premise))
    )
    if needs_matching or len(facts) > _MOST_FACTS:
        return True
    worlds = (true for size in range(len(facts) + 1) for true in combinations(facts, size))
    return all(
        _holds(conclusion, true) for true in worlds if _holds(premise, true) and _can_be(true)
    )


def _branch(pattern: str) -> Formula:
    if pattern == "*":
        return ALWAYS
    return Fact("build.branch", "=~" if "*" in pattern else "==", f'"{pattern}"')


def _formula(term: Term) -> Formula:
    if term.sign in ("&&", "||", "!"):
        return Junction(term.sign, tuple(map(_formula, term.parts)))
    if term.sign in COMPARISONS:
        left, right = map(_spelling, term.parts)
        fact = Fact(left, _OPPOSITES.get(term.sign, term.sign), right)
        return Junction("!", (fact,)) if term.sign in _OPPOSITES else fact
    return {"true": ALWAYS, "false": NEVER}.get(term.text, Fact(_spelling(term)))


def _spelling(term: Term) -> str:
    return term.text.replace("'", '"') or f"{term.sign}({', '.join(map(_spelling, term.parts))})"


def _facts(formula: Formula) -> Iterator[Fact]:
    if isinstance(formula, Fact):
        yield formula
    else:
        for part in formula.parts:
            yield from _facts(part)


def _holds(formula: Formula, true: Container[Fact]) -> bool:
    if isinstance(formula, Fact):
        return formula in true
    values = (_holds(part, true) for part in formula.parts)
    return all(values) if formula.sign == "&&" else any(values) == (formula.sign == "||")


def _can_be(true: Sequence[Fact]) -> bool:
    constants = (f for f in true if f.operand.startswith('"') or f.operand == "null")
    values = Counter(fact.subject for fact in constants if fact.operator == "==")
    return all(count == 1 for count in values.values())
