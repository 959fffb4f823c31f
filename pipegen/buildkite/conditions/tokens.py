"""Split a condition into tokens."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

LONGEST_CONDITION = 20_000

_TOKEN = re.compile(
    r"""
      (?P<space>    [ \t\r\n]+ | //[^\n]* )
    | (?P<sign>     == | != | =~ | !~ | && | \|\| | includes\b | [!?:,()\[\]] )
    | (?P<name>     [A-Za-z_][\w.]* )
    | (?P<number>   [0-9]+ )
    | (?P<string>   "(?:[^"\\]|\\.)*" | '(?:[^'\\]|\\.)*' )
    | (?P<regex>    /(?:[^/\\]|\\.)*/[A-Za-z]* )
    | (?P<variable> \$[A-Za-z_]\w* | \$\{(?:[^{}]|\{[^{}]*\})*\} )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ADVICE = {
    "and": "write &&",
    "&": "write &&",
    "or": "write ||",
    "|": "write ||",
    "not": "write !",
    "=": "write ==",
    "in": 'write ["a", "b"] includes x',
    **dict.fromkeys("<>", "values can only be compared with == and !="),
    **dict.fromkeys("\"'/", "it is never closed"),
}


class ConditionError(ValueError):
    """`fragment` is the part of the condition that is wrong."""

    def __init__(self, message: str, fragment: str = "") -> None:
        super().__init__(message)
        self.fragment = fragment


class Token(NamedTuple):
    kind: str
    text: str


END = Token("end", "")


def tokens(text: str) -> Iterator[Token]:
    if len(text) > LONGEST_CONDITION:
        raise ConditionError(f"the condition is over the limit of {LONGEST_CONDITION:,} characters")
    at = 0
    while at < len(text):
        if not (match := _TOKEN.match(text, at)):
            raise unexpected(Token("sign", text[at]))
        if match.lastgroup != "space":
            yield Token(str(match.lastgroup), match[0])
        at = match.end()
    yield END


def unexpected(token: Token, expected: str = "") -> ConditionError:
    message = "the condition ends too soon" if token is END else f"unexpected {token.text[:40]}"
    advice = _ADVICE.get(token.text) or (expected and f"expected {expected}")
    return ConditionError(f"{message}; {advice}" if advice else message, token.text)
