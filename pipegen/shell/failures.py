"""Follows each test's exit status through a script, to where it ends the script or is lost.

If a script reads the status and may act on it, the status does not count as lost.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple

from pipegen.shell.calls import Call, Trace, commands_in
from pipegen.shell.effects import Effects, reads_status
from pipegen.shell.programs import (
    CONDITIONS,
    Options,
    is_chore,
    is_generator,
    is_test_file,
    is_test_run,
    only_prints,
    uploads_pipeline,
)
from pipegen.shell.syntax import Block, Chain, Pipe, Script, alone, leaves, leaves_of

AFTER_OR = "what follows `||` succeeds; use soft_fail to allow it"

_CONTROL = frozenset({"exit", "return", "break", "continue", "touch"})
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


@dataclass
class Failures:
    lost: list[Loss] = field(default_factory=list)
    skipped: dict[Call, Call] = field(default_factory=dict)
    """Each command that does not run if an earlier test fails, with that test."""


def follow_failures(trace: Trace, options: Options, thorough: bool = True) -> Failures:
    """Unless `thorough`, only well-known test runners and the plainest losses count."""
    failures = Failures()
    _Run(trace.script, options, failures, trace.script if thorough else None).to_exit(trace.script)
    return failures


def is_test(call: Call) -> bool:
    """A script that was read counts only if no test shows inside it."""
    is_named_so = is_test_run(call.texts) or is_test_file(call)
    return is_named_so and not (call.inner and any(map(is_test, commands_in(call.inner.script))))


class _Run:
    """One shell process. Each method returns the failures that would now be in `$?`."""

    def __init__(
        self, script: Script[Call], options: Options, out: Failures, whole: Script[Call] | None
    ) -> None:
        self._options, self._out, self._whole = options, out, whole
        self._effects = Effects(script, whole)
        self._shell_name = "the shell"
        self._is_tested = False
        self._final: list[Status] = []  # they end the process, or are kept for its `exit`
        self._returned: list[Status] = []
        self._blocker: Call | None = None

    def to_exit(self, script: Script[Call]) -> list[Status]:
        failing = self._script(tuple(chain for chain in script if not _trap(chain)))
        failing = self._final + self._returned + failing
        if any(map(_exits_with_success, filter(None, map(_trap, script)))):
            return self._lose(failing, "the EXIT trap ends with `exit 0`")
        return failing

    def _fork(self) -> _Run:
        child = copy(self)
        child._final, child._returned = [], []
        return child

    def _script(self, script: Script[Call]) -> list[Status]:
        failing: list[Status] = []
        for chain in script:
            if failing:
                self._hand_over(failing, _first_call(chain))
            failing = self._chain(chain)
        return failing

    def _hand_over(self, failing: list[Status], first: Call | None) -> None:
        """Only the next command can read the status. After that command it is gone."""
        if first and first.texts in (("exit",), ("exit", "$?")):
            self._final += failing
        elif first and first.texts in (("return",), ("return", "$?")) and self._whole:
            self._returned += failing
        elif not first or not reads_status(first) or only_prints(first):
            if self._options.errexit and not (self._is_tested and self._whole):
                reason = "`set -e` ignores what stands left of `&&` or `||`; use separate lines"
            elif self._options.errexit:
                reason = (
                    "`set -e` is off inside whatever stands left of `&&` or `||`; add `|| exit`"
                )
            else:
                reason = f"{self._shell_name} goes on to the next command; start with `set -e`"
            self._lose(failing, reason)
        elif first.assigned and self._effects.are_harmless([first]):
            self._lose(failing, f"its status is kept in {first.assigned[0]}, on which nothing acts")
        else:
            self._keep(failing)

    def _chain(self, chain: Chain[Call]) -> list[Status]:
        failing: list[Status] = []
        for pipe in chain.pipes:
            calls, blocker = list(leaves_of(*pipe.stages)) if failing else [], self._blocker
            if failing and pipe.after == "||":
                failing = self._handled(failing, calls)
            elif any(map(_notes_success, calls)):
                failing = []
            exits = self._blocker
            self._blocker = blocker or (_test_in(failing) if pipe.after == "&&" else None)
            is_last = pipe is chain.pipes[-1] and not chain.in_background
            has_blocker = self._blocker
            failing += self._pipe(pipe) if is_last else self._tested(pipe)
            self._blocker = exits if has_blocker else exits or self._blocker
        if chain.in_background and not self._effects.waits_for_status:
            self._lose(failing, "it runs in the background, and nothing waits for its status")
        elif chain.in_background:
            self._keep(failing)
        return [] if chain.in_background else failing

    def _handled(self, failing: list[Status], handler: list[Call]) -> list[Status]:
        """What is left of a failure after `||`."""
        if self._effects.are_harmless(handler):
            return self._lose(failing, AFTER_OR)
        deciding = [call for call in handler if not is_chore(call)]
        if self._whole and deciding and all(call.name in CONDITIONS for call in deciding):
            return failing
        if self._whole and deciding and deciding[-1].name == "return":
            self._returned += failing
        elif deciding and deciding[-1].name == "exit" and self._whole:
            self._stop(failing)
        elif any(call.assigned or call.inner for call in handler):
            self._keep(failing)
        return []

    def _tested(self, pipe: Pipe[Call]) -> list[Status]:
        """Left of `&&` or `||`, where `set -e` does not hold, not even inside a block."""
        was_tested, self._is_tested = self._is_tested, True
        failing = self._pipe(pipe)
        self._is_tested = was_tested
        return failing

    def _pipe(self, pipe: Pipe[Call]) -> list[Status]:
        if pipe.negated:
            return []  # the test is meant to fail
        *earlier, last = pipe.stages
        upstream = [status for stage in earlier for status in self._stage(stage, forked=True)]
        if self._whole and any(map(uploads_pipeline, leaves_of(last))):
            upstream += self._generators(pipe)
        failing = self._stage(last, forked=bool(earlier))
        if self._options.pipefail:
            failing += upstream
        elif upstream and "PIPESTATUS" not in self._effects.names_read:
            self._lose(upstream, "a pipe has the status of its last command; `set -o pipefail`")
        is_process = earlier or isinstance(last, Call) or last.keyword == "("
        replaces_shell = not earlier and isinstance(last, Call) and _EXEC.match(last.text)
        if replaces_shell or (self._options.errexit and is_process and not self._is_tested):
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
        failing = self._substitutions(call)
        if call.inner:
            failing = [Status(status.test, call) for status in self._inner(call)]
        elif call.name == "set":
            self._options = self._options.after(call.texts[1:])
        elif call.name == "trap" and "ERR" in call.texts[2:]:
            self._options = self._options._replace(errexit=True)
        is_watched = is_test(call) if self._whole else is_test_run(call.texts) and not call.inner
        return [*failing, Status(call, call)] if is_watched else failing

    def _inner(self, call: Call) -> list[Status]:
        assert call.inner
        kind, script, flags = call.inner
        if kind == "here":
            outer, self._returned = self._returned, []
            failing = self._script(script) + self._returned
            self._returned = outer
            return failing
        child = _Run(script, Options().after(flags), self._out, self._whole)
        is_file = any(inner.place.file != call.place.file for inner in leaves(script[:1]))
        child._shell_name = (
            "the script" if is_file and "c" not in "".join(flags) else "the inner shell"
        )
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
        for call in leaves(*block.heads):
            self._substitutions(call)
        if block.keyword == "if":
            self._conditions(block)
        failing, before, after = [], self._blocker, self._blocker
        for body in block.bodies:
            self._blocker = before
            failing += self._script(body)
            after = after or self._blocker
        self._blocker = after
        if block.keyword in ("for", "while", "until"):
            return self._lose(failing, "a loop has the status of its last round; add `|| exit`")
        return failing

    def _conditions(self, block: Block[Call]) -> None:
        failing = [
            Status(test, call)
            for call in leaves(*block.heads)
            for test in (commands_in(alone(call)) if self._whole else [call])
            if call.name not in CONDITIONS
            and (is_test(test) if self._whole else is_test_run(test.texts))
        ]
        if failing and self._effects.are_harmless(list(leaves(*block.bodies))):
            self._lose(failing, "it is the condition of an `if` whose branches all succeed")
        elif any(call.name == "exit" for call in leaves(*block.bodies)):
            self._keep(failing)

    def _stop(self, failing: list[Status]) -> list[Status]:
        self._final += failing
        self._blocker = self._blocker or _test_in(failing)
        return []

    def _keep(self, failing: list[Status]) -> None:
        """The script has looked at the status, so it probably fails in the end."""
        self._final += failing if self._whole else []

    def _lose(self, failing: Iterable[Status], reason: str) -> list[Status]:
        self._out.lost += [Loss(*status, reason) for status in failing]
        return []


def _test_in(failing: list[Status]) -> Call | None:
    return next((status.test for status in failing if is_test(status.test)), None)


def _first_call(chain: Chain[Call]) -> Call | None:
    """A function's first command still sees the `$?` of its caller."""
    first = next(leaves((chain,)), None)
    while first and first.inner and first.inner.kind == "here" and not reads_status(first):
        first = next(leaves(first.inner.script), None)
    return first


def _notes_success(call: Call) -> bool:
    """After `pytest && exit 0` or `pytest && ok=1`, a later command may fail the job."""
    return call.name in _CONTROL or bool(not call.words and call.assigned)


def _trap(chain: Chain[Call]) -> Block[Call] | None:
    stage = chain.pipes[0].stages[0]
    return stage if isinstance(stage, Block) and stage.keyword == "trap" else None


def _exits_with_success(trap: Block[Call]) -> bool:
    calls = list(commands_in(*trap.bodies))
    exits = {call.text for call in calls if call.name == "exit"}
    is_plain = not any(call.name in CONDITIONS or reads_status(call) for call in calls)
    return "EXIT" in trap.name.split() and exits == {"exit 0"} and is_plain
