"""Decides `[ … ]`, `[[ … ]]` and `case`, where their words are known."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from pipegen.shell.calls import CHECKOUT, Call, Word, assumption_of
from pipegen.shell.parameters import matches
from pipegen.shell.programs import CONDITIONS
from pipegen.shell.state import Reach
from pipegen.shell.syntax import Script, leaves

_COMPARISONS = {
    "-eq": operator.eq,
    "-ne": operator.ne,
    "-lt": operator.lt,
    "-le": operator.le,
    "-gt": operator.gt,
    "-ge": operator.ge,
}
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,15}")


class Outcome(NamedTuple):
    """How far the shell gets if a command succeeds, and if it fails."""

    on_success: Reach
    on_failure: Reach
    assumed: str = ""

    @classmethod
    def of(cls, truth: bool | None, words: Iterable[Word]) -> Outcome:
        if truth is None:
            return UNKNOWN
        assumed = assumption_of(words)
        outcome = cls(Reach.CERTAIN, Reach.UNLIKELY, assumed) if assumed else TRUE
        return outcome if truth else outcome.negated

    @property
    def negated(self) -> Outcome:
        return (
            UNKNOWN if self is PROGRAM else Outcome(self.on_failure, self.on_success, self.assumed)
        )


TRUE = Outcome(Reach.CERTAIN, Reach.NEVER)
FALSE = Outcome(Reach.NEVER, Reach.CERTAIN)
UNKNOWN = Outcome(Reach.MAYBE, Reach.MAYBE)
PROGRAM = Outcome(Reach.CERTAIN, Reach.UNLIKELY)
"""A program, which is expected to succeed."""


def of_test(words: Sequence[Word]) -> Outcome:
    """The outcome of `test`, `[` or `[[`, given with its name."""
    terms = list(map(_or_unset, words[1:] if words[0].text == "test" else words[1:-1]))
    if words[0].text != "[[":
        is_counted = not any(word.may_split or word.is_glob for word in words)
        return Outcome.of(_term(terms) if is_counted else None, terms)
    if any(word.text in ("(", ")") for word in terms):
        return UNKNOWN
    truth = _any(_all(map(_term, _split(either, "&&"))) for either in _split(terms, "||"))
    return Outcome.of(truth, terms)


def of_script(*scripts: Script[Call]) -> Outcome:
    """A block or a function is a condition if a branch ends with one, or has a `return`."""
    for script in scripts:
        names = [call.name for call in leaves(script)]
        if "return" in names or not CONDITIONS.isdisjoint(names[-1:]):
            return UNKNOWN
    return PROGRAM


def of_case(subject: Word, patterns: Sequence[Word]) -> Outcome:
    if any(pattern.value == "*" for pattern in patterns):
        return TRUE
    subject = _or_unset(subject)
    return Outcome.of(_any(_equals(subject, p) for p in patterns), (subject, *patterns))


def _or_unset(word: Word) -> Word:
    return Word("", assumed=word.unset_variable) if word.unset_variable else word


def _term(words: Sequence[Word]) -> bool | None:
    texts = [word.value for word in words]
    if len(words) == 3 and texts[1] in ("=", "==", "!="):
        return _flipped(_equals(words[0], words[2]), texts[1] == "!=")
    if len(words) == 3 and texts[1] in _COMPARISONS:
        are_numbers = _NUMBER.fullmatch(texts[0]) and _NUMBER.fullmatch(texts[2])
        return _COMPARISONS[texts[1]](int(texts[0]), int(texts[2])) if are_numbers else None
    if len(words) > 1 and texts[0] == "!":
        return _flipped(_term(words[1:]), True) if len(words) < 5 else None
    if len(words) == 1 or (len(words) == 2 and texts[0] in ("-n", "-z")):
        has_text = bool(words[-1].prefix) if words[-1].known or words[-1].prefix else None
        return _flipped(has_text, len(words) == 2 and texts[0] == "-z")
    return None


def _equals(left: Word, right: Word) -> bool | None:
    if not (left.known and right.known) or CHECKOUT in left.text + right.text:
        return None
    return matches(left.text, right) if right.is_glob else left.text == right.text


def _split(words: Sequence[Word], joiner: str) -> list[list[Word]]:
    groups = groupby(words, lambda word: word.text == joiner)
    return [list(group) for is_joiner, group in groups if not is_joiner]


def _flipped(truth: bool | None, flip: bool) -> bool | None:
    return None if truth is None else truth != flip


def _any(truths: Iterable[bool | None]) -> bool | None:
    found = set(truths)
    return True if True in found else None if None in found else False


def _all(truths: Iterable[bool | None]) -> bool | None:
    return _flipped(_any(_flipped(truth, True) for truth in truths), True)
