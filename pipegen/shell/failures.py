"""Follows each test's exit status through a script, to where it ends the script or is lost.

If a script reads the status and may act on it, the status does not count as lost.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from pipegen.shell.programs import Shell, assigned_by, only_prints, test_run
from pipegen.shell.syntax import Block, Chain, Command, Pipe, Script, commands_in, commands_of

Test = tuple[str, ...]

_READS_STATUS = re.compile(r"\$\{?\?")
_RUNS_A_COMMAND = re.compile(r"\$\((?!\()|`")
# A name is in use unless it is being assigned. An exported name is always in use.
_NAME_IN_USE = re.compile(r"(?<=export )\w+|\b\w+\b(?!\+?=(?!=))")
_CONTROL = frozenset({"exit", "return", "break", "continue", "touch"})


class Loss(NamedTuple):
    test: Test
    reason: str


def lost_failures(shell: Shell) -> list[Loss]:
    losses: list[Loss] = []
    _Run(shell, losses).to_exit(shell.script)
    return losses


class _Run:
    """One shell process. Each method returns the tests whose failure would now be in `$?`."""

    def __init__(self, shell: Shell, losses: list[Loss], is_tested: bool = False) -> None:
        self._shell = shell
        self._is_tested = is_tested
        self._options = shell.options
        self._losses = losses
        self._fatal: list[Test] = []

    def to_exit(self, script: Script) -> list[Test]:
        failing = self._script(script)
        return self._fatal + failing

    def _script(self, script: Script) -> list[Test]:
        failing: list[Test] = []
        for chain in script:
            if failing:
                self._hand_over(failing, chain)
            failing = self._chain(chain)
        return failing

    def _hand_over(self, failing: list[Test], chain: Chain) -> None:
        """Only the next command can read the status. After that command it is gone."""
        first = next(commands_of(chain.pipes[0]), Command(()))
        reads = _READS_STATUS.search(first.text) or "PIPESTATUS" in first.text
        if first.words in (("exit",), ("exit", "$?")):
            self._fatal += failing
        elif not reads or only_prints(first):
            if self._options.errexit:
                self._lose(
                    failing, "`set -e` ignores what stands left of `&&` or `||`; use separate lines"
                )
            else:
                shell = "the inner shell" if self._shell.depth else "the shell"
                self._lose(failing, f"{shell} goes on to the next command; start with `set -e`")
        elif self._has_no_effect(first):
            self._lose(
                failing, f"its status is kept in {assigned_by(first)[0]}, on which nothing acts"
            )

    def _chain(self, chain: Chain) -> list[Test]:
        failing: list[Test] = []
        for pipe in chain.pipes:
            if failing and pipe.after == "||":
                if all(map(self._has_no_effect, commands_of(pipe))):
                    self._lose(failing, "what follows `||` succeeds; use soft_fail to allow it")
                failing = []
            elif failing and any(map(_notes_success, commands_of(pipe))):
                failing = []
            is_last = pipe is chain.pipes[-1] and not chain.in_background
            failing += self._pipe(pipe) if is_last else self._tested(pipe)
        if chain.in_background and not self._waits_for_status:
            self._lose(failing, "it runs in the background, and nothing waits for its status")
        return [] if chain.in_background else failing

    def _tested(self, pipe: Pipe) -> list[Test]:
        """Left of `&&` or `||`, where `set -e` does not hold, not even inside a block."""
        was_tested, self._is_tested = self._is_tested, True
        failing = self._pipe(pipe)
        self._is_tested = was_tested
        return failing

    def _pipe(self, pipe: Pipe) -> list[Test]:
        if pipe.negated:
            return []  # the test is meant to fail
        *earlier, last = pipe.stages
        upstream = [test for stage in earlier for test in self._stage(stage, forked=True)]
        failing = self._stage(last, forked=bool(earlier))
        if self._options.pipefail:
            failing += upstream
        elif upstream and "PIPESTATUS" not in self._names_read:
            self._lose(upstream, "a pipe has the status of its last command; `set -o pipefail`")
        is_process = earlier or isinstance(last, Command) or last.keyword == "("
        replaces_shell = not earlier and isinstance(last, Command) and last.name == "exec"
        if replaces_shell or (self._options.errexit and is_process and not self._is_tested):
            self._fatal += failing
            return []
        return failing

    def _stage(self, stage: Command | Block, forked: bool) -> list[Test]:
        is_own_process = forked or (isinstance(stage, Block) and stage.keyword == "(")
        shell = self._shell._replace(options=self._options)
        run = _Run(shell, self._losses, self._is_tested) if is_own_process else self
        failing = run._command(stage) if isinstance(stage, Command) else run._block(stage)
        return run._fatal + failing if is_own_process else failing

    def _command(self, command: Command) -> list[Test]:
        if command.name == "set":
            self._options = self._options.after(command.words[1:])
        elif command.name == "trap" and "ERR" in command.words[2:]:
            self._options = self._options._replace(errexit=True)
        elif inner := self._shell.started_by(command):
            return _Run(inner, self._losses).to_exit(inner.script)
        elif test := test_run(command):
            return [test]
        return []

    def _block(self, block: Block) -> list[Test]:
        if block.keyword == "function":
            return []  # its caller decides
        if block.keyword == "if" and all(map(self._has_no_effect, commands_in(*block.bodies))):
            tests = filter(None, map(test_run, commands_in(*block.heads)))
            self._lose(tests, "it is the condition of an `if` whose branches all succeed")
        failing = [test for body in block.bodies for test in self._script(body)]
        if block.keyword in ("for", "while"):
            self._lose(failing, "a loop has the status of its last round; add `|| exit`")
            return []
        return failing

    def _lose(self, tests: Iterable[Test], reason: str) -> None:
        self._losses += [Loss(test, reason) for test in tests]

    def _has_no_effect(self, command: Command) -> bool:
        """It only prints, or sets variables that nothing else than a print reads."""
        is_plain_assignment = bool(command.assignments) and not command.words
        if is_plain_assignment and not _RUNS_A_COMMAND.search(command.text):
            return self._names_read.isdisjoint(assigned_by(command))
        return only_prints(command)

    @cached_property
    def _names_read(self) -> frozenset[str]:
        acting = (c for c in commands_in(self._shell.script) if not only_prints(c))
        return frozenset(name for c in acting for name in _NAME_IN_USE.findall(c.text))

    @cached_property
    def _waits_for_status(self) -> bool:
        """A bare `wait` always succeeds."""
        return any(c.name == "wait" and c.words[1:] for c in commands_in(self._shell.script))


def _notes_success(command: Command) -> bool:
    """After `pytest && exit 0` or `pytest && ok=1`, a later command may fail the job."""
    return command.name in _CONTROL or bool(not command.words and command.assignments)
