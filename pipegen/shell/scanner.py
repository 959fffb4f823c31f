"""Reads the words of a script: quotes, escapes, expansions and here-documents."""

from __future__ import annotations

import re
from collections.abc import Callable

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


ParseUntil = Callable[["Scanner", str], Script[Command]]


class UnreadableError(Exception):
    """The text is not valid bash, or is nested too deeply."""


class Scanner:
    def __init__(self, text: str, parse: ParseUntil, start: int = 0, depth: int = 0) -> None:
        """`parse` reads the commands inside `$(…)`. `start` is the offset of `text` in its file."""
        self.at = 0
        self.text, self.start, self.depth = text, start, depth
        self._parse = parse
        self.here_documents: list[tuple[Parts, Redirection]] = []
        self._not_arithmetic: set[int] = set()

    def peek(self) -> str:
        """Skip blanks and comments, and show the next character."""
        if blanks := _BLANKS.match(self.text, self.at):
            self.at = blanks.end()
        return self.text[self.at : self.at + 1]

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def take(self, pattern: re.Pattern[str]) -> str | None:
        self.peek()
        return (match := self.match(pattern)) and match[0]

    def expect(self, character: str) -> None:
        if not self.text.startswith(character, self.at):
            raise UnreadableError
        self.at += 1

    def descend(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING:
            raise UnreadableError

    def words(self) -> list[Parts]:
        return list(iter(self.word, ()))

    def word(self) -> Parts:
        """Empty if no word comes next."""
        self.peek()
        parts = self._parts(_BARE)
        while self.text.startswith(("(", "<(", ">("), self.at):
            last = unquoted(parts[-1:])
            if self.text[self.at] != "(":
                parts += (self._substitution(quoted=True),)
            elif last.endswith("="):
                parts += (self._array(),)
            elif last.endswith(("?", "*", "+", "@", "!")):
                parts += (self._parenthesized(),)  # an extended glob
            else:
                break
            parts += self._parts(_BARE)
        return parts

    def regex(self) -> Parts:
        """What stands after `=~`."""
        self.peek()
        parts = self._parts(_IN_REGEX)
        while self.text.startswith("(", self.at):
            parts += (self._parenthesized(), *self._parts(_IN_REGEX))
        return parts

    def _parts(self, plain: re.Pattern[str], quoted: bool = False) -> Parts:
        parts: list[Part] = []
        has_quotes = plain not in (_IN_QUOTES, _IN_DOCUMENT)
        while True:
            character = self.text[self.at : self.at + 1]
            if match := self.match(plain):
                parts.append(Text(match[0], quoted))
            elif character == "\\":
                parts += self._escape(quoted, '$`\\"' if plain is not _IN_DOCUMENT else "$`\\")
            elif has_quotes and (match := self.match(_SINGLE_QUOTED)):
                text = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), match[2] or "")
                parts.append(Text(match[1] or text, True))
            elif has_quotes and self.text.startswith(('"', '$"'), self.at):
                self.at = self.text.index('"', self.at) + 1
                parts += self._parts(_IN_QUOTES, quoted=True) or [Text("", True)]
                self.expect('"')
            elif character == "$":
                parts.append(self._dollar(quoted))
            elif match := self.match(_BACKQUOTED):
                inner = self._nested(re.sub(r"\\([$`\\])", r"\1", match[1]), match.start(1))
                parts.append(Substitution(match[0], quoted, self._parse(inner, "")))
            else:
                return tuple(parts)

    def _escape(self, quoted: bool, special: str) -> list[Part]:
        character = self.text[self.at + 1 : self.at + 2]
        self.at += 1 + len(character)
        if character == "\n":
            return []
        return [Text(f"\\{character}" if quoted and character not in special else character, True)]

    def _dollar(self, quoted: bool) -> Part:
        start = self.at
        self.at += 1
        if arithmetic := self.arithmetic():
            return arithmetic._replace(text=f"${arithmetic.text}", quoted=quoted)
        if self.text.startswith("(", self.at):
            self.at = start
            return self._substitution(quoted)
        if match := self.match(_BRACED):
            self.descend()
            argument = self._parts(_IN_BRACES, quoted)
            self.expect("}")
            self.depth -= 1
            name, index, operator = match.groups("")
            return Parameter(f"${self._since(start + 1)}", quoted, name, index, operator, argument)
        if match := self.match(_NAME):
            return Parameter(f"${match[0]}", quoted, match[0])
        return Text("$", quoted)

    def _substitution(self, quoted: bool) -> Substitution:
        start = self.at
        self.at += 2
        script = self._parse(self, ")")
        return Substitution(self.text[start : self.at], quoted, script)

    def arithmetic(self) -> Parameter | None:
        """None unless `((…))` comes next. `((a) | b)` is two subshells."""
        start = self.at
        if not self.text.startswith("((", start) or start in self._not_arithmetic:
            return None
        self.at += 1
        inner = self._parenthesized()
        if self.text.startswith(")", self.at):
            self.at += 1
            return inner._replace(text=self._since(start), operator="((")
        self._not_arithmetic.add(start)
        self.at = start
        return None

    def _parenthesized(self) -> Parameter:
        start = self.at
        self.at += 1
        self.descend()
        parts = self._parts(_IN_PARENTHESES)
        while self.text.startswith("(", self.at):
            parts += (self._parenthesized(), *self._parts(_IN_PARENTHESES))
        self.expect(")")
        self.depth -= 1
        return Parameter(self._since(start), False, "", argument=parts)

    def _array(self) -> Array:
        start = self.at
        self.at += 1
        self.descend()
        words = self.words()
        while self.peek() == "\n":
            self.skip_lines()
            words += self.words()
        self.expect(")")
        self.depth -= 1
        return Array(self._since(start), tuple(words))

    def _since(self, start: int) -> str:
        return self.text[start : self.at]

    def _nested(self, text: str, offset: int) -> Scanner:
        return Scanner(text, self._parse, self.start + offset, self.depth)

    def skip_lines(self) -> None:
        while self.peek() == "\n":
            self.at += 1
            for delimiter, redirection in self.here_documents:
                redirection.target.extend(self._here_document(delimiter, redirection.operator))
            self.here_documents.clear()

    def _here_document(self, delimiter: Parts, operator: str) -> Parts:
        start = self.at
        last_line = re.compile(rf"^\t*{re.escape(unquoted(delimiter))}$", re.MULTILINE)
        match = last_line.search(self.text, start)
        end, self.at = match.span() if match else (len(self.text), len(self.text))
        text = self.text[start:end]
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
