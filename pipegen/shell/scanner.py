"""The half of the parser that reads words: quotes, escapes, expansions and here-documents."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from itertools import accumulate

from pipegen import limits
from pipegen.shell.syntax import (
    Array,
    Command,
    Parameter,
    Part,
    Parts,
    Redirection,
    Script,
    Substitution,
    Text,
    unquoted,
)

# The plain text of each context. What ends it is a quote, an expansion or the end of the context.
_BARE = re.compile(r"[^\s;&|()<>'\"\\$`]+")
_IN_QUOTES = re.compile(r'[^"\\$`]+')
_IN_DOCUMENT = re.compile(r"[^\\$`]+")
_IN_BRACES = re.compile(r"[^}'\"\\$`]+")
_IN_PARENTHESES = re.compile(r"[^()'\"\\$`]+")
_IN_REGEX = re.compile(r"[^\s()'\"\\$`]+")

_BLANKS = re.compile(r"(?:[ \t]+|\\\n|#[^\n]*)*")
_SINGLE_QUOTED = re.compile(r"'([^']*)'|\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_BACKQUOTED = re.compile(r"`((?:[^`\\]|\\.)*)`", re.DOTALL)
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]")
_BRACED = re.compile(
    r"\{(?:([#!]?(?:\w+|[@*#?$!-]))(?:\[([\w@*]+)\])?(:?[-=+?]|##?|%%?|//?|\^\^?|,,?|:)?)?"
)
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", "'": "'", '"': '"'}


class UnreadableError(Exception):
    """The text is not valid bash, or is nested too deeply."""


class Scanner(ABC):
    def __init__(self, text: str, start: int = 0, depth: int = 0) -> None:
        """`start` is the offset of `text` in the whole script."""
        self.at = 0
        self.has_rare_syntax = False
        self._text, self._start, self._depth = text, start, depth
        self._here_documents: list[tuple[Parts, Redirection]] = []
        self._not_arithmetic: set[int] = set()

    @abstractmethod
    def until(self, *closers: str) -> tuple[Script[Command], str]:
        """The commands up to one of `closers`, and which one it was."""

    def _peek(self) -> str:
        """Skip blanks and comments, and show the next character."""
        if blanks := _BLANKS.match(self._text, self.at):
            self.at = blanks.end()
        return self._text[self.at : self.at + 1]

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self.at):
            self.at = match.end()
        return match

    def _take(self, pattern: re.Pattern[str]) -> str | None:
        self._peek()
        return (match := self._match(pattern)) and match[0]

    def _expect(self, character: str) -> None:
        if not self._text.startswith(character, self.at):
            raise UnreadableError
        self.at += 1

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise UnreadableError

    def _words(self) -> list[Parts]:
        return list(iter(self._word, ()))

    def _word(self) -> Parts:
        """Empty if no word comes next."""
        self._peek()
        parts = self._parts(_BARE)
        while self._text.startswith(("(", "<(", ">("), self.at):
            last = unquoted(parts[-1:])
            if self._text[self.at] != "(":
                parts += (self._substitution(quoted=True),)
            elif last.endswith("="):
                parts += (self._array(),)
            elif last.endswith(("?", "*", "+", "@", "!")):
                parts += (self._parenthesized(),)  # an extended glob
            else:
                break
            parts += self._parts(_BARE)
        return parts

    def _regex(self) -> Parts:
        """What stands after `=~`."""
        self._peek()
        parts = self._parts(_IN_REGEX)
        while self._text.startswith("(", self.at):
            parts += (self._parenthesized(), *self._parts(_IN_REGEX))
        return parts

    def _parts(self, plain: re.Pattern[str], quoted: bool = False) -> Parts:
        parts: list[Part] = []
        has_quotes = plain not in (_IN_QUOTES, _IN_DOCUMENT)
        while True:
            character = self._text[self.at : self.at + 1]
            if match := self._match(plain):
                parts.append(Text(match[0], quoted))
            elif character == "\\":
                parts += self._escape(quoted, '$`\\"' if plain is not _IN_DOCUMENT else "$`\\")
            elif has_quotes and (match := self._match(_SINGLE_QUOTED)):
                text = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), match[2] or "")
                parts.append(Text(match[1] or text, True))
            elif has_quotes and self._text.startswith(('"', '$"'), self.at):
                self.at = self._text.index('"', self.at) + 1
                parts += self._parts(_IN_QUOTES, quoted=True) or [Text("", True)]
                self._expect('"')
            elif character == "$":
                parts.append(self._dollar(quoted))
            elif match := self._match(_BACKQUOTED):
                inner = self._nested(re.sub(r"\\([$`\\])", r"\1", match[1]), match.start(1))
                parts.append(Substitution(match[0], quoted, inner.until("")[0]))
            else:
                return tuple(parts)

    def _escape(self, quoted: bool, special: str) -> list[Part]:
        character = self._text[self.at + 1 : self.at + 2]
        self.at += 1 + len(character)
        if character == "\n":
            return []
        return [Text(f"\\{character}" if quoted and character not in special else character, True)]

    def _dollar(self, quoted: bool) -> Part:
        start = self.at
        self.at += 1
        if arithmetic := self._arithmetic():
            return arithmetic._replace(text=f"${arithmetic.text}", quoted=quoted)
        if self._text.startswith("(", self.at):
            self.at = start
            return self._substitution(quoted)
        if match := self._match(_BRACED):
            self._descend()
            argument = self._parts(_IN_BRACES, quoted)
            self._expect("}")
            self._depth -= 1
            name, index, operator = match.groups("")
            return Parameter(f"${self._since(start + 1)}", quoted, name, index, operator, argument)
        if match := self._match(_NAME):
            return Parameter(f"${match[0]}", quoted, match[0])
        return Text("$", quoted)

    def _substitution(self, quoted: bool) -> Substitution:
        start = self.at
        self.at += 2
        script = self.until(")")[0]
        return Substitution(self._text[start : self.at], quoted, script)

    def _arithmetic(self) -> Parameter | None:
        """None unless `((…))` comes next. `((a) | b)` is two subshells."""
        start = self.at
        if not self._text.startswith("((", start) or start in self._not_arithmetic:
            return None
        self.at += 1
        inner = self._parenthesized()
        if self._text.startswith(")", self.at):
            self.at += 1
            return inner._replace(text=self._since(start), operator="((")
        self._not_arithmetic.add(start)
        self.at, self.has_rare_syntax = start, True
        return None

    def _parenthesized(self) -> Parameter:
        start = self.at
        self.at += 1
        self._descend()
        parts = self._parts(_IN_PARENTHESES)
        while self._text.startswith("(", self.at):
            parts += (self._parenthesized(), *self._parts(_IN_PARENTHESES))
        self._expect(")")
        self._depth -= 1
        return Parameter(self._since(start), False, "", argument=parts)

    def _array(self) -> Array:
        start = self.at
        self.at += 1
        self._descend()
        words = self._words()
        while self._peek() == "\n":
            self._skip_lines()
            words += self._words()
        self._expect(")")
        self._depth -= 1
        return Array(self._since(start), tuple(words))

    def _since(self, start: int) -> str:
        """The text from a bracket to its partner. An odd bracket in quotes or a comment is rare."""
        text = self._text[start : self.at]
        depths = accumulate((character == text[0]) - (character == text[-1]) for character in text)
        self.has_rare_syntax |= [*depths, 0].index(0) != len(text) - 1
        return text

    def _nested(self, text: str, offset: int) -> Scanner:
        return type(self)(text, self._start + offset, self._depth)

    def _skip_lines(self) -> None:
        while self._peek() == "\n":
            self.at += 1
            for delimiter, redirection in self._here_documents:
                redirection.target.extend(self._here_document(delimiter, redirection.operator))
            self._here_documents.clear()

    def _here_document(self, delimiter: Parts, operator: str) -> Parts:
        start = self.at
        last_line = re.compile(rf"^\t*{re.escape(unquoted(delimiter))}$", re.MULTILINE)
        match = last_line.search(self._text, start)
        end, self.at = match.span() if match else (len(self._text), len(self._text))
        text = self._text[start:end]
        if operator == "<<-":
            text = re.sub(r"(?m)^\t+", "", text)
        if not any(isinstance(part, Text) and part.quoted for part in delimiter):
            inner = self._nested(text, start)
            try:
                parts = inner._parts(_IN_DOCUMENT, quoted=True)
            except UnreadableError:
                parts = ()  # bash says so at run time, and goes on
            if parts and inner.at == len(text):
                return parts
        return (Text(text, True),)
