"""Keeps the values of secret-like variables out of a diff, which is often posted in public."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from pipegen.review.snapshot import Part
from pipegen.secrets import written_secrets

# The agent's own list, but in any case and without a prefix too: hiding too much costs little.
_ENDING = r"(?:password|secret|token|(?:private|ssh|access|secret|api)[_-]key|connection_string)"
_MENTION = re.compile(_ENDING)
_NAME = re.compile(rf"(?<![a-z0-9]){_ENDING}\Z", re.IGNORECASE)
_SHELL_WORD = r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s"'\\;&|<>()`])+|["']\S+"""
_SETTING = re.compile(
    rf"""  " [\w-]{{0,100}}? (?<![a-z0-9]){_ENDING} = (?P<in_double>(?:[^"\\\n]|\\.)+) (?=")
        |  ' [\w-]{{0,100}}? (?<![a-z0-9]){_ENDING} = (?P<in_single>[^'\n]+) (?=')
        |  \$\{{ \w{{0,100}}? (?<![a-z0-9]){_ENDING} :?[-=] (?P<default>[^}}]+)
        |  (?<![a-z0-9]){_ENDING} = (?P<word>{_SHELL_WORD})""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_REFERENCE = re.compile(r"\$*|\$+(?:[A-Za-z_]\w*|\{\w+(?::?-|:?\?[^}]*)?\}|\(.*\))", re.DOTALL)
_VARIABLE_LISTS = ("env", "environment")
_SHORTEST_SOUGHT = 6  # as for the agent: shorter values turn up by chance


class Secrets:
    """Each value gets a number, so a changed secret still shows as a change."""

    def __init__(self, parts: Iterable[Part]) -> None:
        self._numbers: dict[str, int] = {}
        self._copies: re.Pattern[str] | None = None
        for part in parts:
            if _MENTION.search(part.canonical.lower()):
                self.hide(part.fields)
            for secret in written_secrets(part.fields):  # some tokens are known by their shape
                self._stand_in(secret.value)
        sought = [value for value in self._numbers if len(value) >= _SHORTEST_SOUGHT]
        if sought:
            longest_first = sorted(sought, key=len, reverse=True)
            self._copies = re.compile("|".join(map(re.escape, longest_first)))

    def hide(self, value: Any, name: str = "") -> Any:
        """A copy of `value`, which stands under the key `name`."""
        if isinstance(value, dict):
            # Kubernetes spells a variable `{name: ..., value: ...}`.
            names = {key: key for key in value} | {"value": str(value.get("name", ""))}
            # Buildkite's `secrets` maps variables to the names of secrets, which are not secret.
            return {
                key: self.hide(item, "" if name == "secrets" else names[key])
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.hide(item, name) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if _NAME.search(name):
            return self._stand_in(str(value))
        if not isinstance(value, str):
            return value
        variable, sign, text = value.partition("=")
        if name in _VARIABLE_LISTS and sign and _NAME.search(variable):
            return f"{variable}={self._stand_in(text)}"
        if _MENTION.search(value.lower()):
            value = _SETTING.sub(self._hide_setting, value)
        return (
            self._copies.sub(lambda copy: self._stand_in(copy[0]), value) if self._copies else value
        )

    def _hide_setting(self, match: re.Match[str]) -> str:
        value = match[match.lastgroup or 0]
        lead = match[0].removesuffix(value)
        quote = value[0] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else ""
        inner = value[1:-1] if quote else value
        return f"{lead}{quote}{self._stand_in(inner)}{quote}"

    def _stand_in(self, value: str) -> str:
        if _REFERENCE.fullmatch(value):
            return value
        return f"[hidden {self._numbers.setdefault(value, len(self._numbers) + 1)}]"
