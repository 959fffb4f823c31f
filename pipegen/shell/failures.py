"""Follows each test's exit status through a script, to where it ends the script or is lost.

If a script reads the status and may act on it, the status does not count as lost.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from pipegen.data import CACHE_SIZE
from pipegen.shell.background import Background
from pipegen.shell.calls import Call, Inner, Trace, commands_in
from pipegen.shell.effects import (
    Effects,
    exits_with_success,
    first_call,
    notes_success,
    reads_status,
    trap_in,
)
from pipegen.shell.programs import (
    CONDITIONS,
    SHELL,
    Options,
    is_chore,
    is_generator,
    is_other_test_run,
    is_test_file,
    is_test_run,
    only_prints,
    uploads_pipeline,
)
from pipegen.shell.syntax import Block, Chain, Pipe, Script, leaves, leaves_of

AFTER_OR = "what follows `||` succeeds; use soft_fail to allow it"
IN_BACKGROUND = "it runs in the background, and nothing waits for its status"

_EXEC = re.compile(r"(?:\w+=.* )?exec ")
_PASSES_OUTPUT_ON = re.compile(r"(?s).*(?:^echo|upload)(?: -\S+)* [$<]\(.*\)")


class Status(NamedTuple):
    test: Call
    """Or a program that generates a pipeline."""
    carrier: Call
    """The command whose status it has become: the test, or a script or function that ran it."""


class Loss(NamedTuple):
    test: Call
    carrier: Call
    reason: str
    is_plain: bool = False
    """Whether the line shows the loss by itself, whatever its other programs do."""


@dataclass
class Failures:
    lost: list[Loss] = field(default_factory=list)
    skipped: dict[Call, Call] = field(default_factory=dict)
    """Each command that does not run if an earlier test fails, with that test."""


@lru_cache(CACHE_SIZE)
def follow_failures(trace: Trace, options: Options) -> Failures:
    failures, effects = Failures(), Effects(trace.script, trace)
    _Shell(options, effects, failures).to_exit(trace.script)
    return failures


def is_test(call: Call) -> bool:
    """A script that was read counts only if no test shows inside it."""
    inside = commands_in(call.inner.script) if call.inner else ()
    return _is_named_as_test(call) and not any(map(_is_named_as_test, inside))


def _is_named_as_test(call: Call) -> bool:
    return is_test_run(call.texts) or is_test_file(call) or is_other_test_run(call)


class _Shell:
    """One shell process. Each method returns the failures that would now be in `$?`."""

    def __init__(self, options: Options, effects: Effects, out: Failures) -> None:
        self._options, self._effects, self._out = options, effects, out
        self._shell_name = "the shell"
        self._is_tested = False
        self._final: list[Status] = []  # failures that end the process or decide its `exit`
        self._returned: list[Status] = []
        self._background: Background[list[Status]] = Background()
        self._blocker: Call | None = None  # the shell gets here only if this test passes

    def to_exit(self, script: Script[Call]) -> list[Status]:
        failing = self._script(tuple(chain for chain in script if not trap_in(chain)))
        failing = self._final + self._returned + failing
        if any(map(exits_with_success, filter(None, map(trap_in, script)))):
            return self._lose(failing, "the EXIT trap ends with `exit 0`")
        return failing

    def _fork(self) -> _Shell:
        child = copy(self)
        child._final, child._returned = [], []
        return child

    def _script(self, script: Script[Call]) -> list[Status]:
        failing: list[Status] = []
        for chain in script:
            if failing:
                self._hand_over(failing, first_call(chain))
            failing = self._chain(chain)
        return failing

    def _hand_over(self, failing: list[Status], first: Call | None) -> None:
        """Only the next command can read `$?`. If it does not, the failure is lost."""
        if first and first.texts in (("exit",), ("exit", "$?")):
            self._final += failing
        elif first and first.texts in (("return",), ("return", "$?")):
            self._returned += failing
        elif not first or not reads_status(first) or only_prints(first):
            self._lose(failing, self._why_it_goes_on, is_plain=True)
        elif first.assigned and self._effects.are_harmless([first]):
            reason = f"its status is kept in {first.assigned[0]}, on which nothing acts"
            self._lose(failing, reason, is_plain=True)
        else:
            self._keep(failing)

    @property
    def _why_it_goes_on(self) -> str:
        if not self._options.errexit:
            return f"{self._shell_name} goes on to the next command; start with `set -e`"
        if self._is_tested:
            return "`set -e` is off inside a condition and left of `&&` or `||`; add `|| exit`"
        return "`set -e` ignores what stands left of `&&` or `||`; use separate lines"

    def _chain(self, chain: Chain[Call]) -> list[Status]:
        failing: list[Status] = []
        for pipe in chain.pipes:
            is_last = pipe is chain.pipes[-1] and not chain.in_background
            calls = list(leaves_of(*pipe.stages)) if failing else []
            if any(map(notes_success, calls)) and pipe.after == "&&":
                failing = []
            blocker = self._blocker
            self._blocker = blocker or (_test_in(failing) if pipe.after == "&&" else None)
            with self._tested(not is_last):
                own = self._pipe(pipe)
            if failing:
                self._blocker = blocker
            if failing and pipe.after == "||":
                failing = self._handled(failing, calls, is_last)
            failing += own
        if chain.in_background and not self._effects.waits_for_status:
            self._lose(failing, IN_BACKGROUND, is_plain=True)
        elif chain.in_background:
            self._keep(failing)
            self._background.start(failing)
        return [] if chain.in_background else failing

    def _handled(self, failing: list[Status], handler: list[Call], is_last: bool) -> list[Status]:
        """What is left of a failure after `||`."""
        if self._effects.are_harmless(handler):
            return self._lose(failing, AFTER_OR, _do_nothing(handler))
        deciding = [call.name for call in handler if not is_chore(call)]
        if deciding and CONDITIONS.issuperset(deciding):  # as in `|| [ $? = 5 ]`
            return self._stop(failing) if is_last and self._exits_on_failure else failing
        if deciding[-1:] == ["return"]:
            self._returned += failing
        elif deciding[-1:] == ["exit"]:
            self._stop(failing)
        elif any(call.assigned or call.inner for call in handler):
            self._keep(failing)
        return []

    @property
    def _exits_on_failure(self) -> bool:
        return self._options.errexit and not self._is_tested

    @contextmanager
    def _tested(self, is_tested: bool = True) -> Iterator[None]:
        """In a condition and left of `&&` or `||`, `set -e` is off, even inside a function."""
        outer, self._is_tested = self._is_tested, self._is_tested or is_tested
        yield
        self._is_tested = outer

    def _pipe(self, pipe: Pipe[Call]) -> list[Status]:
        if pipe.negated:
            return []  # the test is meant to fail
        *earlier, last = pipe.stages
        upstream = [status for stage in earlier for status in self._stage(stage, forked=True)]
        if any(map(uploads_pipeline, leaves_of(last))):
            upstream += self._generators(pipe)
        failing = self._stage(last, forked=bool(earlier))
        if self._options.pipefail:
            failing += upstream
        elif upstream and "PIPESTATUS" not in self._effects.names_read:
            reason = "a pipe has the status of its last command; `set -o pipefail`"
            self._lose(upstream, reason, is_plain=True)
        is_process = earlier or isinstance(last, Call) or last.keyword == "("
        replaces_shell = not earlier and isinstance(last, Call) and _EXEC.match(last.text)
        if replaces_shell or (is_process and self._exits_on_failure):
            return self._stop(failing)
        return failing

    def _generators(self, pipe: Pipe[Call]) -> list[Status]:
        """The first program whose output the pipe uploads as a pipeline."""
        for call in leaves_of(*pipe.stages):
            if _PASSES_OUTPUT_ON.fullmatch(call.text):
                found = filter(is_generator, leaves(*call.substitutions))
                reason = "the status of `$(…)` is dropped; write the pipeline to a file first"
                self._lose([Status(generator, generator) for generator in found][:1], reason)
        found = filter(is_generator, leaves_of(*pipe.stages[:-1]))
        return [Status(generator, generator) for generator in found][:1]

    def _stage(self, stage: Call | Block[Call], forked: bool) -> list[Status]:
        if forked:
            child = self._fork()
            return child._stage(stage, forked=False) + child._final + child._returned
        return self._call(stage) if isinstance(stage, Call) else self._block(stage)

    def _call(self, call: Call) -> list[Status]:
        if self._blocker:
            self._out.skipped[call] = self._blocker
        failing = self._substitutions(call) + self._awaited(call)
        if call.inner:
            failing = [Status(status.test, call) for status in self._inner(call, call.inner)]
        elif call.name == "set":
            self._options = self._options.after(call.texts[1:])
        elif call.name == "trap" and "ERR" in call.texts[2:]:
            self._options = self._options._replace(errexit=True)
        failing += [Status(call, call)] if is_test(call) else []
        if call.why_ignored:
            return self._lose(failing, call.why_ignored)
        return failing

    def _awaited(self, call: Call) -> list[Status]:
        jobs = self._background.follow(call)
        if "-n" not in call.texts and (len(call.arguments) > 1 or "[@]" in call.text):
            earlier = (status for job in jobs[:-1] for status in job)
            self._lose(earlier, "`wait` has the status of its last process; wait for each in turn")
            jobs = jobs[-1:]
        return [status for job in jobs for status in job]

    def _inner(self, call: Call, inner: Inner) -> list[Status]:
        kind, script, flags = inner
        if kind == "here":
            outer, self._returned = self._returned, []
            failing = self._script(script) + self._returned
            self._returned = outer
            return failing
        child = _Shell(Options().after(flags), self._effects.of_shell(script), self._out)
        child._shell_name = "the inner shell" if SHELL.fullmatch(call.name) else "the script"
        child._blocker = self._blocker
        return child.to_exit(script)

    def _substitutions(self, call: Call) -> list[Status]:
        """Only an assignment has the status of its `$(…)`."""
        failing = []
        is_assignment = call.assigned and not call.words
        uses_output = call.substitutions and self._effects.uses_output(call)
        for script in call.substitutions:
            child = self._fork()
            child._options = self._options._replace(errexit=False)
            child._shell_name = "`$(…)`"
            if uses_output:
                child._out = Failures()  # the output is looked at, and may fail the job
            failing = child.to_exit(script)
            if not is_assignment:
                child._lose(failing, "the status of `$(…)` is dropped, except by a plain `x=$(…)`")
        return failing if is_assignment else []

    def _block(self, block: Block[Call]) -> list[Status]:
        if block.keyword == "function":
            return []  # its caller decides
        if block.keyword == "(":
            return self._fork().to_exit(block.bodies[0])
        if block.keyword == "if":
            self._conditions(block)
        else:
            for call in leaves(*block.heads):
                self._substitutions(call)
                self._background.follow(call)
        failing, before, after = [], self._blocker, self._blocker
        for body in block.bodies:
            self._blocker = before
            failing += self._script(body)
            after = after or self._blocker
        self._blocker = after
        tried = self._effects.unchecked_try(block) if block.keyword in ("for", "{") else None
        if tried and is_test(tried):
            reason = "the loop succeeds even if the last try fails; exit 1 in that case"
            self._lose([Status(tried, tried)], reason)
        if block.keyword in ("for", "while", "until"):
            reason = "a loop has the status of its last round; add `|| exit`"
            return self._lose(failing, reason, is_plain=True)
        return failing

    def _conditions(self, block: Block[Call]) -> None:
        with self._tested():
            failing = [
                status for head in block.heads for status in self._script(_without_not(head))
            ]
        if failing and self._effects.are_harmless(bodies := list(leaves(*block.bodies))):
            reason = "it is the condition of an `if` whose branches all succeed"
            self._lose(failing, reason, _do_nothing(bodies))
        elif any(call.name == "exit" for call in leaves(*block.bodies)):
            self._keep(failing)

    def _stop(self, failing: list[Status]) -> list[Status]:
        self._final += failing
        self._blocker = self._blocker or _test_in(failing)
        return []

    def _keep(self, failing: list[Status]) -> None:
        """The script has looked at the status, so it probably fails in the end."""
        self._final += failing

    def _lose(self, failing: Iterable[Status], reason: str, is_plain: bool = False) -> list[Status]:
        self._out.lost += [Loss(*status, reason, is_plain) for status in failing]
        return []


def _do_nothing(calls: list[Call]) -> bool:
    """Whether the commands only print or set variables."""
    return all(only_prints(call) or not (call.words or call.substitutions) for call in calls)


def _test_in(failing: list[Status]) -> Call | None:
    return next((status.test for status in failing if is_test(status.test)), None)


def _without_not(condition: Script[Call]) -> Script[Call]:
    """`if ! pytest` looks at the same status as `if pytest`."""
    return tuple(
        replace(chain, pipes=(replace(chain.pipes[0], negated=False),))
        if len(chain.pipes) == 1
        else chain
        for chain in condition
    )
