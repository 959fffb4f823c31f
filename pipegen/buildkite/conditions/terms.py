"""The typed parts of a condition, and the operators that join them.

Any value can be null. A null equals only null, matches and includes nothing, and counts as false.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pipegen.buildkite.build import Build
from pipegen.buildkite.conditions.tokens import ConditionError
from pipegen.findings import suggest

MATCH_SECONDS = 0.5
"""The time limit for all regular expressions of one condition together."""

Type = Literal["a string", "a number", "a boolean", "a list", "a regular expression", "null"]


@dataclass
class Evaluation:
    build: Build
    _seconds_left: float = field(default=MATCH_SECONDS, init=False)

    def search(self, pattern: Any, text: str) -> bool:
        started = time.process_time()
        try:
            return bool(pattern.search(text, timeout=max(self._seconds_left, 1e-6)))
        except (TimeoutError, MemoryError):
            message = f"matching a regular expression takes over the limit of {MATCH_SECONDS} s"
            raise ConditionError(message) from None
        finally:
            self._seconds_left -= time.process_time() - started


@dataclass(frozen=True)
class Term:
    type: Type
    value: Callable[[Evaluation], Any]
    text: str = ""
    """Its source text, if that is a single token."""
    constant: str | None = None
    """The value of a string that has no variables."""
    choices: Sequence[str] = ()
    """All the values that it can have, if they are few."""
    sign: str = ""
    """The operator that joins `parts`."""
    parts: Sequence[Term] = ()


def require(term: Term, user: str, *types: Type) -> Term:
    if term.type not in types:
        wanted = " or ".join(name for name in types if name != "null")
        message = f"{user} needs {wanted}, but {_subject(term)} is {term.type}"
        raise ConditionError(message, term.text)
    return term


def negation(term: Term) -> Term:
    require(term, "!", "a boolean", "null")
    return Term("a boolean", lambda run: not term.value(run), sign="!", parts=[term])


def junction(sign: str, terms: Sequence[Term]) -> Term:
    for term in terms:
        require(term, sign, "a boolean", "null")
    combine = all if sign == "&&" else any
    return Term(
        "a boolean", lambda run: combine(term.value(run) for term in terms), sign=sign, parts=terms
    )


def alternative(test: Term, then: Term, otherwise: Term) -> Term:
    require(test, "?", "a boolean", "null")
    common, parts = _common_type(then, otherwise, "choose between"), (test, then, otherwise)
    return Term(
        common,
        lambda run: (then if test.value(run) else otherwise).value(run),
        sign="?",
        parts=parts,
    )


def array(items: Sequence[Term]) -> Term:
    for item in items:
        require(item, "an item of a list", "a string")
    return Term("a list", lambda run: [item.value(run) for item in items], sign="[", parts=items)


def _equality(sign: str, left: Term, right: Term) -> Term:
    _common_type(left, right, "compare")
    for one, other in ((left, right), (right, left)):
        if one.choices and other.constant is not None and other.constant not in one.choices:
            hint = suggest(other.constant, one.choices)
            raise ConditionError(f"{one.text} is never {other.text}{hint}", other.text)
    return Term("a boolean", lambda run: (left.value(run) == right.value(run)) == (sign == "=="))


def _match(sign: str, left: Term, right: Term) -> Term:
    require(left, f"the left of {sign}", "a string", "null")
    require(right, f"the right of {sign}", "a regular expression")

    def value(run: Evaluation) -> bool:
        text, pattern = left.value(run), right.value(run)
        return (None not in (text, pattern) and run.search(pattern, text)) == (sign == "=~")

    return Term("a boolean", value)


def _inclusion(sign: str, left: Term, right: Term) -> Term:
    require(left, f"the left of {sign}", "a list", "null")
    require(right, f"the right of {sign}", "a string", "a regular expression", "null")

    def value(run: Evaluation) -> bool:
        items, wanted = left.value(run), right.value(run)
        if wanted is None or isinstance(wanted, str):
            return wanted in (items or ())
        if items is None:
            message = f"{_subject(left)} is null here, and null cannot be searched for a pattern"
            raise ConditionError(f"{message}; test it with != null first", right.text)
        return any(item is not None and run.search(wanted, item) for item in items)

    return Term("a boolean", value)


COMPARISONS: dict[str, Callable[[str, Term, Term], Term]] = {
    "==": _equality,
    "!=": _equality,
    "=~": _match,
    "!~": _match,
    "includes": _inclusion,
}


def _common_type(one: Term, other: Term, verb: str) -> Type:
    if one.type != other.type and "null" not in (one.type, other.type):
        first, second = (f"{term.type} ({term.text})".removesuffix(" ()") for term in (one, other))
        raise ConditionError(f"cannot {verb} {first} and {second}", other.text)
    return other.type if one.type == "null" else one.type


def _subject(term: Term) -> str:
    return term.text[:60] or "its operand"
