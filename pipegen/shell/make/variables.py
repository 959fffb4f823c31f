"""Make's variables and its text functions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from typing import NamedTuple

from pipegen import limits
from pipegen.shell.calls import hide, is_known
from pipegen.shell.expansion import Work
from pipegen.shell.parameters import absolute
from pipegen.shell.state import ShellState

ASSIGNMENT = re.compile(r"(?s)((?:(?:export|override)\s+)*)([^\s:=]+?)\s*(=|::?=|[?+!]=)[ \t]*(.*)")

_BUILT_IN = {"MAKE": "make", "MAKEFLAGS": "", "RM": "rm -f", "CC": "cc", "CXX": "g++"}
_FIXED = {"SHELL": "/bin/sh", ".SHELLFLAGS": "-c", ".DEFAULT_GOAL": ""}
_FUNCTION = re.compile(r"(?s)([a-z-]+)\s+(.*)")
_BRACKET = re.compile(r"[(){}]")


class NotFollowedError(Exception):
    """The Makefile does something that is not read here."""


class _Value(NamedTuple):
    text: str
    is_expanded: bool = True
    assumed: tuple[str, ...] = ()


class MakeVariables:
    def __init__(self, state: ShellState, work: Work, overrides: Mapping[str, str]) -> None:
        """`overrides` come from the command line, and win over the Makefile."""
        self.assumed: list[str] = []
        """Each expansion adds the variables that it takes as unset."""
        self._state, self._work, self._overridden = state, work, frozenset(overrides)
        folder = absolute(state.cwd)
        places = dict.fromkeys(("CURDIR", "PWD"), folder.text if folder else hide("$PWD"))
        env = {name: word.value for name, word in state.env.items()}
        texts = {**_BUILT_IN, **env, **places, **_FIXED, **overrides}
        self._values = {name: _Value(text) for name, text in texts.items()}
        self._exported = {*env, *overrides}
        self._exports_all = False
        self._depth = 0

    def with_values(self, texts: Mapping[str, str]) -> MakeVariables:
        """A copy, for one target or one `call`."""
        child = copy(self)
        child._values = self._values | {name: _Value(text) for name, text in texts.items()}
        child._exported = set(self._exported)
        self.charge(1 + len(self._values) // 50)
        return child

    def charge(self, cost: int) -> None:
        """Count work before it is done. The unit is one plain command."""
        self._work.done += cost
        if self._work.is_over_limit:
            raise NotFollowedError

    def forget(self, name: str) -> None:
        self._values[name] = _Value(hide(f"$({name})"))

    def as_written(self, name: str) -> str:
        """What `ifdef` looks at."""
        own = self._values.get(name)
        return own.text if own and not own.is_expanded else self.value(name)

    def assign(self, line: re.Match[str], is_certain: bool = True) -> None:
        """`line` matches `ASSIGNMENT`."""
        modifiers, name, operator, text = line.groups()
        name, first = self.expand(name), len(self.assumed)
        self._exported |= {name} if "export" in modifiers else set()
        old = self._values.get(name)
        if (name in self._overridden and "override" not in modifiers) or (old and operator == "?="):
            return
        self._overridden |= {name} if "override" in modifiers else set()
        if operator in ("?=", "+=") and not old:
            old = _Value(self.value(name), is_expanded=False)
        if operator == "!=" or not is_certain or (operator == "?=" and old and old.text):
            new = _Value(hide(f"$({name})"))
        elif operator == "+=" and old:
            added = self.expand(text) if old.is_expanded else text
            new = old._replace(text=f"{old.text} {added}".lstrip())
        else:
            new = _Value(self.expand(text)) if ":" in operator else _Value(text, is_expanded=False)
        self._values[name] = new._replace(assumed=(*new.assumed, *self.assumed[first:]))
        self.charge(len(new.text) // 200)

    def export(self, names: list[str], is_exported: bool) -> None:
        """Without names, it is about all variables."""
        self._exports_all = self._exports_all if names else is_exported
        self._exported = self._exported | set(names) if is_exported else self._exported - set(names)

    def env(self) -> dict[str, str]:
        """What the Makefile and the command line add to a recipe's environment."""
        inherited = {name: _Value(word.value) for name, word in self._state.env.items()}
        return {
            name: self.value(name)
            for name, value in list(self._values.items())
            if (self._exports_all or name in self._exported) and name.isidentifier()
            if inherited.get(name) != value and name not in _FIXED
        }

    def value(self, name: str) -> str:
        if own := self._values.get(name):
            self.assumed += dict.fromkeys(own.assumed)
            return own.text if own.is_expanded else self.expand(own.text)
        if self._state.is_taken_as_unset(name) and not name.startswith("MAKE"):
            self.assumed.append(name)
            return ""
        return "" if name.isdecimal() else hide(f"$({name})")

    def expand(self, text: str) -> str:
        self._depth += 1
        pieces, position = [], 0
        while (dollar := text.find("$", position)) >= 0:
            end = _end_of_reference(text, dollar + 1)
            inside = text[dollar + 2 : end - 1] if end > dollar + 2 else text[dollar + 1 : end]
            value = "$" if inside == "$" else self._reference(inside)
            pieces += [text[position:dollar], value]
            position = end
            self.charge((len(value) + len(inside)) // 200 + (len(pieces) % 20 == 2))
        self._depth -= 1
        return "".join(pieces) + text[position:]

    def _reference(self, text: str) -> str:
        if self._depth > limits.NESTING // 2:
            raise NotFollowedError
        if function := _FUNCTION.fullmatch(text):
            return self._call(function[1], split_outside(function[2], ","))
        name, _, change = self.expand(text).partition(":")
        old, equals, new = change.partition("=")
        value, wildcard = self.value(name), "" if "%" in old else "%"
        if not equals:
            return value
        self.charge(len(value) * len(new) // 5000)
        return _patsubst(wildcard + old, wildcard + new, value) if is_known(value) else hide(text)

    def _call(self, name: str, arguments: list[str]) -> str:
        if name in ("info", "warning", "error"):
            return ""
        if name == "eval":
            raise NotFollowedError
        unknown, first = hide(f"$({name} …)"), self.expand(arguments[0])
        if name == "call" and is_known(first) and first.strip() not in _FUNCTIONS:
            outer = dict.fromkeys(filter(str.isdecimal, self._values), "")
            numbered = {str(n): self.expand(text) for n, text in enumerate(arguments[1:], 1)}
            return self.with_values({**outer, "0": first, **numbered}).value(first.strip())
        if name in ("if", "or") and is_known(first):
            options = [*arguments[1:], "", ""]
            if name == "or":
                return first.strip() or (self._call(name, arguments[1:]) if arguments[1:] else "")
            return self.expand(options[0] if first.strip() else options[1])
        if (
            name == "foreach"
            and len(arguments) == 3
            and is_known(items := self.expand(arguments[1]))
        ):
            rounds = (self.with_values({first.strip(): item}) for item in items.split())
            return " ".join(each.expand(arguments[2]) for each in rounds)
        count, function = _FUNCTIONS.get(name, (0, str))
        if len(arguments) != count:
            return unknown
        texts = [first, *map(self.expand, arguments[1:])]
        self.charge(len(texts[-1]) * max(map(len, texts[:-1]), default=1) // 5000)
        return function(*texts) if all(map(is_known, texts)) else unknown


def split_outside(text: str, separator: str, most: int = -1) -> list[str]:
    """Split where the separator is not inside brackets."""
    parts, depth, start = list[str](), 0, 0
    for match in re.finditer(rf"[(){{}}{separator}]", text):
        depth += (match[0] in "({") - (match[0] in ")}")
        if match[0] == separator and depth == 0 and len(parts) != most:
            parts.append(text[start : match.start()])
            start = match.end()
    return [*parts, text[start:]]


def _end_of_reference(text: str, start: int) -> int:
    """`start` is just after the `$`."""
    pair, depth = {"(": "()", "{": "{}"}.get(text[start : start + 1]), 0
    if not pair:
        return start + 1
    for bracket in _BRACKET.finditer(text, start):
        depth += (bracket[0] == pair[0]) - (bracket[0] == pair[1])
        if depth == 0:
            return bracket.end()
    raise NotFollowedError


def stem(pattern: str, word: str) -> str | None:
    """The part of the word that the `%` of the pattern matches."""
    start, percent, end = pattern.partition("%")
    if not percent:
        return "" if word == pattern else None
    fits = word.startswith(start) and word[len(start) :].endswith(end)
    return word[len(start) : len(word) - len(end)] if fits else None


def _patsubst(pattern: str, new: str, text: str) -> str:
    stems = ((word, stem(pattern.strip(), word)) for word in text.split())
    return " ".join(word if part is None else new.replace("%", part, 1) for word, part in stems)


def _filtered(patterns: str, text: str, keeps_matches: bool) -> Iterable[str]:
    for word in text.split():
        if any(stem(each, word) is not None for each in patterns.split()) == keeps_matches:
            yield word


_FUNCTIONS: dict[str, tuple[int, Callable[..., str]]] = {
    "strip": (1, lambda text: " ".join(text.split())),
    "sort": (1, lambda text: " ".join(sorted(set(text.split())))),
    "firstword": (1, lambda text: "".join(text.split()[:1])),
    "lastword": (1, lambda text: "".join(text.split()[-1:])),
    "notdir": (1, lambda text: " ".join(word.rpartition("/")[2] for word in text.split())),
    "findstring": (2, lambda part, text: part if part in text else ""),
    "addprefix": (2, lambda start, text: " ".join(start + word for word in text.split())),
    "addsuffix": (2, lambda end, text: " ".join(word + end for word in text.split())),
    "filter": (2, lambda patterns, text: " ".join(_filtered(patterns, text, True))),
    "filter-out": (2, lambda patterns, text: " ".join(_filtered(patterns, text, False))),
    "subst": (3, lambda old, new, text: text.replace(old, new) if old else text + new),
    "patsubst": (3, _patsubst),
}
