"""The structure of a script. Nothing is expanded: `$X` and `$(…)` stay in their words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple


class Command(NamedTuple):
    words: tuple[str, ...]
    """Without their quotes. The head of a `for` or `case` is a command too."""
    assignments: tuple[str, ...] = ()
    """The `NAME=value` words in front."""
    redirections: tuple[Redirection, ...] = ()

    @property
    def name(self) -> str:
        return self.words[0].rpartition("/")[2] if self.words else ""

    @property
    def text(self) -> str:
        """Everything in which the shell may expand a variable."""
        targets = (text for redirection in self.redirections for text in redirection.texts)
        return " ".join((*self.assignments, *self.words, *targets))


class Redirection(NamedTuple):
    operator: str
    texts: list[str]
    """The target, or the lines of a here-document, which come after the command has ended."""


class Block(NamedTuple):
    keyword: Literal["{", "(", "if", "for", "while", "case", "function"]
    heads: tuple[Script, ...]
    """The conditions, or what a `for` or `case` ranges over."""
    bodies: tuple[Script, ...]


class Pipe(NamedTuple):
    stages: tuple[Command | Block, ...]
    negated: bool = False
    after: str = ""
    """The `&&` or `||` that joins it to the pipe before."""


class Chain(NamedTuple):
    pipes: tuple[Pipe, ...]
    in_background: bool = False


Script = tuple[Chain, ...]


def commands_in(*scripts: Script) -> Iterator[Command]:
    """Every simple command, at any depth of blocks."""
    for script in scripts:
        for chain in script:
            for pipe in chain.pipes:
                yield from commands_of(pipe)


def commands_of(pipe: Pipe) -> Iterator[Command]:
    for stage in pipe.stages:
        if isinstance(stage, Command):
            yield stage
        else:
            yield from commands_in(*stage.heads, *stage.bodies)
