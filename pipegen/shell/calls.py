"""What reading a script gives: the programs that it runs, and what could not be read."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from pipegen.shell.syntax import Script, leaves

CHECKOUT = "/@checkout"
"""Stands for the absolute path of the repository, which only the machine knows."""

NOT_BASH = "cannot be parsed as bash"
NOT_KNOWN = "is not known"
TOO_LARGE = "runs too many commands, or is nested too deeply"

Mounts = tuple[tuple[str, str], ...]
"""Absolute paths, each with the folder of the repository that it shows."""

# Unknown text is kept as it was written, shifted into a private-use plane of Unicode. It can then
# go through variables, arguments and `bash -c` like any other text, and still be recognized.
_SHIFT = 0xF0000
_HIDDEN = re.compile("[\U000f0000-\U000ffffd]")
# Stands in front of a variable that neither the pipeline nor a script has set.
_NEVER_SET = chr(_SHIFT)

NO_FAILURE = "$?"
"""The assumption that no earlier command fails. Any other assumption is a variable's name."""


@lru_cache(maxsize=4096)
def hide(written: str) -> str:
    """Text that stands for an unknown value, such as that of `$X`."""
    return "".join([chr(_SHIFT + min(ord(character), 0xFFFD)) for character in reveal(written)])


@lru_cache(maxsize=4096)
def reveal(value: str) -> str:
    if value.isascii():
        return value
    return _HIDDEN.sub(lambda m: chr(ord(m[0]) - _SHIFT), value.replace(_NEVER_SET, ""))


def is_known(value: str) -> bool:
    return value.isascii() or not _HIDDEN.search(value)


class Word(NamedTuple):
    text: str
    """The value. If it is not known, its unknown parts are as written: `tests/$SUITE`."""
    known: bool = True
    is_glob: bool = False
    """Whether the shell replaces it with the files that match."""
    may_split: bool = False
    """Whether it is unknown and may be any number of words, like `$OPTIONS` without quotes."""
    assumed: str = ""
    """What the value rests on: a variable that is taken as unset, or `NO_FAILURE`."""
    hidden: str = ""
    """The text with its unknown parts hidden, if there are any."""

    @classmethod
    def of(cls, value: str, assumed: str = "") -> Word:
        if is_known(value):
            return cls(value, assumed=assumed)
        return cls(reveal(value), False, assumed=assumed, hidden=value)

    @classmethod
    def unknown(cls, written: str, may_split: bool = False) -> Word:
        return cls(written, False, may_split=may_split, hidden=hide(written))

    @classmethod
    def never_set(cls, name: str) -> Word:
        """Unknown, but conditions and pytest's options may take it as unset."""
        return cls(f"${name}", False, may_split=True, hidden=_NEVER_SET + hide(f"${name}"))

    @property
    def unset_variable(self) -> str:
        """The variable's name, if the whole word is a `never_set` one."""
        is_marked = self.hidden[:1] == _NEVER_SET and not any(map(is_known, self.hidden))
        return self.text[1:] if is_marked and self.text[1:].isidentifier() else ""

    @property
    def value(self) -> str:
        """The text, with unknown parts hidden."""
        return self.text if self.known else self.hidden or hide(self.text)

    @property
    def prefix(self) -> str:
        """The known start."""
        return _HIDDEN.split(self.value, maxsplit=1)[0]

    @property
    def as_glob(self) -> str:
        """With `*` for each unknown part."""
        return re.sub(f"{_HIDDEN.pattern}+", "*", self.value)

    @property
    def name(self) -> str:
        """The last part of it as a path, or "" if that is unknown."""
        name = self.value.rpartition("/")[2]
        return name if is_known(name) else ""

    def after(self, length: int) -> Word:
        """The word without its first characters."""
        return Word.of(self.value[length:], self.assumed)


def assumption_of(words: Iterable[Word]) -> str:
    return next((word.assumed for word in words if word.assumed), "")


def option_values(words: tuple[Word, ...], *names: str) -> list[Word]:
    """The values of an option that is written as `--name value`, `--name=value` or `-nvalue`."""
    values = []
    for before, word in pairwise((Word(""), *words)):
        name, equals, _ = word.prefix.partition("=")
        if before.known and before.text in names:
            values.append(word)
        elif equals and name in names:
            values.append(word.after(len(name) + 1))
        elif word.prefix[:2] in names and word.value[2:]:
            values.append(word.after(2))
    return values


class Launcher(NamedTuple):
    """A program that runs the rest of its command line, or a script that was followed."""

    name: str
    options: tuple[Word, ...] = ()

    def value(self, *names: str) -> Word | None:
        """The last value of an option."""
        return next(reversed(option_values(self.options, *names)), None)


class Place(NamedTuple):
    file: str | None
    """None for the script that was given."""
    line: int
    offset: int


class Inner(NamedTuple):
    """The commands that a call runs."""

    kind: Literal["here", "shell", "guess"]
    """In the same shell, in a new one, or perhaps, by a program that could not be read."""
    script: Script[Call]
    flags: tuple[str, ...] = ()
    """The options of a new shell."""


@dataclass(eq=False)
class Call:
    """One run of a command. For `timeout 5m pytest a`, the words are `pytest a`."""

    words: tuple[Word, ...]
    cwd: str | None
    """From the top of the repository. Absolute if it is outside, and None if it is unknown."""
    env: Mapping[str, Word]
    """The exported variables, as far as they are known to be set."""
    certain: bool
    """Whether it runs whenever everything before it succeeds."""
    launchers: tuple[Launcher, ...]
    """The outermost first."""
    place: Place
    origin: int
    """The offset, in the script that was given, of the command that led here."""
    mounts: Mounts = ()
    assumed: tuple[str, ...] = ()
    """The assumptions that decided the conditions on the way here."""
    left_outside: frozenset[str] = frozenset()
    """In a container: the variables that its `docker run` did not pass in."""
    left_behind: frozenset[str] = frozenset()
    """The same for its program, which the command itself may start in a container."""
    is_optional: bool = False
    """Whether the script expects that it may fail, as with `|| true`."""
    why_ignored: str = ""
    """Why its status is lost, if `find` or `make` ignores it."""
    text: str = ""
    """The whole command as it is written, without quotes."""
    assigned: tuple[str, ...] = ()
    """The variables that it sets in its shell."""
    outputs: tuple[Word, ...] = ()
    """The files to which it redirects."""
    inputs: tuple[Word, ...] = ()
    """The files and here documents that it gets as standard input."""
    printed: str | None = None
    """Its output, if it only prints tracked files."""
    substitutions: list[Script[Call]] = field(default_factory=list)
    inner: Inner | None = None

    @property
    def name(self) -> str:
        return self.words[0].name if self.words else ""

    @property
    def arguments(self) -> tuple[Word, ...]:
        return self.words[1:]

    @property
    def texts(self) -> tuple[str, ...]:
        """The name and the arguments."""
        return (self.name, *[word.text for word in self.arguments])

    def path(self, word: Word) -> str | None:
        """The word as a path from the top of the repository; None if unknown or outside."""
        path = resolve(word, self.cwd, self.mounts)
        return None if path is None or path.startswith("/") else path

    def possible_paths(self, word: Word) -> list[str]:
        """`path`, or guesses: a container's folder may hold the image's copy of the repository."""
        path = resolve(word, self.cwd or ".", self.mounts)
        if path is None or not path.startswith("/"):
            return [path] if path else []
        parts = path.split("/")[1:]
        # A bare file name is too weak a sign for a path such as /usr/local/bin/run.sh.
        shortest = 2 if word.text.startswith("/") else 1
        return ["/".join(parts[start:]) for start in range(1, len(parts) - shortest + 1)]


def resolve(word: Word, cwd: str | None, mounts: Mounts) -> str | None:
    """A path from the top of the repository, an absolute one outside it, or None if unknown."""
    if not word.known or (cwd is None and not word.text.startswith("/")):
        return None
    path = posixpath.normpath(posixpath.join(CHECKOUT, cwd or "", word.text))
    for mount, folder in sorted(((CHECKOUT, "."), *mounts), reverse=True):
        if path == mount or path.startswith(f"{mount}/"):
            return posixpath.normpath(folder + path.removeprefix(mount))
    return path


class Unread(NamedTuple):
    """A place where anything may run."""

    text: str
    reason: str
    place: Place
    origin: int

    @property
    def is_syntax_error(self) -> bool:
        return self.reason == NOT_BASH


@dataclass(frozen=True, eq=False)
class Trace:
    script: Script[Call]
    unread: tuple[Unread, ...] = ()
    files: frozenset[str] = frozenset()
    """The paths of the repository that were looked for as scripts or Makefiles, found or not."""

    def commands(self) -> Iterator[Call]:
        """Every command, with assignments and the calls of functions and scripts."""
        return commands_in(self.script)

    @cached_property
    def calls(self) -> tuple[Call, ...]:
        """The programs and builtins that run, in order."""
        return tuple(
            call
            for call in self.commands()
            if call.words and (call.inner is None or call.inner.kind == "guess")
        )


def commands_in(*scripts: Script[Call]) -> Iterator[Call]:
    """Each command, after its substitutions and before the commands that it runs."""
    for call in leaves(*scripts):
        if call.substitutions:
            yield from commands_in(*call.substitutions)
        yield call
        if call.inner:
            yield from commands_in(call.inner.script)
