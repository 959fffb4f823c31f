"""String literals. Only double quotes have escapes and expand `$NAME`."""

from __future__ import annotations

import re
from functools import partial

from pipegen.buildkite.conditions.terms import Evaluation, Term
from pipegen.buildkite.conditions.tokens import ConditionError
from pipegen.buildkite.conditions.variables import environment
from pipegen.buildkite.interpolation import InterpolationError, interpolate

_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{2}|[0-7]{1,3}|.)", re.DOTALL)
_LETTERS = dict(zip("nrtvfbaes", "\n\r\t\v\f\b\a\x1b ", strict=True))


def string(literal: str) -> Term:
    """A quoted string, or a bare `$NAME`."""
    if literal.startswith("'"):
        return _constant(re.sub(r"\\([\\'])", r"\1", literal[1:-1]), literal)
    pieces = _ESCAPE.split(literal[1:-1] if literal.startswith('"') else literal)
    pieces[1::2] = map(_unescaped, pieces[1::2])
    if not any("$" in piece for piece in pieces[::2]):
        return _constant("".join(pieces), literal)

    def value(run: Evaluation) -> str:
        lookup = partial(environment, run.build)
        try:
            return "".join(p if i % 2 else interpolate(p, lookup) for i, p in enumerate(pieces))
        except InterpolationError as error:
            raise ConditionError(str(error), error.fragment) from None

    return Term("a string", value, literal)


def _constant(text: str, literal: str) -> Term:
    return Term("a string", lambda _: text, literal, text)


def _unescaped(code: str) -> str:
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _LETTERS.get(code, code)
