"""The expressions of pytest's `-m` and `-k`, evaluated with three values: true, false, unknown."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from pipegen import limits

Answer = bool | None
"""None means maybe."""

_TOKEN = re.compile(r"""[ \t]*([(),=]|'[^'\\]*'|"[^"\\]*"|[\w:+\-.\[\]\\/]+)""")
_CONSTANTS = {"True": True, "False": False, "None": None}


class PytestExpressionError(Exception):
    """pytest would refuse the expression."""


def all_of(answers: Iterable[Answer]) -> Answer:
    result: Answer = True
    for answer in answers:
        if answer is False:
            return False
        result = result and answer
    return result


def any_of(answers: Iterable[Answer]) -> Answer:
    return negated(all_of(map(negated, answers)))


def negated(answer: Answer) -> Answer:
    return None if answer is None else not answer


class Expression:
    def evaluate(self, matches: Callable[[PytestTerm], Answer]) -> Answer:
        raise NotImplementedError

    def terms(self) -> Iterator[PytestTerm]:
        raise NotImplementedError

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(term.name for term in self.terms())


@dataclass(frozen=True)
class PytestTerm(Expression):
    name: str
    arguments: tuple[tuple[str, object], ...] = ()
    """Those of `mark(cards=2)`."""

    def evaluate(self, matches: Callable[[PytestTerm], Answer]) -> Answer:
        return matches(self)

    def terms(self) -> Iterator[PytestTerm]:
        yield self

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments)
        return f"{self.name}({arguments})" if arguments else self.name


@dataclass(frozen=True)
class Not(Expression):
    operand: Expression

    def evaluate(self, matches: Callable[[PytestTerm], Answer]) -> Answer:
        return negated(self.operand.evaluate(matches))

    def terms(self) -> Iterator[PytestTerm]:
        return self.operand.terms()


@dataclass(frozen=True)
class _Joined(Expression):
    operands: tuple[Expression, ...]

    def terms(self) -> Iterator[PytestTerm]:
        return (term for operand in self.operands for term in operand.terms())


class All(_Joined):
    def evaluate(self, matches: Callable[[PytestTerm], Answer]) -> Answer:
        return all_of(operand.evaluate(matches) for operand in self.operands)


class AnyOf(_Joined):
    def evaluate(self, matches: Callable[[PytestTerm], Answer]) -> Answer:
        return any_of(operand.evaluate(matches) for operand in self.operands)


@lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    """An empty text selects everything, as it does in pytest."""
    return _ExpressionParser(text).whole() if text.strip() else All(())


class _ExpressionParser:
    def __init__(self, text: str) -> None:
        if rest := _TOKEN.sub("", text).strip(" \t"):
            raise PytestExpressionError(f'unexpected character "{rest[0]}"')
        self._tokens: list[str] = ["", *reversed(_TOKEN.findall(text))]

    def whole(self) -> Expression:
        expression = self._any_of(0)
        self._expect("")
        return expression

    def _any_of(self, depth: int) -> Expression:
        operands = [self._all_of(depth)]
        while self._accept("or"):
            operands.append(self._all_of(depth))
        return AnyOf(tuple(operands)) if len(operands) > 1 else operands[0]

    def _all_of(self, depth: int) -> Expression:
        operands = [self._operand(depth)]
        while self._accept("and"):
            operands.append(self._operand(depth))
        return All(tuple(operands)) if len(operands) > 1 else operands[0]

    def _operand(self, depth: int) -> Expression:
        if depth > limits.NESTING:
            raise PytestExpressionError(f"it is nested more than {limits.NESTING} deep")
        if self._accept("not"):
            return Not(self._operand(depth + 1))
        if self._accept("("):
            inner = self._any_of(depth + 1)
            self._expect(")")
            return inner
        name, arguments = self._name(), []
        if self._accept("("):
            arguments.append(self._argument())
            while self._accept(","):
                arguments.append(self._argument())
            self._expect(")")
        return PytestTerm(name, tuple(arguments))

    def _argument(self) -> tuple[str, object]:
        name = self._name()
        self._expect("=")
        if self._tokens[-1].startswith(("'", '"')):
            return name, self._tokens.pop()[1:-1]
        if re.fullmatch(r"-?[0-9]{1,18}", self._tokens[-1]):
            return name, int(self._tokens.pop())
        if self._tokens[-1] not in _CONSTANTS:
            raise self._unexpected()
        return name, _CONSTANTS[self._tokens.pop()]

    def _name(self) -> str:
        if self._tokens[-1] in ("", "and", "or", "not") or self._tokens[-1][0] in "(),='\"":
            raise self._unexpected()
        return self._tokens.pop()

    def _accept(self, token: str) -> bool:
        is_next = self._tokens[-1] == token
        if is_next and token:
            self._tokens.pop()
        return is_next

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected()

    def _unexpected(self) -> PytestExpressionError:
        token = self._tokens[-1]
        return PytestExpressionError(f'unexpected "{token}"' if token else "it ends too early")
