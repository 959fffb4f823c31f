"""What a whole script shows about a variable whose value at one command is not known."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pipegen.pytest_cli.arguments import read_arguments
from pipegen.shell.calls import Call, Trace, Word

_LEAVES_THE_SELECTION = re.compile(
    r"-[svqxlnrW]|--(?:no-)?(?:cov|junit|log|durations|tb|color|timeout|reruns|maxfail).*"
    r"|--(?:verbose|quiet|exitfirst|capture|numprocesses|dist|html|showlocals|forked)"
)
_ASSIGNMENT = re.compile(
    r"(?s)(?:\w+ (?:-\w+ )?)?"  # such as `export` or `declare -a`
    r"(?P<name>\w+)(?P<plus>\+?)=\(?(?P<old>\$\{?(?P=name)\b\}?)?(?P<value>.*?)\)?"
)
_SETS_IN_ANOTHER_WAY = ("mapfile", "readarray", "getopts", "printf", "eval")


class ScriptVariables:
    def __init__(self, traced: Trace) -> None:
        self._traced = traced

    def narrowed(self, words: Iterable[Word]) -> tuple[Word, ...]:
        """pytest's words, without the doubts that cannot change which tests it selects."""
        found = []
        for word in words:
            is_any = word.may_split and not word.prefix
            name = word.text.removeprefix("$")
            calls = [c for c in self._traced.commands() if name in c.assigned] if is_any else []
            if calls and all(map(_loops_over_output, calls)):
                found.append(word._replace(may_split=False))  # one word, and most likely a path
            elif not (calls and self._holds_only_plain_options(name, calls)):
                found.append(word)
        return tuple(found)

    def _holds_only_plain_options(self, name: str, calls: list[Call]) -> bool:
        """As after `flags=""` and perhaps `flags+=" --cov"`."""
        others = (call for call in self._traced.commands() if call.name in _SETS_IN_ANOTHER_WAY)
        if any(name in call.texts or call.name == "eval" for call in others):
            return False
        matches = [_ASSIGNMENT.fullmatch(call.text) for call in calls]
        if not (calls[0].certain and matches[0]) or matches[0]["plus"] or matches[0]["old"]:
            return False  # it may have a value from outside the script
        return all(m and m["name"] == name and _are_plain_options(m["value"]) for m in matches)


def _loops_over_output(call: Call) -> bool:
    return call.name == "for" and all(text.startswith(("$(", "`")) for text in call.texts[3:])


def _are_plain_options(text: str) -> bool:
    arguments = read_arguments(list(map(Word, text.split())))
    if arguments.paths or arguments.perhaps_paths or arguments.unknown or "$(" in text:
        return False
    return all(_LEAVES_THE_SELECTION.fullmatch(option.name) for option in arguments.options)
