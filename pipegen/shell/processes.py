"""The part of the tracer that follows a command into other shells, scripts and traps."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from pipegen.shell.calls import (
    CHECKOUT,
    NOT_BASH,
    Call,
    Inner,
    Launcher,
    Place,
    Unread,
    Word,
    resolve,
)
from pipegen.shell.flow import Flow
from pipegen.shell.launchers import ShellStart, shell_start, unwrap, with_unknown
from pipegen.shell.parser import Parsed, parse
from pipegen.shell.places import ScriptText
from pipegen.shell.programs import SHELL, guess_launched
from pipegen.shell.state import Reach, ShellState, merge
from pipegen.shell.surroundings import enter
from pipegen.shell.syntax import Block, Chain, Command, Script, alone

Read = Callable[[str], str | None]

_MAY_LAUNCH = re.compile(r".*\.(?:sh|bash|py)|parallel|retry.*|with[-_].*|run[-_].*|.*wrapper")


class Trap(NamedTuple):
    call: Call
    handler: ScriptText
    state: ShellState


class Processes(Flow):
    def __init__(self, source: ScriptText, state: ShellState, read: Read) -> None:
        super().__init__(source, state)
        self._given, self._read = source, read
        self._offset = 0  # of the command that is being run, in its source
        self._unread: dict[Unread, None] = {}
        self._launchers: tuple[Launcher, ...] = ()
        self._callers: list[Call] = []
        self._traps: dict[Place, Trap] = {}
        self._in_function = False

    @contextmanager
    def _process(self, state: ShellState) -> Iterator[list[Chain[Call]]]:
        state.reach = min(state.reach, self._reach)
        outer = self._state, self._jumps, self._traps, self._in_loop
        self._state, self._jumps, self._traps, self._in_loop = state, [], {}, False
        handlers: list[Chain[Call]] = []
        yield handlers
        end = self._state
        for trap in list(self._traps.values()):
            # It may run at any time after `trap`, so what has changed since then is unknown.
            self._state, self._jumps = merge(trap.state, end), []
            with self._inside(trap.call):
                body = self._text(trap.handler)
            handlers += alone(Block("trap", (), (body,), name=" ".join(trap.call.texts[2:])))
        self._state, self._jumps, self._traps, self._in_loop = outer

    def _program(self, call: Call, state: ShellState, fed: Word | None) -> None:
        """Look behind the launchers, and follow the program if it is a shell or a shell script."""
        launchers, call.words = unwrap(call.words)
        start = shell_start(call.words)
        is_file = "/" in call.words[0].text and not call.name.endswith(".py")
        needs_a_look = launchers or start or is_file or _may_launch(call)
        if not needs_a_look or (start and start.runs_nothing):
            return
        state = state.inherited()
        for launcher in launchers:
            enter(launcher, state)
        call.launchers += tuple(launchers)
        call.cwd, call.env, call.mounts = state.cwd, state.env, state.mounts
        call.certain &= state.reach is Reach.CERTAIN
        if start and (start.has_text or start.reads_input):
            self._shell_text(call, start, state, fed)
        elif start:
            call.launchers += (Launcher(call.name, start.flags),)
            call.words = start.operands
            self._script_file(call, state, tuple(flag.text for flag in start.flags), fed)
        elif is_file or _may_launch(call):
            self._script_file(call, state, None, fed)

    def _shell_text(
        self, call: Call, start: ShellStart, state: ShellState, fed: Word | None
    ) -> None:
        text = next(iter(start.operands), None) if start.has_text else fed
        arguments = start.operands[1:] if start.has_text else (call.words[0], *start.operands)
        if text is None:
            self._not_read(call, "reads its script from a pipe or a file")
            return
        state.assign("0", *(arguments or call.words)[:1])
        state.assign("@", *arguments[1:])
        source = self._inline(text, call)
        flags = tuple(flag.text for flag in start.flags)
        call.inner = self._new_shell(call, Launcher(call.name, start.flags), source, state, flags)

    def _script_file(
        self, call: Call, state: ShellState, flags: tuple[str, ...] | None, fed: Word | None
    ) -> None:
        """`flags` are those of `bash FILE`. Without them, the file's first line names the shell."""
        file = call.words[0]
        is_shell_script = flags is not None or call.name.endswith((".sh", ".bash"))
        may_be_read = flags is not None or ("/" in file.text and not call.name.endswith(".py"))
        source = self._file(call, file) if may_be_read else None
        if source and flags is None:
            flags = _interpreter_flags(source.text)
        if source and sum(launcher.name == source.file for launcher in call.launchers) > 2:
            self._not_read(call, "calls itself")
        elif source and flags is not None:
            state.reach = min(state.reach, Reach.CERTAIN if call.path(file) else Reach.MAYBE)
            state.assign("0", file)
            state.assign("BASH_SOURCE", Word(f"{CHECKOUT}/{source.file}"))
            state.assign("@", *call.arguments)
            launcher = Launcher(source.file or "", call.arguments)
            call.inner = self._new_shell(call, launcher, source, state, flags)
            return
        if not source and (is_shell_script or not call.name):
            self._not_read(call, why_missing(call, file))
        if _may_launch(call) and (index := guess_launched(call.words)):
            launchers = (*call.launchers, Launcher(call.name or file.text, call.words[1:index]))
            words = with_unknown("{}", call.words[index:])
            guess = replace(call, words=words, certain=False, launchers=launchers, substitutions=[])
            self._program(guess, state.fork(Reach.MAYBE), fed)
            call.inner = Inner("guess", alone(guess))

    def _new_shell(
        self,
        call: Call,
        launcher: Launcher,
        source: ScriptText,
        state: ShellState,
        flags: tuple[str, ...],
    ) -> Inner:
        outer = self._in_function
        self._in_function = False
        with self._inside(call, launcher), self._process(state) as traps:
            script = self._text(source)
        self._in_function = outer
        return Inner("shell", (*script, *traps), flags)

    def _file(self, call: Call, word: Word) -> ScriptText | None:
        """If the folder is unknown, as in a container, try the top of the repository."""
        path = resolve(word, call.cwd or ".", call.mounts)
        if path is None or path.startswith("/") or (text := self._read(path)) is None:
            return None
        return ScriptText(text, path)

    def _inline(self, text: Word, call: Call) -> ScriptText:
        places = (self._source, self._offset), (self._given, call.origin)
        return ScriptText(text.value, written_in=places)

    def _origin(self, place: Place) -> int:
        return self._callers[0].origin if self._callers else place.offset

    def _text(self, source: ScriptText, body: Script[Command] | None = None) -> Script[Call]:
        parsed = parse(source.text) if body is None else Parsed(body)
        if parsed.error_offset is not None:
            place = source.place(parsed.error_offset)
            name = source.file or "the script"
            self._unread[Unread(name, NOT_BASH, place, self._origin(place))] = None
        outer, self._source = self._source, source
        script = self._script(parsed.script)
        self._source = outer
        return script

    @contextmanager
    def _inside(self, call: Call, *launcher: Launcher) -> Iterator[None]:
        outer, self._launchers = self._launchers, call.launchers + launcher
        self._callers.append(call)
        yield
        self._callers.pop()
        self._launchers = outer

    def _not_read(self, call: Call, reason: str, text: str | None = None) -> None:
        text = call.words[0].text if text is None else text
        self._unread[Unread(text, reason, call.place, call.origin)] = None


def _may_launch(call: Call) -> bool:
    return not call.name or bool(_MAY_LAUNCH.fullmatch(call.name))


def _interpreter_flags(text: str) -> tuple[str, ...] | None:
    """The options in the `#!` line of a shell script. None for a script in another language."""
    if not text.startswith("#!"):
        return ()
    words = text[2:200].partition("\n")[0].split()
    shells = (index for index, word in enumerate(words) if SHELL.fullmatch(word.rpartition("/")[2]))
    return next((tuple(words[index + 1 :]) for index in shells), None)


def why_missing(call: Call, file: Word) -> str:
    if not file.known:
        return "is not known"
    if (call.cwd or "").startswith("/") and not file.text.startswith("/"):
        return f"is run in {call.cwd}, which is outside the repository"
    return "is not a file of the repository"
