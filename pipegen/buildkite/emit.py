"""YAML and JSON that the agent reads back exactly.

PyYAML's dumpers leave `1e3` and `08` unquoted, which the agent takes for numbers, and its C and
pure dumpers differ in bytes. So this module writes plain data itself.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pydantic_core

# Characters that YAML forbids or takes for line breaks, and that JSON leaves as they are.
_HIDDEN = "\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff"
_HIDDEN_CHARACTER = re.compile(f"[{_HIDDEN}]")
_NEEDS_ESCAPES = re.compile(f"[\x00-\x1f{_HIDDEN}]")
_UNFIT_FOR_BLOCK = re.compile(f"[\x00-\x08\x0b-\x1f{_HIDDEN}]|\\A\\s|\n\n\\Z")
_NEEDS_QUOTES = re.compile(r"""\A(?:[-+.0-9?:,\[\]{}#&*!|>'"%@`\s]|\Z)|: | #|[:\s]\Z""")
# Some YAML readers take these for booleans or other types, so they are quoted.
_RESERVED = frozenset({"true", "false", "null", "~", "yes", "no", "on", "off", "y", "n", "=", "<<"})


def to_json(pipeline: Mapping[str, Any]) -> str:
    """The canonical form. Keys are sorted, but for the top-level `env`, whose order has meaning."""
    floats: list[str] = []
    # Python indents JSON in pure Python. Its C code sorts here, and pydantic's Rust code indents.
    ordered = json.loads(
        json.dumps(pipeline, sort_keys=True, check_circular=False),
        parse_float=floats.append,
        parse_constant=floats.append,
    )
    if floats:  # pydantic and json spell some floats differently
        ordered = json.loads(json.dumps(pipeline, sort_keys=True))
    if "env" in pipeline:
        ordered["env"] = pipeline["env"]
    with suppress(ValueError):  # half of a surrogate pair
        if not floats:
            return _escape_hidden(pydantic_core.to_json(ordered, indent=2).decode()) + "\n"
    return _escape_hidden(json.dumps(ordered, ensure_ascii=False, indent=2)) + "\n"


def to_yaml(document: Mapping[str, Any]) -> str:
    lines: list[str] = []
    _write_map(document, "", "", lines)
    return "\n".join(lines) + "\n"


@lru_cache(maxsize=4096)
def inline_text(text: str) -> str:
    """A string on one line, quoted no more than a value or key in block style needs."""
    if _NEEDS_ESCAPES.search(text):
        return inline_json(text)
    if not _NEEDS_QUOTES.search(text) and text.lower() not in _RESERVED:
        return text
    if ('"' in text or "\\" in text) and "'" not in text:
        return f"'{text}'"
    return inline_json(text)


def inline_json(value: Any) -> str:
    return _escape_hidden(json.dumps(value, ensure_ascii=False))


def _write_map(mapping: Mapping[str, Any], lead: str, indent: str, lines: list[str]) -> None:
    for key, value in mapping.items():
        if type(value) is str and "\n" not in value:  # the common case, handled here for speed
            lines.append(f"{lead}{inline_text(key)}: {inline_text(value)}")
        else:
            _write(value, f"{lead}{inline_text(key)}:", indent + "  ", lines)
        lead = indent


def _write(value: Any, lead: str, indent: str, lines: list[str]) -> None:
    if isinstance(value, str):
        if "\n" in value and not _UNFIT_FOR_BLOCK.search(value):
            lines.append(f"{lead} |" if value.endswith("\n") else f"{lead} |-")
            lines += [line and indent + line for line in value.removesuffix("\n").split("\n")]
        else:
            lines.append(f"{lead} {inline_text(value)}")
    elif not value or not isinstance(value, (dict, list, tuple)):
        lines.append(f"{lead} {_other_scalar(value)}")
    elif not isinstance(value, dict):
        lines.append(lead)
        for item in value:
            _write(item, f"{indent}-", indent + "  ", lines)
    elif lead.endswith("-"):
        _write_map(value, f"{lead} ", indent, lines)
    else:
        lines.append(lead)
        _write_map(value, indent, indent, lines)


def _other_scalar(value: Any) -> str:
    if type(value) is int:
        return str(value)
    text = json.dumps(value)
    # YAML 1.1 readers take `1e+21` for text unless it has a point.
    return text.replace("e", ".0e") if isinstance(value, float) and "." not in text else text


def _escape_hidden(text: str) -> str:
    """The agent refuses surrogate pairs, so `ensure_ascii` cannot do this."""
    if text.isascii() and "\x7f" not in text:
        return text
    return _HIDDEN_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
