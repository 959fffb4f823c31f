"""The part of the tracer that follows branches, loops and jumps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import NamedTuple

from pipegen import limits
from pipegen.shell import conditions
from pipegen.shell.calls import Call, Word
from pipegen.shell.conditions import ConditionResult
from pipegen.shell.expansion import Expander
from pipegen.shell.places import ScriptText
from pipegen.shell.state import Reach, ShellFunction, ShellState, join, merge, unknown_value
from pipegen.shell.syntax import Block, Chain, Command, Pipe, Script, alone, leaves, leaves_of


class Jump(NamedTuple):
    """An `exit`, `return`, `break` or `continue` whose target has not been reached yet."""

    keyword: str
    state: ShellState
    is_failure: bool


class Flow(ABC):
    """Each method takes a piece of the parsed script, and gives the calls that it makes."""

    def __init__(self, source: ScriptText, state: ShellState) -> None:
        self._source, self._state = source, state
        self._jumps: list[Jump] = []
        self._work = self._depth = 0
        self._in_loop = self._has_given_up = False
        self._handles_failure = False  # as the `exit` in `make || exit` does

    @abstractmethod
    def _command(self, command: Command) -> tuple[Call, ConditionResult]: ...

    @abstractmethod
    def _process(self, state: ShellState) -> AbstractContextManager[list[Chain[Call]]]:
        """A process that starts with `state`. At its end, the list has the calls of its traps."""

    @abstractmethod
    def _expander(self, substitutions: list[Script[Call]]) -> Expander: ...

    @abstractmethod
    def _give_up(self, command: Command) -> None: ...

    @property
    def _reach(self) -> Reach:
        """Nothing is certain after a branch that may have left early without failing."""
        may_have_left = any(not jump.is_failure for jump in self._jumps)
        return min(self._state.reach, Reach.MAYBE if may_have_left else Reach.CERTAIN)

    def _script(self, script: Script[Command]) -> Script[Call]:
        chains = []
        self._depth += 1
        for chain in script:
            if not self._state.reach or self._is_past_limits(chain.pipes[0].stages[0]):
                break
            chains.append(self._statement(chain))
        self._depth -= 1
        return tuple(chains)

    def _is_past_limits(self, stage: Command | Block[Command]) -> bool:
        is_past = self._work > limits.SHELL_COMMANDS or self._depth > limits.NESTING
        if is_past and not self._has_given_up and (command := next(leaves_of(stage), None)):
            self._has_given_up = True
            self._give_up(command)
        return is_past

    def _subshell(self, script: Script[Command]) -> Script[Call]:
        with self._process(self._state.fork()) as traps:
            traced = self._script(script)
        return (*traced, *traps)

    def _statement(self, chain: Chain[Command]) -> Chain[Call]:
        if chain.in_background:
            with self._process(self._state.fork()):
                return Chain(self._chain(chain, is_condition=False)[0].pipes, in_background=True)
        if len(chain.pipes) == 1:
            return Chain((self._pipe(chain.pipes[0])[0],))
        reach = self._state.reach
        traced, passed, failed = self._chain(chain, is_condition=False)
        self._meet([passed, failed], reach)
        return traced

    def _chain(
        self, chain: Chain[Command], is_condition: bool
    ) -> tuple[Chain[Call], ShellState, ShellState]:
        """The calls, the state after success and the state after failure."""
        passed, failed, pipes = self._state, self._state.fork(Reach.NEVER), list[Pipe[Call]]()
        last_or = max(index for index, pipe in enumerate(chain.pipes) if pipe.after != "&&")
        for index, pipe in enumerate(chain.pipes):
            self._state = failed if pipe.after == "||" else passed
            if not self._state.reach:
                continue
            with self._after_failure(
                pipe.after == "||" or _tests_status((Chain(tuple(pipes[-1:])),))
            ):
                traced, outcome = self._pipe(pipe)
            pipes.append(traced)
            on_success, on_failure = outcome.value
            if outcome is ConditionResult.PROGRAM and (is_condition or index < last_or):
                on_success, on_failure = Reach.MAYBE if is_condition else on_success, Reach.MAYBE
            yes, no = self._state.fork(on_success), self._state.fork(on_failure)
            passed = join([passed, yes]) if pipe.after == "||" else yes
            failed = no if pipe.after == "||" else join([failed, no])
        return Chain(tuple(pipes)), passed, failed

    def _pipe(self, pipe: Pipe[Command]) -> tuple[Pipe[Call], ConditionResult]:
        if len(pipe.stages) == 1:
            stage, outcome = self._stage(pipe.stages[0])
            stages = [stage]
        else:
            forked = [self._forked_stage(stage) for stage in pipe.stages]
            stages, outcome = [stage for stage, _ in forked], forked[-1][1]
        outcome = outcome.negated if pipe.negated else outcome
        return Pipe(tuple(stages), pipe.negated, pipe.after), outcome

    def _forked_stage(
        self, stage: Command | Block[Command]
    ) -> tuple[Call | Block[Call], ConditionResult]:
        with self._process(self._state.fork()):
            traced, outcome = self._stage(stage)
        return traced, outcome if outcome is ConditionResult.PROGRAM else ConditionResult.UNKNOWN

    def _stage(self, stage: Command | Block[Command]) -> tuple[Call | Block[Call], ConditionResult]:
        if self._is_past_limits(stage):
            return Block("{", (), ()), ConditionResult.UNKNOWN
        self._work += 1 + (len(self._state.variables) + len(self._jumps)) // 50
        if isinstance(stage, Command):
            return self._command(stage)
        redirected = self._command(stage.redirected)[0] if stage.redirected else None
        block = self._block(stage)
        if redirected and redirected.substitutions:
            block = replace(block, heads=(*block.heads, alone(redirected)))
        return block, conditions.of_script(*block.bodies)

    def _block(self, block: Block[Command]) -> Block[Call]:
        if block.keyword == "function":
            self._state.functions[block.name] = ShellFunction(block.bodies[0], self._source)
            return Block("function", (), ())
        if block.keyword == "(":
            return Block("(", (), (self._subshell(block.bodies[0]),))
        if block.keyword == "{":
            return Block("{", (), (self._script(block.bodies[0]),))
        if block.keyword == "if":
            return self._if(block)
        if block.keyword == "case":
            return self._case(block)
        with self._landing("break"):
            return self._for(block) if block.keyword == "for" else self._while(block)

    def _condition(self, head: Script[Command]) -> tuple[Script[Call], ShellState, ShellState]:
        earlier = self._script(head[:-1])
        if not head or not self._state.reach:
            return earlier, self._state, self._state.fork()
        last, passed, failed = self._chain(head[-1], is_condition=True)
        return (*earlier, last), passed, failed

    def _if(self, block: Block[Command]) -> Block[Call]:
        reach, heads, bodies, ends = self._state.reach, [], [], []
        for head, body in zip(block.heads, block.bodies, strict=False):
            traced, self._state, failed = self._condition(head)
            heads.append(traced)
            with self._after_failure(_tests_status(traced)):
                bodies.append(self._script(body))
            ends.append(self._state)
            self._state = failed
        bodies += [self._script(body) for body in block.bodies[len(block.heads) :]]
        self._meet([*ends, self._state], reach)
        return Block("if", tuple(heads), tuple(bodies))

    def _case(self, block: Block[Command]) -> Block[Call]:
        head = self._script(block.heads[0])
        subject = next((call.words[1] for call in leaves(head)), Word.unknown(""))
        reach, bodies, ends = self._state.reach, [], []
        for index, body in enumerate(block.bodies):
            outcome = ConditionResult.UNKNOWN
            if block.patterns:
                patterns = [self._expander([]).pattern(parts) for parts in block.patterns[index]]
                outcome = conditions.of_case(subject, patterns)
            self._state, failed = map(self._state.fork, outcome.value)
            bodies.append(self._script(body))
            ends.append(self._state)
            self._state = failed if block.patterns else join([failed, self._state]).fork()
        self._meet([*ends, self._state], reach)
        return Block("case", (head,), tuple(bodies))

    def _for(self, block: Block[Command]) -> Block[Call]:
        head = self._script(block.heads[0])
        words = next((call.words for call in leaves(head)), ())
        if len(words) < 2:
            return Block("{", (head,), ())
        keyword, name, *items = words
        items = items[1:] if items else list(self._state.variables["@"].words)
        if keyword.text != "for" or not name.known or len(items) > limits.SHELL_ROUNDS:
            items = [unknown_value(name.text)]
        body: Script[Call] = ()
        for item in items:
            if item.may_split or item.is_glob:
                body += self._rounds_over(name.text, item, block.bodies[0])
            else:
                self._state.assign(name.text, item)
                body += self._round(block.bodies[0])
        # A loop whose rounds are all written out is a plain list of commands.
        is_counted = not any(item.may_split or item.is_glob for item in items)
        return Block("{" if is_counted else "for", (head,), (body,))

    def _rounds_over(self, name: str, item: Word, body: Script[Command]) -> Script[Call]:
        def one_round() -> Script[Call]:
            self._state.assign(name, item if item.is_glob else Word.unknown(f"${name}"))
            return self._round(body)

        reach = self._state.reach
        self._state.reach = min(reach, Reach.CERTAIN if item.is_glob else Reach.MAYBE)
        traced = self._repeated(one_round)
        self._state.reach = reach
        return traced

    def _while(self, block: Block[Command]) -> Block[Call]:
        reach, heads, bodies = self._state.reach, list[Script[Call]](), list[Script[Call]]()
        ends: list[ShellState] = []

        def one_round() -> Script[Call]:
            head, *states = self._condition(block.heads[0])
            self._state, end = states if block.keyword == "while" else states[::-1]
            heads[:], ends[:] = [head], [end]
            return self._round(block.bodies[0])

        # As long as the condition is decided, as in a loop that reads options, follow each round.
        while len(bodies) < limits.SHELL_ROUNDS and self._state.reach:
            before, jumps = self._state.fork(), len(self._jumps)
            body = one_round()
            if ends[0].reach and not body:
                self._meet(ends, reach)
                break
            if ends[0].reach or self._state == before or len(bodies) == limits.SHELL_ROUNDS - 1:
                self._state, self._jumps[jumps:] = before, []
                bodies.append(self._repeated(one_round))
                self._meet(ends, reach)
                break
            bodies.append(body)
        return Block("while", tuple(heads), (tuple(chain for body in bodies for chain in body),))

    def _round(self, body: Script[Command]) -> Script[Call]:
        outer, self._in_loop = self._in_loop, True
        with self._landing("continue"):
            traced = self._script(body)
        self._in_loop = outer
        return traced

    def _repeated(self, one_round: Callable[[], Script[Call]]) -> Script[Call]:
        """One round that stands for any number: what a round changes is unknown in it."""
        start, jumps = self._state, len(self._jumps)
        while True:
            self._state, self._jumps[jumps:] = start.fork(), []
            traced = one_round()
            widened = merge(start, self._state) if self._state.reach else start
            if widened == start or self._work > limits.SHELL_COMMANDS:
                self._state = widened
                return traced
            start = widened

    def _jump(self, keyword: str, is_failure: bool) -> None:
        if not (keyword == "exit" and is_failure):
            self._jumps.append(Jump(keyword, self._state.fork(), is_failure))
        self._state.reach = Reach.NEVER

    @contextmanager
    def _landing(self, keyword: str) -> Iterator[None]:
        """Jumps of this kind from inside the `with` go on after it."""
        reach, first = self._state.reach, len(self._jumps)
        yield
        jumps = self._jumps[first:]
        self._jumps[first:] = [jump for jump in jumps if jump.keyword != keyword]
        self._meet([self._state, *(jump.state for jump in jumps if jump.keyword == keyword)], reach)

    @contextmanager
    def _after_failure(self, is_handler: bool) -> Iterator[None]:
        outer, self._handles_failure = self._handles_failure, is_handler
        yield
        self._handles_failure = outer

    def _meet(self, ends: list[ShellState], reach: Reach) -> None:
        """Go on after branches that parted at a point with this `reach`."""
        self._state = join(ends)
        self._state.reach = reach if self._state.reach else Reach.NEVER


def _tests_status(script: Script[Call]) -> bool:
    return any(word.text == "$?" for call in leaves(script) for word in call.words)
