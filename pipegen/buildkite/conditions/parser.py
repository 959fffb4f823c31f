"""From the text of a condition to one term. Types are checked on the way."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from pipegen import limits
from pipegen.buildkite.conditions import terms
from pipegen.buildkite.conditions.patterns import LARGEST_SIZE, compile_pattern
from pipegen.buildkite.conditions.strings import string
from pipegen.buildkite.conditions.terms import Term, Type
from pipegen.buildkite.conditions.tokens import END, ConditionError, Token, tokens, unexpected
from pipegen.buildkite.conditions.variables import Place, call, variable

_KEYWORDS: dict[str, tuple[Type, bool | None]] = {
    "true": ("a boolean", True),
    "false": ("a boolean", False),
    "null": ("null", None),
}
_LONGEST_NUMBER = 18


@lru_cache(maxsize=32)
def parse(text: str, place: Place) -> Term:
    return _ConditionParser(text, place).condition()


class _ConditionParser:
    """One method for each level of precedence, from the loosest to the tightest."""

    def __init__(self, text: str, place: Place) -> None:
        self._tokens = tokens(text)
        self._next = next(self._tokens)
        self._place = place
        self._depth = 0
        self._room_for_patterns = LARGEST_SIZE

    def condition(self) -> Term:
        if self._next is END:
            raise ConditionError("the condition is empty")
        term = self._alternative()
        if self._next is not END:
            raise unexpected(self._next)
        if term.type != "a boolean":
            message = f"a condition must be true or false, but {term.text or 'this'} is {term.type}"
            raise ConditionError(message)
        return term

    def _alternative(self) -> Term:
        test = self._junction("||", lambda: self._junction("&&", self._comparison))
        if not self._take("?"):
            return test
        then = self._nested(self._alternative)
        self._expect(":")
        return terms.alternative(test, then, self._nested(self._alternative))

    def _junction(self, sign: str, operand: Callable[[], Term]) -> Term:
        operands = [operand()]
        while self._take(sign):
            operands.append(operand())
        return terms.junction(sign, operands) if len(operands) > 1 else operands[0]

    def _comparison(self, left: Term | None = None) -> Term:
        left = left or self._negation()
        if (sign := self._next.text) not in terms.COMPARISONS:
            return left
        self._advance()
        parts = left, self._negation()
        compared = replace(terms.COMPARISONS[sign](sign, *parts), sign=sign, parts=parts)
        return self._nested(lambda: self._comparison(compared))

    def _negation(self) -> Term:
        return terms.negation(self._nested(self._negation)) if self._take("!") else self._operand()

    def _operand(self) -> Term:
        if self._take("("):
            term = self._nested(self._alternative)
            self._expect(")")
            return term
        if self._take("["):
            return terms.array(self._items("]"))
        kind, text = token = self._advance()
        if text in _KEYWORDS:
            return _literal(*_KEYWORDS[text], text)
        if kind == "name" and text != "not":
            return call(text, self._items(")")) if self._take("(") else variable(text, self._place)
        if kind == "number" and len(text) <= _LONGEST_NUMBER:
            return _literal("a number", int(text), text)
        if kind in ("string", "variable"):
            return string(text)
        if kind == "regex":
            pattern, size = compile_pattern(text, self._room_for_patterns)
            self._room_for_patterns -= size
            return _literal("a regular expression", pattern, text)
        raise unexpected(token, "a value")

    def _items(self, closer: str) -> list[Term]:
        if self._take(closer):
            return []
        items = [self._nested(self._alternative)]
        while self._take(","):
            items.append(self._nested(self._alternative))
        self._expect(closer)
        return items

    def _nested(self, read: Callable[[], Term]) -> Term:
        if self._depth == limits.NESTING:
            message = f"the condition is nested deeper than the limit of {limits.NESTING}"
            raise ConditionError(message)
        self._depth += 1
        term = read()
        self._depth -= 1
        return term

    def _advance(self) -> Token:
        token, self._next = self._next, next(self._tokens, END)
        return token

    def _take(self, sign: str) -> bool:
        return self._next.text == sign and bool(self._advance())

    def _expect(self, sign: str) -> None:
        if not self._take(sign):
            raise unexpected(self._next, sign)


def _literal(of_type: Type, value: Any, text: str) -> Term:
    return Term(of_type, lambda _: value, text)
