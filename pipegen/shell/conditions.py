"""Decides `[ … ]`, `[[ … ]]` and `case`, where their words are known."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Sequence
from enum import Enum
from itertools import groupby

from pipegen.shell.calls import CHECKOUT, Call, Word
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


class ConditionResult(Enum):
    """How far the shell gets on the way of success, and on the way of failure."""

    TRUE = (Reach.CERTAIN, Reach.NEVER)
    FALSE = (Reach.NEVER, Reach.CERTAIN)
    LIKELY = (Reach.MAYBE, Reach.UNLIKELY)
    UNLIKELY = (Reach.UNLIKELY, Reach.MAYBE)
    UNKNOWN = (Reach.MAYBE, Reach.MAYBE)
    PROGRAM = (Reach.CERTAIN, Reach.UNLIKELY)  # one that is expected to succeed

    @classmethod
    def of(cls, truth: bool | None, words: Iterable[Word]) -> ConditionResult:
        if truth is None:
            return cls.UNKNOWN
        if any(word.assumed for word in words):
            return cls.LIKELY if truth else cls.UNLIKELY
        return cls.TRUE if truth else cls.FALSE

    @property
    def negated(self) -> ConditionResult:
        return (
            ConditionResult.UNKNOWN
            if self is ConditionResult.PROGRAM
            else ConditionResult(self.value[::-1])
        )


def of_test(words: Sequence[Word]) -> ConditionResult:
    """The outcome of `test`, `[` or `[[`, given with its name."""
    terms = words[1:] if words[0].text == "test" else words[1:-1]
    if words[0].text != "[[":
        is_counted = not any(word.may_split or word.is_glob for word in terms)
        return ConditionResult.of(_term(terms) if is_counted else None, terms)
    if any(word.text in ("(", ")") for word in terms):
        return ConditionResult.UNKNOWN
    truth = _any(_all(map(_term, _split(either, "&&"))) for either in _split(terms, "||"))
    return ConditionResult.of(truth, terms)


def of_script(*scripts: Script[Call]) -> ConditionResult:
    """A block or a function is a condition if a branch ends with one, or has a `return`."""
    for script in scripts:
        names = [call.name for call in leaves(script)]
        if "return" in names or not CONDITIONS.isdisjoint(names[-1:]):
            return ConditionResult.UNKNOWN
    return ConditionResult.PROGRAM


def of_case(subject: Word, patterns: Sequence[Word]) -> ConditionResult:
    if any(pattern.value == "*" for pattern in patterns):
        return ConditionResult.TRUE
    return ConditionResult.of(_any(_equals(subject, p) for p in patterns), (subject, *patterns))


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
