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
    has_rare_syntax: bool = False
    """Such as `a=("x)" y)`, `for x do` or `coproc`."""


@lru_cache(maxsize=4096)
def parse(text: str) -> Parsed:
    parser = _ShellParser(text)
    try:
        return Parsed(parser.until("")[0], None, parser.has_rare_syntax)
    except (UnreadableError, RecursionError):
        return Parsed((), min(parser.at, len(text.rstrip())))


class _ShellParser(Scanner):
    def until(self, *closers: str) -> tuple[Script[Command], str]:
        chains = []
        self._descend()
        self._skip_lines()
        while (closer := self._take(_CLOSER)) is None:
            chains.append(self._chain())
            self._skip_lines()
        if closer not in closers:
            self.at -= len(closer)
            raise UnreadableError
        self._depth -= 1
        return tuple(chains), closer

    def _chain(self) -> Chain[Command]:
        pipes = [self._pipe("")]
        while joiner := self._take(_JOINER):
            self._skip_lines()
            pipes.append(self._pipe(joiner))
        return Chain(tuple(pipes), self._take(_SEPARATOR) == "&")

    def _pipe(self, after: str) -> Pipe[Command]:
        prefixes = list(iter(lambda: self._take(_PREFIX), None))
        self.has_rare_syntax |= any(prefix.startswith("coproc") for prefix in prefixes)
        stages = [self._stage()]
        while self._take(_PIPE):
            self._skip_lines()
            stages.append(self._stage())
        return Pipe(tuple(stages), "!" in prefixes, after)

    def _stage(self) -> Command | Block[Command]:
        self._peek()
        offset = self._start + self.at
        if arithmetic := self._arithmetic():
            return self._redirections()._replace(
                offset=offset, words=((Text("(("),), (arithmetic,))
            )
        if self._take(_TEST_START):
            words = self._test()
            return self._redirections()._replace(offset=offset, words=words)
        if opener := self._take(_OPENER):
            block = self._block(opener, offset)
            redirected = self._redirections()
            return replace(block, redirected=redirected) if redirected.redirections else block
        if match := self._match(_FUNCTION):
            self.has_rare_syntax |= not set(match[0]).isdisjoint("/+")
            self._skip_lines()
            self._descend()
            body = alone(self._stage())
            self._depth -= 1
            return Block("function", (), (body,), name=match[1] or match[2])
        if (command := self._command()) == Command(offset, ()):
            raise UnreadableError
        return command

    def _test(self) -> tuple[Parts, ...]:
        """The words of `[[ … ]]`, in which operators and a regular expression need no quotes."""
        start = self.at
        words: list[Parts] = [(Text("[["),)]
        self._skip_lines()
        while not self._take(_TEST_END):
            if words[-1] == (Text("=~"),):
                words.append(self._regex())
            elif operator := self._take(_TEST_OPERATOR):
                words.append((Text(operator),))
            else:
                words.append(self._word())
            if not words[-1]:
                raise UnreadableError
            self._skip_lines()
        self.has_rare_syntax |= len(re.findall(r"\s]]", self._text[start : self.at])) != 1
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
            self._take(_SEPARATOR)
            self.until("do")
            return Block("for", (head,), (self.until("done")[0],))
        heads, bodies = (self.until("do")[0],), (self.until("done")[0],)
        return Block("while" if opener == "while" else "until", heads, bodies)

    def _loop_words(self) -> list[Parts]:
        """`((…))`, `name` or `name in words`."""
        self._peek()
        if arithmetic := self._arithmetic():
            return [(arithmetic,)]
        if not (name := self._word()):
            raise UnreadableError
        self.has_rare_syntax |= self._peek() == "d"
        self._skip_lines()
        return [name, (Text("in"),), *self._words()] if self._take(_IN) else [name]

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
        head = alone(Command(offset, ((Text("case"),), self._word())))
        self._skip_lines()
        if not self._take(_IN):
            raise UnreadableError
        patterns, bodies, closers = [], [], [""]
        while closers[-1] != "esac":
            self._skip_lines()
            if self._take(_ESAC):
                break
            self.has_rare_syntax |= bool(_CLOSER.match(self._text, self.at))
            self.at += self._peek() == "("
            choices = self._words()
            while self._take(_PIPE):
                choices += self._words()
            self._expect(")")
            body, closer = self.until(";;", ";;&", ";&", "esac")
            patterns.append(tuple(choices))
            bodies.append(body)
            closers.append(closer)
        falls_through = any("&" in closer for closer in closers)
        return Block("case", (head,), tuple(bodies), "", () if falls_through else tuple(patterns))

    def _command(self) -> Command:
        self._peek()
        offset = self._start + self.at
        words: list[Parts] = []
        assignments: list[Parts] = []
        redirections = []
        while True:
            if operator := self._take(_REDIRECTION):
                redirections.append(self._redirection(operator))
                continue
            assigns = not words and ASSIGNMENT.match(self._text, self.at)
            if not (word := self._word()):
                return Command(offset, tuple(words), tuple(assignments), tuple(redirections))
            (assignments if assigns else words).append(word)

    def _redirections(self) -> Command:
        """What may follow a block. A keyword needs no `;` here, as in `{ (a) }`."""
        offset, redirections = self._start + self.at, []
        while operator := self._take(_REDIRECTION):
            redirections.append(self._redirection(operator))
        if self._peek() not in ("", *"\n;&|)"):
            if not _CLOSER.match(self._text, self.at):
                raise UnreadableError
            self.has_rare_syntax = True
        return Command(offset, (), (), tuple(redirections))

    def _redirection(self, operator: str) -> Redirection:
        operator = operator.lstrip("0123456789").rpartition("}")[2]
        if not (target := self._word()):
            raise UnreadableError
        if operator not in ("<<", "<<-"):
            return Redirection(operator, list(target))
        self._here_documents.append((target, redirection := Redirection(operator, [])))
        return redirection
