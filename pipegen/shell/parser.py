"""A parser for bash scripts."""

from __future__ import annotations

import re
from functools import lru_cache

from pipegen import limits
from pipegen.shell.syntax import Block, Chain, Command, Pipe, Redirection, Script

_WORD_END = r"(?=[\s;&|()<>]|\Z)"
_BLANKS = re.compile(r"(?:[ \t]+|\\\n|#[^\n]*)*")
_FUNCTION = r"function\s+[\w:.-]+(?:\s*\(\s*\))?|[\w:.-]+[ \t]*\([ \t]*\)"
_OPENER = re.compile(rf"\((?!\()|{_FUNCTION}|(?:\{{|if|for|select|while|until|case){_WORD_END}")
_CLOSER = re.compile(rf"\Z|\)|;;&?|;&|(?:\}}|then|elif|else|fi|do|done|esac){_WORD_END}")
_PREFIX = re.compile(r"(?:!|time(?: -p)?)(?=[ \t])")
_JOINER = re.compile(r"&&|\|\|")
_PIPE = re.compile(r"\|&|\|(?!\|)")
_SEPARATOR = re.compile(r";(?![;&])|&")
_REDIRECTION = re.compile(r"\d{0,2}(<<<|<<-?|>>|>\||<>|[<>]&|[<>](?!\())|(&>>?)")
_TEST = re.compile(r"\[\[\s.*?\s\]\]", re.DOTALL)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(?:\[[^]\s]*\])?\+?=")
_BARE = re.compile(r"[^\s;&|()<>'\"\\$`]+")
_IN_QUOTES = re.compile(r'[^"\\$`]+')
_SINGLE_QUOTED = re.compile(r"'([^']*)'|\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_BACKQUOTED = re.compile(r"`(?:[^`\\]|\\.)*`", re.DOTALL)
_BRACKETS = {"(": ")", "{": "}"}


class _UnreadableError(Exception):
    pass


@lru_cache(maxsize=4096)
def parse(text: str) -> Script:
    """Text that is not valid bash, or is nested too deeply, gives an empty script."""
    try:
        return _Parser(text).until("")[0]
    except (_UnreadableError, RecursionError):
        return ()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text, self._at, self._depth = text, 0, 0
        self._here_documents: list[tuple[str, Redirection]] = []

    def until(self, *closers: str) -> tuple[Script, str]:
        """The commands up to one of `closers`, and which one it was."""
        chains = []
        self._skip_lines()
        while (closer := self._take(_CLOSER)) is None:
            chains.append(self._chain())
            self._skip_lines()
        if closer not in closers:
            raise _UnreadableError
        return tuple(chains), closer

    def _chain(self) -> Chain:
        pipes = [self._pipe("")]
        while joiner := self._take(_JOINER):
            self._skip_lines()
            pipes.append(self._pipe(joiner))
        return Chain(tuple(pipes), self._take(_SEPARATOR) == "&")

    def _pipe(self, after: str) -> Pipe:
        prefixes = list(iter(lambda: self._take(_PREFIX), None))
        stages = [self._stage()]
        while self._take(_PIPE):
            self._skip_lines()
            stages.append(self._stage())
        return Pipe(tuple(stages), "!" in prefixes, after)

    def _stage(self) -> Command | Block:
        if opener := self._take(_OPENER):
            self._depth += 1
            if self._depth > limits.NESTING:
                raise _UnreadableError
            block = self._block(opener)
            self._depth -= 1
            self._command()  # its redirections
            return block
        if test := self._take(_TEST):
            return self._command()._replace(words=("[[", test))
        if self._text.startswith("((", self._at):
            return Command(("((", self._bracketed()))
        if (command := self._command()) == Command(()):
            raise _UnreadableError
        return command

    def _block(self, opener: str) -> Block:
        if opener in _BRACKETS:
            body = self.until(_BRACKETS[opener])[0]
            return Block("(" if opener == "(" else "{", (), (body,))
        if opener == "if":
            return self._conditional()
        if opener == "case":
            return self._case()
        if opener in ("while", "until"):
            return Block("while", (self.until("do")[0],), (self.until("done")[0],))
        if opener in ("for", "select"):
            words = [self._bracketed()] if self._peek() == "(" else self._words()
            head = Command(("for", *words))
            self._take(_SEPARATOR)
            self.until("do")
            return Block("for", (_alone(head),), (self.until("done")[0],))
        self._skip_lines()
        return Block("function", (), (_alone(self._stage()),))

    def _conditional(self) -> Block:
        heads, bodies, closer = [], [], "elif"
        while closer == "elif":
            heads.append(self.until("then")[0])
            body, closer = self.until("elif", "else", "fi")
            bodies.append(body)
        if closer == "else":
            bodies.append(self.until("fi")[0])
        return Block("if", tuple(heads), tuple(bodies))

    def _case(self) -> Block:
        subject, bodies, closer = self._word(), [], ""
        self._skip_lines()
        self._word()  # in
        while closer != "esac":
            self._skip_lines()
            if self._take(_CLOSER) == "esac":
                break
            self._at += self._peek() == "("
            while self._words() and self._take(_PIPE):
                pass
            self.until(")")
            body, closer = self.until(";;", ";;&", ";&", "esac")
            bodies.append(body)
        return Block("case", (_alone(Command(("case", subject or ""))),), tuple(bodies))

    def _command(self) -> Command:
        words: list[str] = []
        assignments: list[str] = []
        redirections = []
        while True:
            if operator := self._take(_REDIRECTION):
                redirections.append(self._redirection(operator.lstrip("0123456789")))
                continue
            assigns = not words and _ASSIGNMENT.match(self._text, self._at)
            if (word := self._word()) is None:
                return Command(tuple(words), tuple(assignments), tuple(redirections))
            (assignments if assigns else words).append(word)

    def _redirection(self, operator: str) -> Redirection:
        if (target := self._word()) is None:
            raise _UnreadableError
        if operator not in ("<<", "<<-"):
            return Redirection(operator, [target])
        self._here_documents.append((target, redirection := Redirection(operator, [])))
        return redirection

    def _words(self) -> list[str]:
        return list(iter(self._word, None))

    def _word(self) -> str | None:
        self._peek()
        start, pieces = self._at, []
        while True:
            if match := _SINGLE_QUOTED.match(self._text, self._at):
                pieces.append(match[1] or match[2] or "")
                self._at = match.end()
            elif self._text.startswith('"', self._at):
                pieces.append(self._double_quoted())
            elif self._text.startswith(("<(", ">("), self._at):
                pieces.append(self._substitution())
            elif self._text.startswith("(", self._at) and self._opens_list(start):
                pieces.append(self._bracketed())
            elif (piece := self._piece(_BARE, None)) is not None:
                pieces.append(piece)
            else:
                return "".join(pieces) if pieces else None

    def _opens_list(self, start: int) -> bool:
        """`a=(…)` and `@(…)`."""
        return self._at > start and self._text[self._at - 1] in "=?*+@!"

    def _double_quoted(self) -> str:
        self._at += 1
        pieces = list(iter(lambda: self._piece(_IN_QUOTES, '$`"\\\n'), None))
        if not self._text.startswith('"', self._at):
            raise _UnreadableError
        self._at += 1
        return "".join(pieces)

    def _piece(self, plain: re.Pattern[str], escapable: str | None) -> str | None:
        """Plain text, an escape or an expansion."""
        text, start = self._text, self._at
        if match := plain.match(text, start) or _BACKQUOTED.match(text, start):
            self._at = match.end()
            return match[0]
        if text.startswith("\\", start):
            escaped = text[start + 1 : start + 2]
            self._at += 1 + len(escaped)
            return escaped.strip("\n") if escaped in (escapable or escaped) else f"\\{escaped}"
        if text.startswith("$(", start) and not text.startswith("$((", start):
            return self._substitution()
        if not text.startswith("$", start):
            return None
        self._at += 1
        return f"${self._bracketed()}" if text.startswith(("(", "{"), self._at) else "$"

    def _substitution(self) -> str:
        start = self._at
        self._at += 2
        self.until(")")
        return self._text[start : self._at]

    def _bracketed(self) -> str:
        start, opener, depth = self._at, self._text[self._at], 0
        for at in range(start, len(self._text)):
            depth += (self._text[at] == opener) - (self._text[at] == _BRACKETS[opener])
            if not depth:
                self._at = at + 1
                return self._text[start : self._at]
        raise _UnreadableError

    def _peek(self) -> str:
        """Skip blanks and comments, and show the next character."""
        if blanks := _BLANKS.match(self._text, self._at):
            self._at = blanks.end()
        return self._text[self._at : self._at + 1]

    def _take(self, pattern: re.Pattern[str]) -> str | None:
        self._peek()
        if match := pattern.match(self._text, self._at):
            self._at = match.end()
        return match and match[0]

    def _skip_lines(self) -> None:
        while self._peek() == "\n":
            self._at += 1
            for delimiter, redirection in self._here_documents:
                while (line := self._line()) is not None and line.lstrip("\t") != delimiter:
                    redirection.texts.append(line)
            self._here_documents.clear()

    def _line(self) -> str | None:
        if (start := self._at) == len(self._text):
            return None
        self._at = self._text.find("\n", start) + 1 or len(self._text)
        return self._text[start : self._at].removesuffix("\n")


def _alone(stage: Command | Block) -> Script:
    return (Chain((Pipe((stage,)),)),)
