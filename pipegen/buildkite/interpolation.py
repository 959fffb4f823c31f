"""The `$` expansion that `buildkite-agent pipeline upload` applies to nearly every string."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from pipegen import limits

Lookup = Callable[[str], str | None]

_NAME = r"[^\W\d_]\w*"
_TOKEN = re.compile(rf"\\\\|[\\$]\$|\$\{{|\$({_NAME})|\}}")
_BRACED = re.compile(rf"({_NAME})(\}}|:-|-|\?|:)")
_SLICE = re.compile(r"\s*([-+]?[0-9]{1,18})\s*(?::\s*([-+]?[0-9]{1,18})\s*)?\}")
_DOLLAR = re.compile(r"(?<!\\)(\\*)\$")
# Escapes cannot produce `\$`, so the backslash is written as the default of an unset variable.
_LONE_BACKSLASH = "${PIPEGEN_UNSET:-\\}"


class InterpolationError(ValueError):
    """Text that would fail the whole upload. `fragment` is the part that is wrong."""

    def __init__(self, message: str, fragment: str) -> None:
        super().__init__(message)
        self.fragment = fragment


class Variable(NamedTuple):
    name: str
    operator: Literal["", ":-", "-", "?", ":"] = ""
    word: tuple[Part, ...] = ()
    offset: int = 0
    length: int | None = None


Part = str | Variable


def escape(text: str) -> str:
    """Escape `text`, so that interpolation gives it back unchanged."""
    if "\\$" not in text:
        return text.replace("$", "$$")
    return _DOLLAR.sub(
        lambda match: (match[1][1:] + _LONE_BACKSLASH if len(match[1]) % 2 else match[1]) + "$$",
        text,
    )


def interpolate(text: str, lookup: Lookup) -> str:
    return _expand(parse(text), lookup)


def interpolate_or_keep(text: str, lookup: Lookup) -> str:
    """As `interpolate`, but text that would fail the upload stays as it is."""
    try:
        return interpolate(text, lookup)
    except InterpolationError:
        return text


def variables(text: str) -> list[Variable]:
    """The variables that upload reads in `text`, those inside defaults included."""
    return list(_variables(parse(text.replace(_LONE_BACKSLASH + "$$", "$$"))))


def has_variables(text: str) -> bool:
    try:
        return "$" in text and bool(variables(text))
    except InterpolationError:
        return False


def preview(text: str) -> str:
    """`text` as upload would leave it, with a variable's default or else its name as its value."""
    if "$" not in text:
        return text
    try:
        unknown = {v.name for v in variables(text) if v.operator not in (":-", "-")}
        return interpolate(text, lambda name: name if name in unknown else None)
    except InterpolationError:
        return text


@lru_cache(maxsize=4096)
def parse(text: str) -> tuple[Part, ...]:
    return _parse(text, 0, 0)[0]


def _parse(text: str, at: int, depth: int) -> tuple[tuple[Part, ...], int]:
    """Parts up to the end or, inside braces, up to the `}`; and where they stopped."""
    parts: list[Part] = []
    while token := _TOKEN.search(text, at):
        parts.append(text[at : token.start()])
        at = token.end()
        if token[0] == "}" and depth:
            return tuple(parts), token.start()
        if token[0] == "${":
            variable, at = _parse_braces(text, at, depth + 1)
            parts.append(variable)
        elif token[1]:
            parts.append(Variable(token[1]))
        else:
            parts.append("$" if token[0].endswith("$") else token[0])
    return (*parts, text[at:]), len(text)


def _parse_braces(text: str, at: int, depth: int) -> tuple[Variable, int]:
    head = _BRACED.match(text, at) if depth <= limits.NESTING else None
    if head and head[2] == "}":
        return Variable(head[1]), head.end()
    if head and head[2] == ":":
        if span := _SLICE.match(text, head.end()):
            length = int(span[2]) if span[2] else None
            return Variable(head[1], ":", (), int(span[1]), length), span.end()
    elif head:
        word, end = _parse(text, head.end(), depth)
        if end < len(text):
            return Variable(head[1], head[2], word), end + 1  # type: ignore[arg-type]
    before, brace, _ = text[at - 2 : at + 40].partition("\n")[0].partition("}")
    raise InterpolationError(f"upload cannot expand {before}{brace}", before + brace)


def _expand(parts: tuple[Part, ...], lookup: Lookup) -> str:
    return "".join(part if isinstance(part, str) else _value(part, lookup) for part in parts)


def _value(variable: Variable, lookup: Lookup) -> str:
    value = lookup(variable.name)
    if variable.operator == "?" and value is None:
        reason = _expand(variable.word, lookup) or "not set"
        raise InterpolationError(f"${variable.name}: {reason}", variable.name)
    if (variable.operator == "-" and value is None) or (variable.operator == ":-" and not value):
        return _expand(variable.word, lookup)
    if variable.operator == ":":
        sliced = (value or "").encode()[variable.offset :][: variable.length]
        return sliced.decode(errors="replace")
    return value or ""


def _variables(parts: tuple[Part, ...]) -> Iterator[Variable]:
    for part in parts:
        if isinstance(part, Variable):
            yield part
            yield from _variables(part.word)
