"""The lines that `find`, `printf` and `cat` print, also after filters such as `sort`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from pipegen.shell.calls import Call, Word, hide, option_values
from pipegen.shell.syntax import Block, Script, leaves

ANY_FOLDERS = "***"
"""In a glob: as `**` with `shopt -s globstar`, whether or not that is set."""

_KEEP_SOME_LINES = ("sort", "uniq", "shuf", "head", "tail", "grep")
_FIND_PRINTS_MORE = ("-printf", "-ls", "-exec", "-execdir")
_FILTER_PRINTS_MORE = re.compile(r"-[a-zA-Z]*[ocHb][a-zA-Z]*|--only-matching|--count")
_PLAIN_FIND = re.compile(
    r"find (?P<start>[\w./@-]+?)(?<!\.py)/?(?: -type f)? -name (?P<name>\S+\.py)(?: -type f)?"
)
_DROPS_LINES = {"^#": r"#.*", "^$": "", r"^\s*#": r"\s*#.*", r"^\s*$": r"\s*"}
"""The usual patterns of `grep -v`, each with the lines that it drops."""
_WILDCARD = re.compile(r"[*?]|\[.*\]")


def found_by(arguments: Sequence[Word]) -> list[Word] | None:
    """For each start of a `find`, a word that stands for any number of paths below it."""
    starts = list(takewhile(lambda word: word.text[:1] not in "-!(", arguments))
    rest = tuple(arguments[len(starts) :])
    if not starts or not all(word.prefix and not word.is_glob for word in starts):
        return None
    names = option_values(rest, "-name")
    is_plain = len(names) == 1 and {"-o", "-or", "!", "-not"}.isdisjoint(w.text for w in rest)
    name = _WILDCARD.sub(lambda match: hide(match[0]), names[0].value) if is_plain else ""
    paths = (
        start.value
        if start.text.endswith(".py")
        else f"{start.value.rstrip('/')}/{hide('*')}{name}"
        for start in starts
    )
    return [Word.of(path)._replace(may_split=True) for path in paths]


def files_printed(call: Call) -> Sequence[Word]:
    """For `cat FILE`, `$(< FILE)` and `grep -v '^#' FILE`."""
    match call.texts:
        case ["cat", *names] if not any(name.startswith("-") for name in names):
            return call.arguments
        case ["grep", "-v", pattern, _] if pattern in _DROPS_LINES:
            return call.words[3:]
    return () if call.words or call.assigned else call.inputs


def as_one_glob(script: Script[Call]) -> Word | None:
    """The output of `find FOLDER -name GLOB`, which is known exactly, even after `sort`."""
    first, *filters = leaves(script)
    match = _PLAIN_FIND.fullmatch(" ".join(first.texts))
    if match and all(w.known for w in first.words) and all(c.name == "sort" for c in filters):
        return Word(f"{match['start']}/{ANY_FOLDERS}/{match['name']}", is_glob=True)
    return None


def lines_of(script: Script[Call]) -> list[Word] | None:
    """None if they are not known. A word that `may_split` stands for any number of lines."""
    is_one_pipe = len(script) == 1 and len(script[0].pipes) == 1
    return lines_after(script[0].pipes[0].stages) if is_one_pipe else None


def lines_after(stages: Sequence[Call | Block[Call]]) -> list[Word] | None:
    calls = [stage for stage in stages if isinstance(stage, Call) and not stage.outputs]
    if not calls or len(calls) < len(stages) or any(call.inner for call in calls):
        return None
    first, *filters = calls
    if first.name == "find":
        is_listing = set(_FIND_PRINTS_MORE).isdisjoint(first.texts) and all(map(_filters, filters))
        return found_by(first.arguments) if is_listing else None
    if first.printed is not None:
        lines = list(map(Word, first.printed.splitlines()))
        filters = calls if first.name == "grep" else filters
    elif first.texts[:2] == ("printf", r"%s\n") and all(map(_is_one_line, first.arguments)):
        lines = list(first.arguments[1:]) or [Word("")]
    else:
        return None
    is_sorted = False
    for call in filters:
        own = call.texts[:3] if call is first else call.texts
        if own[:2] == ("grep", "-v") and len(own) == 3 and own[2] in _DROPS_LINES:
            lines = [line for line in lines if not re.fullmatch(_DROPS_LINES[own[2]], line.text)]
        elif own == ("xargs",) and not any(re.search(r"""['"\\]""", line.text) for line in lines):
            lines = [Word(" ".join(word for line in lines for word in line.text.split()))]
        elif call.texts in (("sort",), ("sort", "-u")):
            lines = list(dict.fromkeys(lines)) if call.arguments else lines
            is_sorted = True
        else:
            return None
    if is_sorted and len(lines) > 1:  # their order depends on the locale
        return [Word.unknown("$(sort)")] * len(lines)
    return lines


def _filters(call: Call) -> bool:
    """Whether it prints only lines that it reads."""
    return call.name in _KEEP_SOME_LINES and not any(map(_FILTER_PRINTS_MORE.fullmatch, call.texts))


def _is_one_line(word: Word) -> bool:
    return word.known and not (word.is_glob or word.assumed or "\n" in word.text)
