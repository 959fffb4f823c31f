"""Conditions as logical formulas, to tell whether one implies another.

Each comparison is a fact that is true or false. Only two things are known about facts: `!=` is the
opposite of `==`, and a variable equals at most one constant. In doubt, `implies` says yes.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Literal, NamedTuple

from pipegen.buildkite.conditions import condition_fault
from pipegen.buildkite.conditions.tokens import END, tokens

_MOST_FACTS = 10
_OPPOSITES = {"!=": "==", "!~": "=~"}


class Fact(NamedTuple):
    subject: str
    operator: str = ""
    operand: str = ""


class Junction(NamedTuple):
    sign: Literal["&&", "||", "!"]
    parts: tuple[Formula, ...]


Formula = Fact | Junction
ALWAYS, NEVER = Junction("&&", ()), Junction("||", ())


def of_condition(text: str) -> Formula:
    if condition_fault(text):
        return Fact(text)
    return _formula([token.text for token in tokens(text) if token is not END])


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


def _formula(words: Sequence[str]) -> Formula:
    if len(_split(words, "?")) > 1:
        return Fact("".join(words))
    for sign in ("||", "&&"):
        if len(parts := _split(words, sign)) > 1:
            return Junction(sign, tuple(map(_formula, parts)))
    for operator in ("==", "!=", "=~", "!~", "includes"):
        if len(sides := _split(words, operator)) == 2:
            left, right = ("".join(side).replace("'", '"') for side in sides)
            fact = Fact(left, _OPPOSITES.get(operator, operator), right)
            return Junction("!", (fact,)) if operator in _OPPOSITES else fact
    if words[0] == "!":
        return Junction("!", (_formula(words[1:]),))
    if words[0] == "(" and len(_split(words, ")")) == 2 and words[-1] == ")":
        return _formula(words[1:-1])
    return {"true": ALWAYS, "false": NEVER}.get(text := "".join(words), Fact(text))


def _split(words: Sequence[str], sign: str) -> list[list[str]]:
    """At each `sign` that is outside all brackets."""
    parts: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += (word in ("(", "[")) - (word in (")", "]"))
        if word == sign and not depth:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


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
