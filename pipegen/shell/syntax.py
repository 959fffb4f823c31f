"""The structure of a script.

Blocks, pipes and chains hold either the commands as they are parsed, or the calls that they make.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeAlias, TypeVar

Leaf = TypeVar("Leaf")


class Text(NamedTuple):
    text: str
    """Without its quotes and backslashes."""
    quoted: bool = False


class Parameter(NamedTuple):
    """`$name` or `${name[subscript] operator argument}`. Arithmetic has the operator `((`."""

    text: str
    quoted: bool
    name: str
    subscript: str = ""
    operator: str = ""
    argument: Parts = ()


class Substitution(NamedTuple):
    """`$(…)`, `<(…)` or a command in backquotes."""

    text: str
    quoted: bool
    script: Script[Command]


class Array(NamedTuple):
    """The `(a b)` of `name=(a b)`."""

    text: str
    words: tuple[Parts, ...]


Part: TypeAlias = Text | Parameter | Substitution | Array
Parts: TypeAlias = tuple[Part, ...]
"""One word, before it is expanded."""


class Redirection(NamedTuple):
    operator: str
    target: list[Part]
    """A list, because the text of a here-document comes after the command has ended."""


class Command(NamedTuple):
    """A simple command. `[[ … ]]`, `(( … ))` and the head of a `for` or `case` are commands too."""

    offset: int
    words: tuple[Parts, ...]
    assignments: tuple[Parts, ...] = ()
    """The `NAME=value` words in front."""
    redirections: tuple[Redirection, ...] = ()

    @property
    def text(self) -> str:
        """Everything in which the shell may expand a variable."""
        targets = (tuple(redirection.target) for redirection in self.redirections)
        return " ".join(map(unquoted, (*self.assignments, *self.words, *targets)))


Keyword = Literal["{", "(", "if", "for", "while", "until", "case", "function", "trap"]


@dataclass(frozen=True, eq=False)
class Block(Generic[Leaf]):
    keyword: Keyword
    heads: tuple[Script[Leaf], ...]
    """The conditions, or what a `for` or `case` ranges over."""
    bodies: tuple[Script[Leaf], ...]
    name: str = ""
    """Of a function."""
    patterns: tuple[tuple[Parts, ...], ...] = ()
    """For each body of a `case`. Empty if one body falls through to the next."""
    redirected: Command | None = None
    """The redirections after the block, as a command without words."""


@dataclass(frozen=True, eq=False)
class Pipe(Generic[Leaf]):
    stages: tuple[Leaf | Block[Leaf], ...]
    negated: bool = False
    after: str = ""
    """The `&&` or `||` that joins it to the pipe before."""


@dataclass(frozen=True, eq=False)
class Chain(Generic[Leaf]):
    pipes: tuple[Pipe[Leaf], ...]
    in_background: bool = False


Script: TypeAlias = tuple[Chain[Leaf], ...]


def unquoted(word: Parts) -> str:
    """The word without its quotes. `$X` and `$(…)` stay as they are written."""
    return "".join([part.text for part in word])


def alone(stage: Leaf | Block[Leaf]) -> Script[Leaf]:
    """A script of one command or block."""
    return (Chain((Pipe((stage,)),)),)


def leaves(*scripts: Script[Leaf]) -> Iterator[Leaf]:
    """Every command, at any depth of blocks."""
    for script in scripts:
        for chain in script:
            for pipe in chain.pipes:
                yield from leaves_of(*pipe.stages)


def leaves_of(*stages: Leaf | Block[Leaf]) -> Iterator[Leaf]:
    for stage in stages:
        if isinstance(stage, Block):
            yield from leaves(*stage.heads, *stage.bodies)
        else:
            yield stage
