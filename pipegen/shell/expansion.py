"""Turns the words of a command into the arguments that its program gets."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from pipegen import limits
from pipegen.shell import parameters
from pipegen.shell.calls import NO_FAILURE, Word, assumption_of, hide, is_known
from pipegen.shell.state import ShellState
from pipegen.shell.syntax import Array, Parameter, Part, Parts, Substitution, Text, unquoted

_SPECIAL = re.compile(r"[*?\[{~]")
_GLOB = re.compile(r"[*?]|\[[^\[\]]+\]")
_BRACE_TOKEN = re.compile(r"([{,}])")
_RANGE = re.compile(r"(0|[1-9]\d{0,5})\.\.(0|[1-9]\d{0,5})")
_CHANGES_A_NUMBER = re.compile(r"\b(\w+) *(?:[-+*/%|&^]?=(?!=)|\+\+|--)|(?:\+\+|--) *(\w+)")
_OPEN, _COMMA, _CLOSE = Text("{"), Text(","), Text("}")


class _Piece(NamedTuple):
    word: Word
    mode: Literal["quoted", "bare", "split", "end of word"]


@dataclass
class Work:
    """What following one script has cost so far. A plain command costs 1."""

    done: int = 0

    @property
    def is_over_limit(self) -> bool:
        return self.done > limits.SHELL_COMMANDS


class Expander:
    def __init__(
        self, state: ShellState, work: Work, run: Callable[[Substitution], Word | None]
    ) -> None:
        """`run` gives what a substitution prints, if that is known."""
        self._state, self._work, self._run = state, work, run

    def words(self, parts: Parts) -> list[Word]:
        if len(parts) == 1 and isinstance(parts[0], Text):
            text = parts[0].text
            if text.isascii() and (parts[0].quoted or not _SPECIAL.search(text)):
                return [Word(text)]
        choices = [] if self._work.is_over_limit else _brace_choices(parts)
        self._work.done += sum(map(len, choices)) // 10 if choices else limits.SHELL_WORDS
        found = (word for choice in choices for word in self._split(choice))
        words = list(islice(found, limits.SHELL_WORDS + 1))
        return words if choices and len(words) <= limits.SHELL_WORDS else [_any(parts)]

    def single(self, parts: Parts) -> Word:
        """Without splitting and globs, as on the right of an assignment."""
        pieces = [piece._replace(mode="quoted") for piece in self._pieces(parts)]
        return _concatenate(pieces, is_one_word=True)

    def pattern(self, parts: Parts) -> Word:
        """As in a `case`, where quotes switch the wildcards off."""
        pieces = list(self._pieces(parts))
        text = "".join(map(_as_pattern, pieces))
        return Word.of(text, assumption_of(piece.word for piece in pieces))._replace(is_glob=True)

    def _split(self, parts: Parts) -> list[Word]:
        fields: list[list[_Piece]] = [[]]
        pieces = list(self._pieces(parts))
        for piece in pieces:
            if len(fields) > limits.SHELL_WORDS:
                return [_any(parts)]
            if piece.mode == "end of word":
                fields.append([])
            elif piece.mode != "split":
                fields[-1].append(piece)
            else:
                for index, word in enumerate(self._chunks(piece.word)):
                    fields += [[]] if index else []
                    fields[-1] += [_Piece(word, "split")] if word.text else []
        words = [_concatenate(field) for field in fields if field]
        assumed = assumption_of(piece.word for piece in pieces)
        if words or not assumed:
            return words
        # If the assumption is wrong, there are words here, and the caller must see that.
        return [_any(parts) if assumed == NO_FAILURE else Word.never_set(assumed)]

    def _chunks(self, word: Word) -> list[Word]:
        ifs = self._state.variables.get("IFS")
        separators = ifs.words[0].value if ifs and ifs.words else " \t\n"
        if word.is_glob or not separators:
            return [word]
        if not is_known(separators):
            return [Word.unknown(word.text)]
        chunks = re.split(f"[{re.escape(separators)}]+", word.value)
        self._work.done += len(chunks) // 10
        return [Word.of(chunk, word.assumed) for chunk in chunks]

    def _pieces(self, parts: Parts) -> Iterator[_Piece]:
        for index, part in enumerate(parts):
            if not isinstance(part, Text):
                yield from self._expanded(part)
            elif index == 0 and not part.quoted and part.text.startswith("~"):
                yield _Piece(Word.of(hide("~")), "quoted")
                yield _Piece(Word.of(part.text[1:]), "bare")
            else:
                yield _Piece(Word.of(part.text), "quoted" if part.quoted else "bare")

    def _expanded(self, part: Parameter | Substitution | Array) -> Iterator[_Piece]:
        if isinstance(part, Array):
            yield _Piece(Word.unknown(part.text), "quoted")
        elif isinstance(part, Substitution):
            word = self._run(part) or Word.unknown(part.text)
            yield _Piece(word, "quoted" if part.quoted else "split")
        elif not part.name:
            self.single(part.argument)  # for the substitutions in it
            for names in _CHANGES_A_NUMBER.findall(part.text) if part.operator == "((" else ():
                self._state.forget("".join(names))
            is_number = part.operator == "(("
            yield _Piece(Word.unknown(part.text), "quoted" if is_number else "split")
        else:
            yield from self._parameter(part)

    def _parameter(self, part: Parameter) -> Iterator[_Piece]:
        if self._work.is_over_limit:
            yield _Piece(Word.unknown(part.text), "split")
            return
        self._work.done += parameters.cost_of(part, self._state)
        value = parameters.value_of(part, self._state, self.single, self.pattern)
        if value.assumed:
            yield _Piece(Word("", assumed=value.assumed), "split")
        if value.words is None:
            for word, mode in list(self._pieces(part.argument)) or [_Piece(Word(""), "bare")]:
                unquoted_mode = "split" if mode == "bare" else mode
                word = word._replace(assumed=word.assumed or value.assumed)
                yield _Piece(word, "quoted" if part.quoted and mode == "bare" else unquoted_mode)
        for index, word in enumerate(value.words or ()):
            if index:
                yield _Piece(Word(" "), "end of word")
            word = word._replace(assumed=word.assumed or value.assumed)
            yield _Piece(word, "quoted" if part.quoted else "split")


def unexpanded(parts: Parts) -> Word:
    """The word as it is written: every variable and substitution in it is unknown."""
    return Word.of("".join([p.text if isinstance(p, Text) else hide(p.text) for p in parts]))


def _any(parts: Parts) -> Word:
    return Word.unknown(unquoted(parts), may_split=True)


def _as_pattern(piece: _Piece) -> str:
    if piece.word.is_glob:
        return hide(piece.word.text)
    return glob.escape(piece.word.value) if piece.mode == "quoted" else piece.word.value


def _concatenate(pieces: list[_Piece], is_one_word: bool = False) -> Word:
    if len(pieces) == 1 and pieces[0].word.is_glob and not is_one_word:
        return pieces[0].word  # a variable or an argument that holds the matches of a glob
    words = [piece.word for piece in pieces]
    is_glob = bool(_GLOB.search("".join(p.word.value for p in pieces if p.mode != "quoted")))
    values = [hide(word.text) if word.is_glob else word.value for word in words]
    value = "".join(map(_as_pattern, pieces) if is_glob else values)
    if len(value) > limits.SHELL_VALUE:
        return Word.unknown(f"{Word.of(value[:40]).text}…", not is_one_word)
    word = Word.of(value, assumption_of(words))
    splits = any(p.word.may_split or (p.mode != "quoted" and not p.word.known) for p in pieces)
    return word._replace(is_glob=is_glob, may_split=splits and not is_one_word)


def _brace_choices(parts: Parts) -> list[Parts]:
    """`a{b,c}` as `ab` and `ac`. Nothing if there are too many choices."""
    if not any(isinstance(part, Text) and not part.quoted and "{" in part.text for part in parts):
        return [parts]
    pending = [tuple(token for part in parts for token in _brace_tokens(part))]
    done: list[Parts] = []
    while pending:
        if len(pending) + len(done) > limits.SHELL_WORDS or len(pending[-1]) > limits.SHELL_WORDS:
            return []
        tokens = pending.pop()
        if choices := _open_first_braces(tokens):
            pending += reversed(choices)
        else:
            done.append(tokens)
    return done


def _brace_tokens(part: Part) -> list[Part]:
    if not isinstance(part, Text) or part.quoted:
        return [part]
    return [Text(text) for text in _BRACE_TOKEN.split(part.text) if text]


def _open_first_braces(tokens: Parts) -> list[Parts]:
    groups, stack = [], list[list[int]]()
    for index, token in enumerate(tokens):
        if token == _OPEN:
            stack.append([index])
        elif stack and token in (_COMMA, _CLOSE):
            stack[-1].append(index)
            groups += [stack.pop()] if token == _CLOSE else []
    for marks in sorted(groups):
        choices = [tokens[start + 1 : end] for start, end in pairwise(marks)]
        if len(choices) == 1:
            choices = _sequence(unquoted(choices[0]))
        if choices:
            return [tokens[: marks[0]] + choice + tokens[marks[-1] + 1 :] for choice in choices]
    return []


def _sequence(text: str) -> list[Parts]:
    """The choices of `{1..3}`. Other sequences are unknown."""
    match = _RANGE.fullmatch(text)
    if match and 0 <= int(match[2]) - int(match[1]) < limits.SHELL_WORDS:
        return [(Text(str(number)),) for number in range(int(match[1]), int(match[2]) + 1)]
    return [(Text(hide(f"{{{text}}}")),)] if ".." in text else []
