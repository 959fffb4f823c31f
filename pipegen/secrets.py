"""What a secret looks like, and findings with none left in them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from os.path import commonprefix
from typing import Any, NamedTuple

from pipegen.data import KeyPath
from pipegen.findings import Finding

# The agent's default for `--redacted-vars`.
_SUFFIX = r"_(?:PASSWORD|SECRET|TOKEN|(?:PRIVATE|SSH|ACCESS|SECRET|API)_KEY|CONNECTION_STRING)"
SECRET_NAME = re.compile(rf"\w*{_SUFFIX}")
_ISSUED_TOKEN = re.compile(
    r"\b(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}|AKIA[0-9A-Z]{16}\b"
    r"|xox[abprs]-[0-9A-Za-z-]{20,}|bk[a-z]{2}_[\w.-]{30,}|glpat-[\w-]{20,})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^\"']*"
)
# Quoting varies too much to tell where a value ends, so the rest of the line goes with it.
_AFTER_NAME = re.compile(
    rf"""({_SUFFIX}["']?\s*(?::(?!-)|=|:-|,\s*"?value"?:)\s*)(?!["']?\$|\s).+"""
)
_ASSIGNED = re.compile(rf"""\b(\w{{0,80}}{_SUFFIX})=["']?([\w+=-]{{16,}})(?![\w$/.])""")
_SHORTEST_SECRET = 6  # as for the agent
_HIDDEN = "***"


class Secret(NamedTuple):
    path: KeyPath
    description: str
    value: str


def written_secrets(data: Any, path: KeyPath = ()) -> Iterator[Secret]:
    """The secrets that stand in `data` as plain text."""
    if isinstance(data, str):
        yield from _in_text(data, path)
    elif isinstance(data, list):
        for index, item in enumerate(data):
            yield from written_secrets(item, (*path, index))
    elif isinstance(data, dict):
        for key, item in data.items():
            # A map of variables, or one entry of a Kubernetes list of them.
            name = str(data.get("name")) if key == "value" else key
            if "env" in path[-2:] and SECRET_NAME.fullmatch(name) and _is_literal(item):
                yield Secret((*path, key), f"the value of {name}", str(item))
            else:
                yield from written_secrets(item, (*path, key))


def _is_literal(value: Any) -> bool:
    if isinstance(value, dict | list):
        return False
    text = str(value)
    return len(text.encode()) >= _SHORTEST_SECRET and not re.match(r"\\?\$", text)


def _in_text(text: str, path: KeyPath) -> Iterator[Secret]:
    if len(text) < 20:
        return
    tokens = _ISSUED_TOKEN.findall(text)
    yield from (Secret(path, "an access token or a private key", token) for token in tokens)
    for name, value in _ASSIGNED.findall(text) if "=" in text else ():
        # Commands often set a dummy. One with no digit in it is taken for that.
        if value not in tokens and any(map(str.isdigit, value)):
            yield Secret(path, f"the value of {name}", value)


def redacted(findings: Iterable[Finding], documents: Iterable[Any] = ()) -> list[Finding]:
    """Any finding may quote a line that also holds a secret, such as one of `documents`."""
    if not (findings := list(findings)):
        return []
    values = {secret.value for document in documents for secret in written_secrets(document)}
    pieces = {piece for value in values for piece in (value, *value.split("\n")) if len(piece) > 3}
    known = map(re.escape, sorted(pieces, key=len, reverse=True))
    any_known = re.compile("|".join(known) or "(?!)")

    def hide(text: str) -> str:
        return _ISSUED_TOKEN.sub(_HIDDEN, any_known.sub(_HIDDEN, text))

    @cache  # JSON often comes as one long line
    def hide_line(line: str) -> tuple[str, int]:
        hidden = hide(_AFTER_NAME.sub(rf"\1{_HIDDEN}", line))
        return hidden, len(commonprefix([line, hidden]))  # noqa: RUF071

    def hide_in(finding: Finding) -> Finding:
        # An excerpt that has changed before the column would put the caret in the wrong place.
        line, unchanged = hide_line(finding.source_line)
        excerpt = line if finding.column <= unchanged + 1 else ""
        return replace(finding, message=hide(finding.message), source_line=excerpt)

    return [hide_in(finding) for finding in findings]
