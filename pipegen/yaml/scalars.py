"""How the agent types unquoted YAML scalars, which is neither YAML 1.1 nor 1.2."""

from __future__ import annotations

import math
import re
from decimal import Decimal
from typing import Any

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), math.inf),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -math.inf),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_NUMBER_START = frozenset("+-.0123456789")
_OCTAL = re.compile(r"[-+]?0[0-7]{1,64}")
_INTEGER = re.compile(
    r"[-+]?(0|[1-9][0-9]{0,20}|0x[0-9a-f]{1,64}|0o[0-7]{1,64}|0b[01]{1,64})", re.I
)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_TIMESTAMP = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)(?:([Tt ])(\d\d?):(\d\d?):(\d\d?)(\.\d+)?(Z|[-+]\d\d:\d\d)?)?",
    re.ASCII,
)


class Timestamp(str):
    """An unquoted date, as the text that the agent sends for it."""


def typed(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_START:
        return text
    if "-" in text and (timestamp := _timestamp(text)):
        return timestamp
    digits = text.replace("_", "")
    if "." not in digits and (whole := _integer(digits)) is not None:
        return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def as_text(value: Any) -> str:
    """What a typed scalar becomes where the agent needs text, as in `env`."""
    if type(value) is str:
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    return _go_float(value) if isinstance(value, float) else str(value)


def _integer(digits: str) -> int | None:
    base = 8 if _OCTAL.fullmatch(digits) else 0
    if not base and not _INTEGER.fullmatch(digits):
        return None
    number = int(digits, base)
    return number if -(2**63) <= number < 2**64 else None


def _go_float(number: float) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    shortest = Decimal(repr(number)).normalize()
    exponent = shortest.adjusted()
    if -4 <= exponent < 6:
        return f"{shortest:f}"
    return f"{shortest.scaleb(-exponent):f}e{exponent:+03d}"


def _timestamp(text: str) -> Timestamp | None:
    match = _TIMESTAMP.fullmatch(text)
    # A time after "T" needs a zone, and a time after a space may not have one.
    if not match or (match[4] in ("T", "t")) != bool(match[9]):
        return None
    from datetime import datetime

    year, month, day, hour, minute, second = (
        int(part or 0) for part in match.group(1, 2, 3, 5, 6, 7)
    )
    try:
        moment = datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    fraction = (match[8] or "").rstrip("0").rstrip(".")
    return Timestamp(f"{moment.isoformat()}{fraction}{match[9] or 'Z'}")
