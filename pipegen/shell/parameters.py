"""The value of `$name`, `${name:-default}`, `${name%pattern}`, `${array[@]}` and the like."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import NamedTuple

from pipegen.shell.calls import CHECKOUT, Word, assumption_of
from pipegen.shell.state import ShellState, ShellVariable
from pipegen.shell.syntax import Parameter, Parts

Expand = Callable[[Parts], Word]

_UNUSUAL_PATTERN = re.compile(r"\[\^|\[:|\\")
_SLICE = re.compile(r" *(\d{1,6}) *(?:: *(\d{1,6}) *)?")
_LONGEST_TRIMMED = 500


class Value(NamedTuple):
    words: tuple[Word, ...] | None
    """None if the parameter's argument takes its place."""
    assumed: str = ""


def value_of(part: Parameter, state: ShellState, single: Expand, pattern: Expand) -> Value:
    is_list = "@" in (part.name, part.subscript) or (
        "*" in (part.name, part.subscript) and not part.quoted
    )
    unknown = Value((Word.unknown(part.text, may_split=is_list),))
    variable = _look_up(part, state)
    operator = part.operator.lstrip(":")
    if operator in ("-", "=", "+"):
        if variable is None and state.is_taken_as_unset(part.name):
            variable = ShellVariable((), assumed=part.name)
        elif variable and variable.words and (name := variable.words[0].unset_variable):
            variable = ShellVariable((), assumed=name)
        is_set = None if variable is None else _is_set(variable.words, ":" in part.operator)
        if variable is None or is_set is None:
            single(part.argument)  # for the substitutions in it
            return unknown
        assumed = variable.assumed or assumption_of(variable.words)
        if operator == "=" and not is_set:
            state.assign(part.name, default := single(part.argument)._replace(assumed=assumed))
            return Value((default,), assumed)
        if is_set == (operator == "+"):
            return Value(None, assumed)
        return Value((Word(""),) if operator == "+" else variable.words, assumed)
    if variable is None and not part.operator and state.is_taken_as_unset(part.name):
        return Value((Word.never_set(part.name)._replace(may_split=is_list),))
    if variable is None or (part.argument and not part.operator):
        return unknown
    words: tuple[Word, ...] | None = variable.words
    if part.operator == ":":
        words = _slice(variable.words, single(part.argument), part.name, is_list)
    elif operator not in ("", "?"):
        argument = pattern(part.argument)
        edited = [_edit(word, operator, argument) for word in variable.words]
        words = None if None in edited else tuple(filter(None, edited))
    if words is None:
        return unknown
    return Value(words if words or is_list else (Word(""),), variable.assumed)


def cost_of(part: Parameter, state: ShellState) -> int:
    """In plain commands. Trimming tries the pattern once for each character."""
    variable = state.variables.get("@" if part.name.isdecimal() else part.name)
    if variable and part.subscript.isdecimal():
        variable = variable._replace(words=variable.words[int(part.subscript[:6]) :][:1])
    size = sum(len(word.text) + 5 for word in variable.words) if variable else 0
    return size // (10 if part.operator[:1] in ("#", "%") else 200)


def matches(text: str, pattern: Word) -> bool | None:
    if not pattern.known or _UNUSUAL_PATTERN.search(pattern.text):
        return None
    return fnmatchcase(text, pattern.text)


def absolute(cwd: str | None) -> Word | None:
    return None if cwd is None else Word(posixpath.normpath(posixpath.join(CHECKOUT, cwd)))


def _look_up(part: Parameter, state: ShellState) -> ShellVariable | None:
    """The words that the name and the index select. None if they are unknown."""
    name, index = part.name, part.subscript
    if name in ("PWD", "BUILDKITE_BUILD_CHECKOUT_PATH"):
        folder = absolute(state.cwd if name == "PWD" else ".")
        return folder and ShellVariable((folder,))
    if name in ("@", "*", "#"):
        name, index = "#@" if name == "#" else "@", "@" if name == "#" else name
    elif name.isdecimal() and name != "0" and len(name) < 6:
        name, index = "@", str(int(name) - 1)
    if (variable := state.variables.get(name.removeprefix("#"))) is None:
        return None
    words = variable.words
    is_counted = not any(word.may_split or word.is_glob for word in words)
    if name.startswith("#"):
        is_known = is_counted and index in ("@", "*")
        return variable._replace(words=(Word(str(len(words))),)) if is_known else None
    if index == "*" and part.quoted:
        value = " ".join(Word.unknown(w.text).value if w.is_glob else w.value for w in words)
        words = (Word.of(value, assumption_of(words)),)
    elif index.isdecimal() and len(index) < 6:
        if any(word.may_split or word.is_glob for word in words[: int(index) + 1]):
            return variable._replace(words=(Word.unknown(part.text),))
        words = words[int(index) : int(index) + 1]
    elif not index:
        words = tuple(word._replace(may_split=False) for word in words[:1])
    elif index not in ("@", "*"):
        return None
    return variable._replace(words=words)


def _is_set(words: tuple[Word, ...], must_have_text: bool) -> bool | None:
    if any(word.prefix or (word.known and not must_have_text) for word in words):
        return True
    return False if all(word.known for word in words) else None


def _slice(
    words: tuple[Word, ...], argument: Word, name: str, is_list: bool
) -> tuple[Word, ...] | None:
    if not (match := _SLICE.fullmatch(argument.value)):
        return None
    start = int(match[1]) - (name in ("@", "*"))
    end = start + int(match[2]) if match[2] else None
    counted = words[: start if end is None else end] if is_list else words
    if start < 0 or any(word.may_split or word.is_glob for word in counted):
        return None
    if is_list:
        return words[start:end]
    if name == "*" or not all(word.known for word in words):
        return None
    return tuple(word._replace(text=word.text[start:end]) for word in words)


def _edit(word: Word, operator: str, argument: Word) -> Word | None:
    """Trims, replaces or changes case."""
    text = word.text
    if not word.known or word.is_glob or len(text) > _LONGEST_TRIMMED or CHECKOUT in text:
        return None
    if matches("", argument) is None:
        return None
    if operator in ("^^", ",,") and not argument.text:
        text = text.upper() if operator == "^^" else text.lower()
    elif operator in ("/", "//") and re.fullmatch(r"[^*?\[#%&/]+(/[^*?\[&]*)?", argument.text):
        old, _, new = argument.text.partition("/")
        text = text.replace(old, new, 1 if operator == "/" else -1)
    elif operator[0] in "#%":
        sizes = sorted(range(len(text) + 1), reverse=len(operator) == 2)
        from_start = operator[0] == "#"
        halves = ((text[:n], text[n:]) if from_start else _from_end(text, n) for n in sizes)
        text = next((rest for cut, rest in halves if matches(cut, argument)), text)
    else:
        return None
    return Word(text, assumed=word.assumed or argument.assumed)


def _from_end(text: str, size: int) -> tuple[str, str]:
    return text[len(text) - size :], text[: len(text) - size]
