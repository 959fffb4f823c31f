"""Whether a command can pass a failure on: by its own status, a variable or a file."""

from __future__ import annotations

import re
from functools import cached_property
from itertools import takewhile

from pipegen.data import grouped
from pipegen.shell.calls import Call, Place, Trace, commands_in
from pipegen.shell.programs import CONDITIONS, is_chore, is_test_run, only_prints
from pipegen.shell.syntax import Block, Chain, Script, leaves

_READS_STATUS = re.compile(r"\$\{?\?|PIPESTATUS")
_RUNS_A_COMMAND = re.compile(r"\$\((?!\()|`")
# A name is in use unless it is being assigned. An exported name is always in use.
_NAME_IN_USE = re.compile(r"(?<=export )\w+|\b\w+\b(?!\+?=(?!=))")
_FILE_NAME = re.compile(r"[\w.-]+")
_CONTROL = frozenset({"exit", "return", "break", "continue", "touch"})
_CHANGES_ITS_LAST_ARGUMENT = frozenset({"cp", "mv", "rm", "touch", "mkdir", "ln", "tee"})


class Effects:
    """Answers for one shell of a job."""

    def __init__(self, script: Script[Call], job: Trace) -> None:
        self._script, self._job = script, job

    def of_shell(self, script: Script[Call]) -> Effects:
        """Another shell of the job has its own variables, but sees the same files."""
        return Effects(script, self._job)

    def are_harmless(self, calls: list[Call]) -> bool:
        """Whether the commands succeed, and change nothing that could fail the job later."""
        return all(
            self._is_harmless(call) or (call is not calls[-1] and self._is_branch(call))
            for call in calls
        )

    def uses_output(self, call: Call) -> bool:
        """Whether what the command's `$(…)` prints may decide something."""
        if call.words:
            return not (is_chore(call) or call.assigned)
        return not self.names_read.isdisjoint(call.assigned)

    @cached_property
    def names_read(self) -> frozenset[str]:
        acting = (call for call in self._commands if not only_prints(call))
        return frozenset(name for call in acting for name in _NAME_IN_USE.findall(call.text))

    @cached_property
    def waits_for_status(self) -> bool:
        """A bare `wait` always succeeds."""
        return any(call.name == "wait" and call.text != "wait" for call in self._commands)

    def unchecked_try(self, loop: Block[Call]) -> Call | None:
        """The `pytest` of `for …; do pytest && break; sleep 9; done`, if no check follows."""
        calls = list(leaves(*loop.bodies))
        if len(calls) < 3 or calls[1].name != "break":
            return None
        tried, between = calls[0], list(takewhile(lambda c: c.place != calls[0].place, calls[2:]))
        is_checked = not self._places.keys().isdisjoint((*CONDITIONS, "exit", "return"))
        is_checked |= len(self._places.get(tried.name, ())) > 1
        return tried if between and self.are_harmless(between) and not is_checked else None

    @cached_property
    def _places(self) -> dict[str, set[Place]]:
        """Where each program is called."""
        by_name = grouped(self._commands, lambda call: call.name)
        return {name: {call.place for call in calls} for name, calls in by_name.items()}

    @cached_property
    def _commands(self) -> list[Call]:
        return list(commands_in(self._script))

    def _is_harmless(self, call: Call) -> bool:
        if call.assigned and not call.words and not _RUNS_A_COMMAND.search(call.text):
            return self.names_read.isdisjoint(call.assigned)
        if call.inner:
            return self.are_harmless(list(leaves(call.inner.script)))
        if call.assigned and not self.names_read.isdisjoint(call.assigned):
            return False
        changed = call.outputs + (
            call.words[-1:] if call.name in _CHANGES_ITS_LAST_ARGUMENT else ()
        )
        names = (name for word in changed for name in _FILE_NAME.findall(word.text)[-1:])
        succeeds = (
            is_chore(call) if call.words else self.are_harmless(list(leaves(*call.substitutions)))
        )
        return succeeds and self._files_read.isdisjoint(names)

    def _is_branch(self, call: Call) -> bool:
        """As in `if [ -f log ]; then cat log; fi`."""
        is_head = call.name in ("[", "[[", "test", "for", "case")
        return is_head and not reads_status(call)

    @cached_property
    def _files_read(self) -> frozenset[str]:
        acting = (
            call
            for call in self._job.commands()
            if call.name in CONDITIONS
            or not (is_chore(call) or is_test_run(call.texts) or call.inner)
        )
        texts = (text for call in acting for text in (call.text, *call.texts))
        return frozenset(name for text in texts for name in _FILE_NAME.findall(text))


def reads_status(call: Call) -> bool:
    return bool(_READS_STATUS.search(call.text))


def first_call(chain: Chain[Call]) -> Call | None:
    """A function's first command still sees the `$?` of its caller."""
    first = next(leaves((chain,)), None)
    while first and first.inner and first.inner.kind == "here" and not reads_status(first):
        first = next(leaves(first.inner.script), None)
    return first


def notes_success(call: Call) -> bool:
    """After `pytest && exit 0` or `pytest && ok=1`, a later command may fail the job."""
    if call.inner and call.inner.kind == "here":
        return any(inner.name == "exit" for inner in commands_in(call.inner.script))
    return call.name in _CONTROL or bool(not call.words and call.assigned)


def trap_in(chain: Chain[Call]) -> Block[Call] | None:
    stage = chain.pipes[0].stages[0]
    return stage if isinstance(stage, Block) and stage.keyword == "trap" else None


def exits_with_success(trap: Block[Call]) -> bool:
    calls = list(commands_in(*trap.bodies))
    exits = {call.text for call in calls if call.name == "exit"}
    is_plain = not any(call.name in CONDITIONS or reads_status(call) for call in calls)
    return "EXIT" in trap.name.split() and exits == {"exit 0"} and is_plain
