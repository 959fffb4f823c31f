"""What a shell knows at one point of a script, and what stays known where two branches meet."""

from __future__ import annotations

import os.path
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import reduce
from itertools import takewhile
from typing import NamedTuple

from pipegen.shell.calls import NO_FAILURE, Mounts, Word, hide
from pipegen.shell.places import ScriptText
from pipegen.shell.syntax import Command, Script

# For these, it would be wrong to assume that nobody sets them.
SET_BY_THE_MACHINE = re.compile(
    r"BUILDKITE\w*|CI|HOME|PATH|USER|HOSTNAME|SHELL|E?UID|PPID|OSTYPE|BASH\w*|RANDOM|SECONDS|_"
    r"|FUNCNAME|LINENO|SHLVL|HOSTTYPE|PIPESTATUS"
)


class Reach(IntEnum):
    """Whether the shell gets to a point."""

    NEVER = 0
    UNLIKELY = 1  # only if an assumption is wrong: see `Word.assumed`
    MAYBE = 2
    CERTAIN = 3


class ShellVariable(NamedTuple):
    words: tuple[Word, ...]
    """One for a plain variable, any number for an array, and none if it is unset."""
    exported: bool = False
    assumed: str = ""


class ShellFunction(NamedTuple):
    body: Script[Command]
    source: ScriptText
    exported: bool = False


@dataclass
class ShellState:
    cwd: str | None
    mounts: Mounts = ()
    variables: dict[str, ShellVariable] = field(default_factory=dict)
    """The arguments are the array "@". A name that is missing may have been set from outside."""
    functions: dict[str, ShellFunction | None] = field(default_factory=dict)
    """None if it is not known which definition holds."""
    shadowed: dict[str, ShellVariable | None] = field(default_factory=dict)
    """What the local variables of the current function hide."""
    folders: tuple[str | None, ...] = ()
    """The stack of `pushd`."""
    exports_all: bool = False
    reach: Reach = Reach.CERTAIN
    assumed: str = ""
    """If the reach is `UNLIKELY`, the assumption that would have to be wrong."""
    assumes_unset: bool = True
    """Whether a variable that is missing is taken as unset. If not, it is unknown."""
    left_outside: frozenset[str] = frozenset()
    """In a container: the variables that its `docker run` did not pass in."""

    @property
    def env(self) -> dict[str, Word]:
        exported = ((name, v) for name, v in self.variables.items() if v.exported and v.words)
        return {
            n: v.words[0]._replace(assumed=v.assumed) if v.assumed else v.words[0]
            for n, v in exported
        }

    def fork(self, at_most: Reach = Reach.CERTAIN, assumed: str = "") -> ShellState:
        return ShellState(
            self.cwd,
            self.mounts,
            self.variables.copy(),
            self.functions.copy(),
            self.shadowed.copy(),
            self.folders,
            self.exports_all,
            min(self.reach, at_most),
            assumed if at_most is Reach.UNLIKELY else self.assumed,
            self.assumes_unset,
            self.left_outside,
        )

    def inherited(self) -> ShellState:
        """What a program gets that this shell starts."""
        variables = {name: v for name, v in self.variables.items() if v.exported}
        functions = {name: f for name, f in self.functions.items() if f is None or f.exported}
        return replace(
            self,
            variables=variables,
            functions=functions,
            shadowed={},
            folders=(),
            exports_all=False,
        )

    def is_taken_as_unset(self, name: str) -> bool:
        is_missing = name.isidentifier() and name not in self.variables
        return is_missing and self.assumes_unset and not SET_BY_THE_MACHINE.fullmatch(name)

    def variable(self, name: str) -> ShellVariable:
        """One that is missing has the value that it may have got from outside."""
        word = Word.never_set if self.is_taken_as_unset(name) else unknown_value
        return self.variables.get(name) or ShellVariable((word(name),))

    def assign(self, name: str, *words: Word, export: bool = False) -> None:
        old = self.variables.get(name)
        exported = export or self.exports_all or bool(old and old.exported)
        self.variables[name] = ShellVariable(words, exported and name != "@")

    def forget(self, name: str) -> None:
        self.assign(name, unknown_value(name))

    def restore(self, saved: dict[str, ShellVariable | None]) -> None:
        for name, variable in saved.items():
            if variable is None:
                self.variables.pop(name, None)
            else:
                self.variables[name] = variable


def unknown_value(name: str) -> Word:
    return Word.unknown(f"${name}", may_split=True)


def join(states: Sequence[ShellState]) -> ShellState:
    """The state where branches meet. A likely branch wins over an unlikely one."""
    best, *others = sorted(states, key=lambda state: state.reach, reverse=True)
    return reduce(_join, (state for state in others if state.reach), best)


def _join(best: ShellState, other: ShellState) -> ShellState:
    if other.reach > Reach.UNLIKELY or best.reach is Reach.UNLIKELY:
        return merge(best, other)
    joined = best.fork()
    joined.functions = other.functions | best.functions
    joined.shadowed = merge(best, other).shadowed
    for name, variable in best.variables.items():
        if other.variables.get(name) != variable:
            joined.variables[name] = variable._replace(assumed=other.assumed or NO_FAILURE)
    return joined


def merge(one: ShellState, other: ShellState) -> ShellState:
    """Only what holds in both states."""
    merged = one.fork()
    for name in one.variables.keys() | other.variables.keys():
        if one.variables.get(name) != other.variables.get(name):
            merged.variables[name] = _either(name, one.variable(name), other.variable(name))
    for name, function in other.functions.items():
        if merged.functions.setdefault(name, function) != function:
            merged.functions[name] = None
    for name in one.shadowed.keys() | other.shadowed.keys():
        if one.shadowed.get(name, "global") != other.shadowed.get(name, "global"):
            merged.shadowed[name] = ShellVariable((unknown_value(name),))
    merged.assumes_unset &= other.assumes_unset
    merged.cwd = one.cwd if one.cwd == other.cwd else None
    merged.folders = one.folders if one.folders == other.folders else ()
    return merged


def _either(name: str, one: ShellVariable, other: ShellVariable) -> ShellVariable:
    """Keeps a common start, as after `command=pytest` and perhaps `command+=" -x"`."""
    unknown = unknown_value(name)
    if one.words == other.words:
        words = one.words
    elif len(one.words) == len(other.words) == 1 and not any(
        word.may_split or word.is_glob for word in one.words + other.words
    ):
        texts = [one.words[0].prefix, other.words[0].prefix]
        start = os.path.commonprefix(texts)  # noqa: RUF071
        words = (Word.of(start + hide(unknown.text)),)
    else:
        pairs = zip(one.words, other.words, strict=False)
        same = takewhile(lambda pair: pair[0] == pair[1] != unknown, pairs)
        words = (*(word for word, _ in same), unknown)
    return ShellVariable(words, one.exported or other.exported, one.assumed or other.assumed)
