"""Where the tracer stands in a script, and what it has noted so far."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from pipegen import limits
from pipegen.shell.builtins import assigned_by
from pipegen.shell.calls import Call, Launcher, Place, Unread, Word, resolve
from pipegen.shell.expansion import Work
from pipegen.shell.places import ScriptText
from pipegen.shell.state import Reach, ShellState, join
from pipegen.shell.syntax import Command


class Checkout(NamedTuple):
    """The repository's files, by their paths from its top."""

    read: Callable[[str], str | None] = lambda path: None
    exists: Callable[[str], bool] = lambda path: False
    """Also true for a folder."""


class Jump(NamedTuple):
    """An `exit`, `return`, `break` or `continue` whose target has not been reached yet."""

    keyword: str
    state: ShellState
    is_failure: bool


class Trap(NamedTuple):
    call: Call
    handler: ScriptText
    state: ShellState


@dataclass
class Handover:
    """A script that a wrapper gets in a variable, and is expected to run."""

    text: str
    cwd: Word
    env: dict[str, str]
    times_run: int = 0


@dataclass
class Cursor:
    given: ScriptText
    """The script that the tracer was given."""
    source: ScriptText
    state: ShellState
    checkout: Checkout
    handover: Handover | None = None
    offset: int = 0
    """Of the command that is being run, in `source`."""
    launchers: tuple[Launcher, ...] = ()
    callers: list[Call] = field(default_factory=list)
    jumps: list[Jump] = field(default_factory=list)
    traps: dict[Place, Trap] = field(default_factory=dict)
    assumed: tuple[str, ...] = ()
    """The assumptions that decided the conditions around this point."""
    in_loop: bool = False
    in_function: bool = False
    handles_failure: bool = False
    """As the `exit` in `make || exit` does."""
    work: Work = field(default_factory=Work)
    unread: dict[Unread, None] = field(default_factory=dict)
    files: set[str] = field(default_factory=set)
    touched: set[str] = field(default_factory=set)
    """The names of the files that a command so far may have changed."""

    @property
    def reach(self) -> Reach:
        """Nothing is certain after a branch that may have left early without failing."""
        left = (jump.state.reach for jump in self.jumps if not jump.is_failure)
        may_have_left = any(reach > Reach.UNLIKELY for reach in left)
        return min(self.state.reach, Reach.MAYBE if may_have_left else Reach.CERTAIN)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """`assumed`, and the assumptions under which the script has not left early."""
        jumps = (jump.state for jump in self.jumps if not jump.is_failure)
        return (*self.assumed, *(state.assumed for state in jumps if state.assumed))

    def new_call(self, command: Command) -> Call:
        state, place = self.state, self.source.place(command.offset)
        is_certain = self.reach is Reach.CERTAIN
        call = Call((), state.cwd, {}, is_certain, self.launchers, place, self._origin(place))
        call.mounts, call.assumed = state.mounts, self.assumptions
        call.left_outside = call.left_behind = state.left_outside
        call.text, call.assigned = command.text, assigned_by(command)
        return call

    def not_read(self, place: Place, text: str, reason: str) -> None:
        self.unread[Unread(text, reason, place, self._origin(place))] = None

    def file(self, call: Call, word: Word) -> ScriptText | None:
        """The tracked file that a word names. Where `call.path` has no answer, it is a guess."""
        for path in call.possible_paths(word):
            self.files.add(path)
            if (text := self.checkout.read(path)) is not None:
                return ScriptText(text, path)
        return None

    def stored_text(self, call: Call, word: Word) -> str | None:
        """The text of a tracked file, unless the script may have changed it."""
        path = None if word.is_glob or word.name in self.touched else call.path(word)
        text = self.checkout.read(path) if path else None
        self.work.done += len(text or "") // 100
        return text if text is not None and len(text) <= limits.SHELL_VALUE else None

    def inline(self, text: Word, call: Call) -> ScriptText:
        """The text of `bash -c`, `eval` or `trap`."""
        self.work.done += len(text.value) // 100
        if self.handover and (start := text.value.find(self.handover.text)) >= 0:
            return ScriptText(text.value, copy_of=(self.given, -start))
        places = (self.source, self.offset), (self.given, call.origin)
        return ScriptText(text.value, written_in=places)

    @contextmanager
    def reading(self, source: ScriptText) -> Iterator[None]:
        outer, self.source = self.source, source
        if self.handover and source is not outer and self.handover.text in source.text:
            with self._taking_over(self.handover):
                yield
        else:
            yield
        self.source = outer

    @contextmanager
    def inside(self, call: Call, *launcher: Launcher) -> Iterator[None]:
        outer, self.launchers = self.launchers, call.launchers + launcher
        self.callers.append(call)
        yield
        self.callers.pop()
        self.launchers = outer

    def jump(self, keyword: str, is_failure: bool) -> None:
        if not (keyword == "exit" and is_failure):
            self.jumps.append(Jump(keyword, self.state.fork(), is_failure))
        self.state.reach = Reach.NEVER

    @contextmanager
    def landing(self, keyword: str) -> Iterator[None]:
        """Jumps of this kind from inside the `with` go on after it."""
        reach, first = self.state.reach, len(self.jumps)
        yield
        jumps = self.jumps[first:]
        self.jumps[first:] = [jump for jump in jumps if jump.keyword != keyword]
        self.meet([self.state, *(jump.state for jump in jumps if jump.keyword == keyword)], reach)

    def meet(self, ends: list[ShellState], reach: Reach) -> None:
        """Go on after branches that parted at a point with this `reach`."""
        self.state = join(ends)
        self.state.reach = reach if self.state.reach else Reach.NEVER

    @contextmanager
    def _taking_over(self, handover: Handover) -> Iterator[None]:
        """A wrapper is trusted to run the job's commands once, starting in the checkout."""
        state, outer = self.state, (self.launchers, self.callers, self.assumed, self.jumps)
        reach, state.reach = state.reach, Reach.MAYBE if handover.times_run else Reach.CERTAIN
        handover.times_run += 1
        start = "." if state.cwd is None or state.cwd.startswith("/") else state.cwd
        state.cwd = resolve(handover.cwd, start, state.mounts)
        for name, value in handover.env.items():
            state.assign(name, Word.of(value), export=True)
        self.launchers, self.callers, self.assumed, self.jumps = (), [], (), []
        yield
        outer[-1].extend(self.jumps)
        self.launchers, self.callers, self.assumed, self.jumps = outer
        self.state.reach = min(self.state.reach, reach)

    def _origin(self, place: Place) -> int:
        return self.callers[0].origin if self.callers else place.offset
