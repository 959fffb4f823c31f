"""A parser for bash scripts."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from pipegen.shell.scanner import Scanner, UnreadableError
from pipegen.shell.syntax import (
    Block,
    Chain,
    Command,
    Parts,
    Pipe,
    Redirection,
    Script,
    Text,
    alone,
)

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[(?:[^][\s]|\[[^][\s]*\])*\])?(\+?)=")

_WORD_END = r"(?=[\s;&|()<>]|\Z)"
_OPENER = re.compile(rf"\(|(?:\{{|if|for|select|while|until|case){_WORD_END}")
_CLOSER = re.compile(rf"\Z|\)|;;&?|;&|(?:\}}|then|elif|else|fi|do|done|esac){_WORD_END}")
_FUNCTION = re.compile(r"function[ \t]+([^\s(){}]+)(?:\s*\(\s*\))?|([\w:./+-]+)[ \t]*\([ \t]*\)")
_PREFIX = re.compile(r"(?:!|time(?: -p)?|coproc(?: \w+(?= [{(]))?)(?=[ \t])")
_JOINER = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|&|\|(?!\|)")
_SEPARATOR = re.compile(r";(?![;&])|&")
_REDIRECTION = re.compile(r"(?:\d*|\{\w+\})(<<<|<<-?|>>|>\||<>|[<>]&|[<>](?!\())|(&>>?)")
_TEST_START = re.compile(r"\[\[(?=[\s(])")
_TEST_END = re.compile(rf"\]\]{_WORD_END}")
_TEST_OPERATOR = re.compile(r"&&|\|\||[()]|[<>](?!\()")
_IN = re.compile(rf"in{_WORD_END}")
_ESAC = re.compile(rf"esac{_WORD_END}")


class Parsed(NamedTuple):
    script: Script[Command]
    """Empty after an error."""
    error_offset: int | None = None
    """Where the text stops being valid bash, or is nested too deeply."""


@lru_cache(maxsize=4096)
def parse(text: str) -> Parsed:
    scanner = Scanner(text, _parse_until)
    try:
        return Parsed(_parse_until(scanner, ""))
    except (UnreadableError, RecursionError):
        return Parsed((), min(scanner.at, len(text.rstrip())))


def _parse_until(scanner: Scanner, closer: str) -> Script[Command]:
    return _ShellParser(scanner).until(closer)[0]


class _ShellParser:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner

    def until(self, *closers: str) -> tuple[Script[Command], str]:
        """The commands up to one of `closers`, and which one it was."""
        chains = []
        self._scanner.descend()
        self._scanner.skip_lines()
        while (closer := self._scanner.take(_CLOSER)) is None:
            chains.append(self._chain())
            self._scanner.skip_lines()
        if closer not in closers:
            self._scanner.at -= len(closer)
            raise UnreadableError
        self._scanner.depth -= 1
        return tuple(chains), closer

    def _chain(self) -> Chain[Command]:
        pipes = [self._pipe("")]
        while joiner := self._scanner.take(_JOINER):
            self._scanner.skip_lines()
            pipes.append(self._pipe(joiner))
        return Chain(tuple(pipes), self._scanner.take(_SEPARATOR) == "&")

    def _pipe(self, after: str) -> Pipe[Command]:
        prefixes = list(iter(lambda: self._scanner.take(_PREFIX), None))
        stages = [self._stage()]
        while self._scanner.take(_PIPE):
            self._scanner.skip_lines()
            stages.append(self._stage())
        return Pipe(tuple(stages), "!" in prefixes, after)

    def _stage(self) -> Command | Block[Command]:
        self._scanner.peek()
        offset = self._scanner.start + self._scanner.at
        if arithmetic := self._scanner.arithmetic():
            return self._redirections()._replace(
                offset=offset, words=((Text("(("),), (arithmetic,))
            )
        if self._scanner.take(_TEST_START):
            words = self._test()
            return self._redirections()._replace(offset=offset, words=words)
        if opener := self._scanner.take(_OPENER):
            block = self._block(opener, offset)
            redirected = self._redirections()
            return replace(block, redirected=redirected) if redirected.redirections else block
        if match := self._scanner.match(_FUNCTION):
            self._scanner.skip_lines()
            self._scanner.descend()
            body = alone(self._stage())
            self._scanner.depth -= 1
            return Block("function", (), (body,), name=match[1] or match[2])
        if (command := self._command()) == Command(offset, ()):
            raise UnreadableError
        return command

    def _test(self) -> tuple[Parts, ...]:
        """The words of `[[ … ]]`, in which operators and a regular expression need no quotes."""
        words: list[Parts] = [(Text("[["),)]
        self._scanner.skip_lines()
        while not self._scanner.take(_TEST_END):
            if words[-1] == (Text("=~"),):
                words.append(self._scanner.regex())
            elif operator := self._scanner.take(_TEST_OPERATOR):
                words.append((Text(operator),))
            else:
                words.append(self._scanner.word())
            if not words[-1]:
                raise UnreadableError
            self._scanner.skip_lines()
        return (*words, (Text("]]"),))

    def _block(self, opener: str, offset: int) -> Block[Command]:
        if opener == "(":
            return Block("(", (), (self.until(")")[0],))
        if opener == "{":
            return Block("{", (), (self.until("}")[0],))
        if opener == "if":
            return self._conditional()
        if opener == "case":
            return self._case(offset)
        if opener in ("for", "select"):
            head = alone(Command(offset, ((Text(opener),), *self._loop_words())))
            self._scanner.take(_SEPARATOR)
            self.until("do")
            return Block("for", (head,), (self.until("done")[0],))
        heads, bodies = (self.until("do")[0],), (self.until("done")[0],)
        return Block("while" if opener == "while" else "until", heads, bodies)

    def _loop_words(self) -> list[Parts]:
        """`((…))`, `name` or `name in words`."""
        self._scanner.peek()
        if arithmetic := self._scanner.arithmetic():
            return [(arithmetic,)]
        if not (name := self._scanner.word()):
            raise UnreadableError
        self._scanner.skip_lines()
        return [name, (Text("in"),), *self._scanner.words()] if self._scanner.take(_IN) else [name]

    def _conditional(self) -> Block[Command]:
        heads, bodies, closer = [], [], "elif"
        while closer == "elif":
            heads.append(self.until("then")[0])
            body, closer = self.until("elif", "else", "fi")
            bodies.append(body)
        if closer == "else":
            bodies.append(self.until("fi")[0])
        return Block("if", tuple(heads), tuple(bodies))

    def _case(self, offset: int) -> Block[Command]:
        head = alone(Command(offset, ((Text("case"),), self._scanner.word())))
        self._scanner.skip_lines()
        if not self._scanner.take(_IN):
            raise UnreadableError
        patterns, bodies, closers = [], [], [""]
        while closers[-1] != "esac":
            self._scanner.skip_lines()
            if self._scanner.take(_ESAC):
                break
            self._scanner.at += self._scanner.peek() == "("
            choices = self._scanner.words()
            while self._scanner.take(_PIPE):
                choices += self._scanner.words()
            self._scanner.expect(")")
            body, closer = self.until(";;", ";;&", ";&", "esac")
            patterns.append(tuple(choices))
            bodies.append(body)
            closers.append(closer)
        falls_through = any("&" in closer for closer in closers)
        return Block("case", (head,), tuple(bodies), "", () if falls_through else tuple(patterns))

    def _command(self) -> Command:
        self._scanner.peek()
        offset = self._scanner.start + self._scanner.at
        words: list[Parts] = []
        assignments: list[Parts] = []
        redirections = []
        while True:
            if operator := self._scanner.take(_REDIRECTION):
                redirections.append(self._redirection(operator))
                continue
            assigns = not words and ASSIGNMENT.match(self._scanner.text, self._scanner.at)
            if not (word := self._scanner.word()):
                return Command(offset, tuple(words), tuple(assignments), tuple(redirections))
            (assignments if assigns else words).append(word)

    def _redirections(self) -> Command:
        """What may follow a block. A keyword needs no `;` here, as in `{ (a) }`."""
        offset, redirections = self._scanner.start + self._scanner.at, []
        while operator := self._scanner.take(_REDIRECTION):
            redirections.append(self._redirection(operator))
        if self._scanner.peek() not in ("", *"\n;&|)") and not _CLOSER.match(
            self._scanner.text, self._scanner.at
        ):
            raise UnreadableError
        return Command(offset, (), (), tuple(redirections))

    def _redirection(self, operator: str) -> Redirection:
        operator = operator.lstrip("0123456789").rpartition("}")[2]
        if not (target := self._scanner.word()):
            raise UnreadableError
        if operator not in ("<<", "<<-"):
            return Redirection(operator, list(target))
        self._scanner.here_documents.append((target, redirection := Redirection(operator, [])))
        return redirection
