"""What a secret looks like, and how every command hides one.

`written_secrets` finds only what is certain, for the rules to report. `Secrets` hides more than
that, since output is often posted in public and hiding too much costs little.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from os.path import commonprefix
from typing import Any, NamedTuple

from pipegen.data import CACHE_SIZE, KeyPath, cached_by_value
from pipegen.findings import Finding

SECRET_ENDINGS = (
    *("_PASSWORD", "_SECRET", "_TOKEN", "_CONNECTION_STRING"),
    *("_PRIVATE_KEY", "_SSH_KEY", "_ACCESS_KEY", "_SECRET_KEY", "_API_KEY"),
)
"""The agent's default for `--redacted-vars`."""
_ENDING = f"(?:{'|'.join(end[1:].replace('_KEY', '[_-]KEY') for end in SECRET_ENDINGS)})"
SECRET_NAME = re.compile(rf"\w*_{_ENDING}")
SHORTEST_SECRET = 6  # as for the agent: shorter values turn up by chance

# These are compiled on first use, since most runs need none of them.
_ISSUED_TOKEN = (
    r"\b(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}|AKIA[0-9A-Z]{16}\b"
    r"|xox[abprs]-[0-9A-Za-z-]{20,}|bk[a-z]{2}_[\w.-]{30,}|glpat-[\w-]{20,})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:(?!-----END)[^\"'])*"
)
_ASSIGNED = rf"""\b(\w{{0,80}}_{_ENDING})=["']?([\w+=-]{{16,}})(?![\w$/.])"""
_NAME = rf"(?<![a-z0-9]){_ENDING}"
_SHELL_WORD = r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s"'\\;&|<>()`])+|["']\S+"""
_IN_COMMAND = rf"""(?isx)
      " [\w-]{{0,100}}? {_NAME} = (?!\$[^\s"]*\ ) (?P<in_double>(?:[^"\\\n]|\\.)+) (?=")
    | ' [\w-]{{0,100}}? {_NAME} = (?!\$[^\s']*\ ) (?P<in_single>[^'\n]+) (?=')
    | \$\{{ \w{{0,100}}? {_NAME} :?[-=] (?P<default>[^}}]+)
    | {_NAME} = (?!\$+\{{?\w+\}}?["']) (?P<word>{_SHELL_WORD})"""
# Quoting varies too much to tell for sure where a value ends, so `rest` is the rest of the line.
_IN_FILE = rf"""(?imx) {_NAME} (?: = | :[-=] | ["']? [,\s]+ "?value"?:\ * | ["']\ *:\ * | \ *:\ + )
    (?! ["']? \$+ (?: [{{(] | \w+ (?: [\s"',;}}\]] | $ ) ) )
    (?: [|>][-+\d]*\ *\n (?P<block> (?P<indent>\ +).* (?: \n+ (?P=indent).* )* )
      | (?P<rest> ["'\[]* (?P<value> [^\s{{\#"'] [^,}}\]\#"'\n]* ) .* ) )"""
# Buildkite's `secrets` maps variables to the names of secrets, which are not secret themselves.
_SECRETS_FIELD = r"""(?m)\bsecrets"?: *\{[^{}]*\}|^( *)(?:- )?secrets: *(?:\n\1 .*)+"""
_REFERENCE = r"(?s)\$*|(?:\$+(?:[A-Za-z_]\w*|\{\w+(?::?-|:?\?[^}]*)?\}))+|\$+(?:\(.*\)|\{\{.*\}\})"
_STARS = "***"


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
    return len(text.encode()) >= SHORTEST_SECRET and not re.match(r"\\?\$", text)


def _in_text(text: str, path: KeyPath) -> Iterator[Secret]:
    if len(text) < 20:
        return
    tokens = re.findall(_ISSUED_TOKEN, text)
    yield from (Secret(path, "an access token or a private key", token) for token in tokens)
    for name, value in re.findall(_ASSIGNED, text) if "=" in text else ():
        # Commands often set a dummy. One with no digit in it is taken for that.
        if value not in tokens and any(map(str.isdigit, value)):
            yield Secret(path, f"the value of {name}", value)


class Secrets:
    """Hides the values of secret-like names, tokens of a known shape, and copies of both.

    A `{}` in `stand_in` becomes a number for each value, so that a changed secret shows as changed.
    """

    def __init__(self, documents: Iterable[Any] = (), stand_in: str = _STARS) -> None:
        self._stand_in = stand_in
        self._numbers: dict[str, int] = {}
        self._copies = re.compile(_ISSUED_TOKEN)
        self._forget_results()
        self.learn(documents)

    def learn(self, documents: Iterable[Any]) -> bool:
        """Hide the secrets of `documents` wherever else they turn up. True if any are new."""
        known = len(self._numbers)
        for document in documents:
            self.hide(document)
        if len(self._numbers) == known:
            return False
        lines = (line.strip() for value in self._numbers for line in value.split("\n"))
        sought = {text for text in (*self._numbers, *lines) if len(text) >= SHORTEST_SECRET}
        longest_first = map(re.escape, sorted(sought, key=len, reverse=True))
        self._copies = re.compile("|".join([*longest_first, _ISSUED_TOKEN]))
        self._forget_results()
        return True

    def _forget_results(self) -> None:
        self._hide_text = lru_cache(CACHE_SIZE)(self._hidden_text)
        self._hide_plugin = cached_by_value(lambda plugin: self.hide(plugin, "plugins"))

    def __bool__(self) -> bool:
        return bool(self._numbers)

    def hide(self, value: Any, name: str = "") -> Any:
        """A copy of `value`, which stands under the key `name`."""
        if isinstance(value, str):
            return self._hide_text(value, name)
        if isinstance(value, dict):
            # Kubernetes spells a variable `{name: ..., value: ...}`.
            names = {"value": value.get("name")}
            return {
                key: self.hide(item, "" if name == "secrets" else str(names.get(key, key)))
                for key, item in value.items()
            }
        if type(value) is list and name == "plugins":  # most of a step, and many steps share them
            return list(map(self._hide_plugin, value))
        if type(value) in (list, tuple):
            return type(value)(self.hide(item, name) for item in value)
        is_number = type(value) in (int, float)
        return self._replace(str(value)) if is_number and is_secret_name(name) else value

    def hide_field(self, value: Any, field: str) -> Any:
        """For a value under a dotted path, such as `env.HF_TOKEN`."""
        *parents, name = field.split(".")
        return self.hide(value, "" if parents[-1:] == ["secrets"] else name)

    def hide_in(self, finding: Finding, line: str) -> Finding:
        """With `line` as its excerpt, unless hiding moves the text that the caret points at."""
        line = self.hide(line)
        unchanged = len(commonprefix([finding.source_line[: finding.column], line]))  # noqa: RUF071
        excerpt = line if finding.column <= unchanged + 1 else ""
        return replace(finding, message=self.hide(finding.message), source_line=excerpt)

    def _hidden_text(self, text: str, name: str) -> str:
        if is_secret_name(name):
            return self._replace(text)
        variable, sign, value = text.partition("=")
        if name in ("env", "environment") and sign and is_secret_name(variable):
            return f"{variable}={self._replace(value)}"
        if re.search(_ENDING, text.upper()):
            text = re.sub(_IN_COMMAND, self._replace_in_command, text)
        return self._copies.sub(lambda copy: self._replace(copy[0]), text)

    def _replace_in_command(self, match: re.Match[str]) -> str:
        value = match[match.lastgroup or 0]
        quote = value[0] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else ""
        inner = value[1:-1] if quote else value
        return f"{match[0].removesuffix(value)}{quote}{self._replace(inner)}{quote}"

    def _replace(self, value: str) -> str:
        if re.fullmatch(_REFERENCE, value):
            return value
        return self._stand_in.format(self._numbers.setdefault(value, len(self._numbers) + 1))


@cache
def is_secret_name(name: str) -> bool:
    return bool(re.search(rf"(?i){_NAME}\Z", name))


def redacted(findings: Iterable[Finding], documents: Iterable[Any] = ()) -> list[Finding]:
    """Any finding may quote a secret of one of `documents`."""
    if not (findings := list(findings)):
        return []
    secrets = Secrets(documents)
    return [secrets.hide_in(finding, finding.source_line) for finding in findings]


def redacted_texts(texts: Iterable[str]) -> list[str]:
    return [finding.message for finding in redacted(Finding.unplaced("", text) for text in texts)]


def file_redactor(text: str) -> Callable[[Finding], Finding]:
    """For findings about one file. It works on the text, since the file may not be valid YAML."""

    def stars(match: re.Match[str]) -> str:
        value = match["block"] or match["rest"]
        return match[0].removesuffix(value) + re.sub(r"\S.*", _STARS, value)

    entries = re.finditer(_IN_FILE, re.sub(_SECRETS_FIELD, "", text))
    values = [(entry["block"] or entry["value"]).strip() for entry in entries]
    words = [value.split()[0] for value in values if value]  # in a command, a space ends the value
    secrets = Secrets([{"secret": [*values, *words, *re.findall(_ISSUED_TOKEN, text)]}])
    lines = re.sub(_IN_FILE, stars, text).split("\n")
    return lambda finding: secrets.hide_in(finding, lines[finding.line - 1])
