"""Lists the programs that a script runs, without running anything."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import islice

from pipegen import limits
from pipegen.shell import builtins, conditions
from pipegen.shell.calls import (
    CHECKOUT,
    TOO_LARGE,
    Call,
    Inner,
    Place,
    Trace,
    Unread,
    Word,
    resolve,
)
from pipegen.shell.conditions import ConditionResult
from pipegen.shell.expansion import Expander, unexpanded
from pipegen.shell.flow import Jump
from pipegen.shell.launchers import Words
from pipegen.shell.parser import ASSIGNMENT
from pipegen.shell.places import ScriptText
from pipegen.shell.processes import Processes, Read, Trap, why_missing
from pipegen.shell.programs import CONDITIONS
from pipegen.shell.state import Reach, ShellFunction, ShellState, ShellVariable
from pipegen.shell.syntax import Command, Script, Substitution, unquoted

_JUMPS = ("exit", "return", "break", "continue")
_SETS_UP_THE_MACHINE = re.compile(r"(?:~|\$\{?HOME\b|/(?!@)).*|.*/activate")


def trace(
    script: str,
    *,
    cwd: str | None = ".",
    env: Mapping[str, str] | None = None,
    read: Read | None = None,
    mounts: Sequence[str] = (),
) -> Trace:
    """What bash would run, if it started in `cwd` with the variables of `env` and perhaps others.

    `read` gives the text of a file of the repository, or None. `mounts` are the absolute paths
    at which the script may see the repository.
    """
    state = ShellState(None, tuple((mount.rstrip("/"), ".") for mount in mounts))
    state.cwd = None if cwd is None else resolve(Word.of(cwd), ".", state.mounts)
    state.variables = {
        name: ShellVariable((Word.of(text),), True) for name, text in (env or {}).items()
    }
    state.assign("@")
    try:
        return _Tracer(ScriptText(script), state, read or (lambda path: None)).whole()
    except RecursionError:
        return Trace((), (Unread("the script", TOO_LARGE, Place(None, 1, 0), 0),))


class _Tracer(Processes):
    """The part of the tracer that expands a command, and runs builtins and functions."""

    def whole(self) -> Trace:
        with self._process(self._state) as traps:
            script = self._text(self._source)
        return Trace((*script, *traps), tuple(self._unread))

    def _expander(self, substitutions: list[Script[Call]]) -> Expander:
        def run(substitution: Substitution) -> Word | None:
            script = self._subshell(substitution.script)
            substitutions.append(script)
            return None if substitution.text[0] in "<>" else builtins.output_of(script)

        return Expander(self._state, run)

    def _give_up(self, command: Command) -> None:
        self._not_read(self._new_call(command), TOO_LARGE, "the script")

    def _command(self, command: Command) -> tuple[Call, ConditionResult]:
        call = self._new_call(command)
        expander = self._expander(call.substitutions)
        keyword = unquoted(command.words[0]) if command.words else ""
        if keyword in builtins.DECLARATIONS:
            call.words = tuple(map(unexpanded, command.words))
            builtins.declare(command, expander, self._state, self._in_function)
            return call, ConditionResult.PROGRAM
        call.words = _expand(command, keyword, expander)
        self._work += len(call.words) // 5
        targets = [(r.operator, expander.single(tuple(r.target))) for r in command.redirections]
        call.outputs = builtins.files_written(targets)
        names = [match[1] for a in command.assignments if (match := ASSIGNMENT.match(unquoted(a)))]
        saved = {name: self._state.variables.get(name) for name in names if call.words}
        for assignment in command.assignments:
            builtins.assign(assignment, expander, self._state, export=bool(call.words))
        call.env = self._state.env
        if not call.words:
            return call, ConditionResult.PROGRAM if call.substitutions else ConditionResult.TRUE
        fed = next((word for operator, word in targets if "<<" in operator), None)
        self._offset = command.offset
        outcome = self._run(call, fed)
        self._state.restore(saved)
        return call, outcome

    def _new_call(self, command: Command) -> Call:
        state, place = self._state, self._source.place(command.offset)
        origin, is_certain = self._origin(place), self._reach is Reach.CERTAIN
        call = Call((), state.cwd, {}, is_certain, self._launchers, place, origin, state.mounts)
        call.text, call.assigned = command.text, builtins.assigned_by(command)
        return call

    def _run(self, call: Call, fed: Word | None) -> ConditionResult:
        """`fed` is the here-document that the command gets."""
        name, state = call.words[0].value, self._state
        if name in state.functions:
            return self._function(call, state.functions[name])
        if name in ("builtin", "command") and call.arguments and call.words[1].text[:1] != "-":
            call.words = call.arguments
            name = call.words[0].value
        if name in ("[", "[[", "test"):
            return conditions.of_test(call.words)
        if name in ("true", ":", "false"):
            return ConditionResult.FALSE if name == "false" else ConditionResult.TRUE
        if name in _JUMPS:
            self._leave(name, call)
        elif name in ("source", ".") and call.arguments:
            self._source_file(call)
        elif name == "eval":
            text = Word.of(" ".join(word.value for word in call.arguments))
            with self._inside(call):
                call.inner = Inner("here", self._text(self._inline(text, call)))
        elif name == "trap" and call.arguments[1:] and not call.texts[1].startswith("-"):
            handler = self._inline(call.words[1], call)
            self._traps[call.place] = Trap(call, handler, state.fork(Reach.MAYBE))
        elif name in builtins.CHANGE_THE_SHELL:
            builtins.run(call.words, state)
        elif name not in ("for", "select", "case", "(("):
            replaces_shell = name == "exec" and call.arguments
            self._program(call, state, fed)
            if replaces_shell:
                self._jump("exit", is_failure=False)
        return ConditionResult.UNKNOWN if call.name in CONDITIONS else ConditionResult.PROGRAM

    def _leave(self, keyword: str, call: Call) -> None:
        status = call.texts[1] if call.arguments else "$?"
        is_number = status.isdecimal() and status.strip("0") != ""
        if keyword in ("exit", "return"):
            self._jump(keyword, is_number or (status == "$?" and self._handles_failure))
            return
        if not self._in_loop:
            return
        if status not in ("$?", "1"):  # it leaves an outer loop too, so the rest is uncertain
            self._jumps.append(Jump("return", self._state.fork(), False))
        self._jump(keyword, is_failure=False)

    def _function(self, call: Call, function: ShellFunction | None) -> ConditionResult:
        if function is None or sum(caller.name == call.name for caller in self._callers) > 2:
            self._not_read(call, "calls itself" if function else "has several definitions")
            return ConditionResult.UNKNOWN
        outer = self._state.shadowed, self._in_function, self._in_loop
        self._state.shadowed, self._in_function, self._in_loop = {}, True, False
        call.inner = self._here(call, function.source, call.arguments, function.body)
        self._state.restore(self._state.shadowed)
        self._state.shadowed, self._in_function, self._in_loop = outer
        return conditions.of_script(call.inner.script)

    def _source_file(self, call: Call) -> None:
        file, *arguments = call.arguments
        if source := self._file(call, file):
            call.inner = self._here(call, source, tuple(arguments) or None)
        elif not _SETS_UP_THE_MACHINE.fullmatch(file.text):
            self._not_read(call, why_missing(call, file), file.text)

    def _here(
        self,
        call: Call,
        source: ScriptText,
        arguments: Words | None,
        body: Script[Command] | None = None,
    ) -> Inner:
        """Run a function's body or a file in this shell."""
        names = ("BASH_SOURCE",) if arguments is None else ("BASH_SOURCE", "@")
        saved = {name: self._state.variables.get(name) for name in names}
        if source.file:
            self._state.assign("BASH_SOURCE", Word(f"{CHECKOUT}/{source.file}"))
        if arguments is not None:
            self._state.assign("@", *arguments)
        with self._inside(call), self._landing("return"):
            script = self._text(source, body)
        self._state.restore(saved)
        return Inner("here", script)


def _expand(command: Command, keyword: str, expander: Expander) -> Words:
    if keyword not in ("[[", "case"):
        found = (word for parts in command.words for word in expander.words(parts))
        first = tuple(islice(found, limits.SHELL_WORDS))
        return (*first, Word.unknown("…", may_split=True)) if next(found, None) else first
    words: list[Word] = []
    for parts in command.words:
        is_pattern = words and words[-1].text in ("=", "==", "!=")
        words.append(expander.pattern(parts) if is_pattern else expander.single(parts))
    return tuple(words)
