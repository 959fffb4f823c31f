"""Follows a script's branches, loops and subshells."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from pipegen import limits
from pipegen.shell import builtins, conditions
from pipegen.shell.calls import NOT_BASH, TOO_LARGE, Call, Word
from pipegen.shell.conditions import PROGRAM, UNKNOWN, Outcome
from pipegen.shell.cursor import Cursor
from pipegen.shell.expansion import Expander
from pipegen.shell.launchers import fill_in_xargs
from pipegen.shell.listings import as_one_glob, lines_after, lines_of
from pipegen.shell.parser import Parsed, parse
from pipegen.shell.places import ScriptText
from pipegen.shell.programs import only_prints
from pipegen.shell.state import Reach, ShellFunction, ShellState, join, merge, unknown_value
from pipegen.shell.syntax import (
    Block,
    Chain,
    Command,
    Pipe,
    Script,
    Substitution,
    alone,
    leaves,
    leaves_of,
)

RunCommand = Callable[["Flow", Command], tuple[Call, Outcome]]
_USUAL_DEPTH = 24  # A deeper command costs more, since each level around it is walked again.


class Flow:
    """Each method takes a piece of the parsed script, and gives the calls that it makes."""

    def __init__(self, at: Cursor, run_command: RunCommand) -> None:
        self.at = at
        self._run_command = run_command
        self._depth = 0
        self._has_given_up = False

    def text(self, source: ScriptText, body: Script[Command] | None = None) -> Script[Call]:
        """Run a text in this shell. With `body`, only that function of it."""
        parsed = parse(source.text) if body is None else Parsed(body)
        if parsed.error_offset is not None:
            place = source.place(parsed.error_offset)
            self.at.not_read(place, source.file or "the script", NOT_BASH)
        with self.at.reading(source):
            return self._script(parsed.script)

    @contextmanager
    def process(self, state: ShellState) -> Iterator[list[Chain[Call]]]:
        """A process that starts with `state`. At its end, the list has the calls of its traps."""
        at = self.at
        state.reach = min(state.reach, at.reach)
        outer = at.state, at.jumps, at.traps, at.in_loop, at.assumed
        at.assumed = at.assumptions
        at.state, at.jumps, at.traps, at.in_loop = state, [], {}, False
        handlers: list[Chain[Call]] = []
        yield handlers
        end = at.state
        for trap in list(at.traps.values()):
            # It may run at any time after `trap`, so what has changed since then is unknown.
            at.state, at.jumps = merge(trap.state, end), []
            with at.inside(trap.call):
                body = self.text(trap.handler)
            handlers += alone(Block("trap", (), (body,), name=" ".join(trap.call.texts[2:])))
        at.state, at.jumps, at.traps, at.in_loop, at.assumed = outer

    def expander(self, substitutions: list[Script[Call]]) -> Expander:
        """It adds the calls of each `$(…)` to `substitutions`."""

        def run(substitution: Substitution) -> Word | None:
            script = self._subshell(substitution.script)
            substitutions.append(script)
            if substitution.text[0] in "<>":
                return None
            if lines := lines_of(script):
                text = "\n".join(line.value for line in lines).rstrip("\n")
                return as_one_glob(script) or Word.of(text)
            return builtins.output_of(script)

        return Expander(self.at.state, self.at.work, run)

    def _script(self, script: Script[Command]) -> Script[Call]:
        chains = []
        self._depth += 1
        for chain in script:
            if not self.at.state.reach or self._is_past_limits(chain.pipes[0].stages[0]):
                break
            assumed = self.at.assumed
            chains.append(self._statement(chain))
            self.at.assumed = assumed
        self._depth -= 1
        return tuple(chains)

    def _is_past_limits(self, stage: Command | Block[Command]) -> bool:
        is_past = self.at.work.is_over_limit or self._depth > limits.NESTING
        if is_past and not self._has_given_up and (command := next(leaves_of(stage), None)):
            self._has_given_up = True
            self.at.not_read(self.at.source.place(command.offset), "the script", TOO_LARGE)
        return is_past

    def _subshell(self, script: Script[Command]) -> Script[Call]:
        with self.process(self.at.state.fork()) as traps:
            traced = self._script(script)
        return (*traced, *traps)

    def _statement(self, chain: Chain[Command]) -> Chain[Call]:
        if chain.in_background:
            with self.process(self.at.state.fork()):
                return Chain(self._chain(chain, is_condition=False)[0].pipes, in_background=True)
        if len(chain.pipes) == 1:
            return Chain((self._pipe(chain.pipes[0])[0],))
        reach = self.at.state.reach
        traced, passed, failed = self._chain(chain, is_condition=False)
        self.at.meet([passed, failed], reach)
        _mark_optional(traced)
        return traced

    def _chain(
        self, chain: Chain[Command], is_condition: bool
    ) -> tuple[Chain[Call], ShellState, ShellState]:
        """The calls, the state after success and the state after failure."""
        passed, failed, pipes = self.at.state, self.at.state.fork(Reach.NEVER), list[Pipe[Call]]()
        last_or = max(index for index, pipe in enumerate(chain.pipes) if pipe.after != "&&")
        for index, pipe in enumerate(chain.pipes):
            self.at.state = failed if pipe.after == "||" else passed
            if not self.at.state.reach:
                continue
            with self._after_failure(
                pipe.after == "||" or _tests_status((Chain(tuple(pipes[-1:])),))
            ):
                traced, outcome = self._pipe(pipe)
            pipes.append(traced)
            if outcome is PROGRAM and (is_condition or index < last_or):
                outcome = UNKNOWN if is_condition else Outcome(Reach.CERTAIN, Reach.MAYBE)
            yes, no = self._branches(outcome)
            passed = join([passed, yes]) if pipe.after == "||" else yes
            failed = no if pipe.after == "||" else join([failed, no])
        return Chain(tuple(pipes)), passed, failed

    def _pipe(self, pipe: Pipe[Command]) -> tuple[Pipe[Call], Outcome]:
        if len(pipe.stages) == 1:
            stage, outcome = self._stage(pipe.stages[0])
            stages = [stage]
        else:
            forked = [self._forked_stage(stage) for stage in pipe.stages]
            stages, outcome = [stage for stage, _ in forked], forked[-1][1]
            for index, each in enumerate(stages):
                if isinstance(each, Call) and each.launchers:
                    fill_in_xargs(each, lines_after(stages[:index]))
        outcome = outcome.negated if pipe.negated else outcome
        return Pipe(tuple(stages), pipe.negated, pipe.after), outcome

    def _forked_stage(self, stage: Command | Block[Command]) -> tuple[Call | Block[Call], Outcome]:
        with self.process(self.at.state.fork()):
            traced, outcome = self._stage(stage)
        return traced, outcome if outcome is PROGRAM else UNKNOWN

    def _stage(self, stage: Command | Block[Command]) -> tuple[Call | Block[Call], Outcome]:
        if self._is_past_limits(stage):
            return Block("{", (), ()), UNKNOWN
        self.at.work.done += 1 + (len(self.at.state.variables) + len(self.at.jumps)) // 50
        self.at.work.done += max(self._depth - _USUAL_DEPTH, 0)
        if isinstance(stage, Command):
            return self._run_command(self, stage)
        redirected = self._run_command(self, stage.redirected)[0] if stage.redirected else None
        block = self._block(stage)
        if redirected and (redirected.substitutions or redirected.outputs or redirected.inputs):
            block = replace(block, heads=(*block.heads, alone(redirected)))
        return block, conditions.of_script(*block.bodies)

    def _block(self, block: Block[Command]) -> Block[Call]:
        if block.keyword == "function":
            self.at.state.functions[block.name] = ShellFunction(block.bodies[0], self.at.source)
            return Block("function", (), ())
        if block.keyword == "(":
            return Block("(", (), (self._subshell(block.bodies[0]),))
        if block.keyword == "{":
            return Block("{", (), (self._script(block.bodies[0]),))
        if block.keyword == "if":
            return self._if(block)
        if block.keyword == "case":
            return self._case(block)
        with self.at.landing("break"):
            return self._for(block) if block.keyword == "for" else self._while(block)

    def _condition(self, head: Script[Command]) -> tuple[Script[Call], ShellState, ShellState]:
        earlier = self._script(head[:-1])
        if not head or not self.at.state.reach:
            return earlier, self.at.state, self.at.state.fork()
        last, passed, failed = self._chain(head[-1], is_condition=True)
        return (*earlier, last), passed, failed

    def _if(self, block: Block[Command]) -> Block[Call]:
        reach, heads, bodies, ends = self.at.state.reach, [], [], []
        for head, body in zip(block.heads, block.bodies, strict=False):
            traced, self.at.state, failed = self._condition(head)
            heads.append(traced)
            with self._after_failure(_tests_status(traced)):
                bodies.append(self._script(body))
            ends.append(self.at.state)
            self.at.state = failed
        bodies += [self._script(body) for body in block.bodies[len(block.heads) :]]
        self.at.meet([*ends, self.at.state], reach)
        return Block("if", tuple(heads), tuple(bodies))

    def _case(self, block: Block[Command]) -> Block[Call]:
        head = self._script(block.heads[0])
        subject = next((call.words[1] for call in leaves(head)), Word.unknown(""))
        reach, bodies, ends = self.at.state.reach, [], []
        for index, body in enumerate(block.bodies):
            outcome = UNKNOWN
            if block.patterns:
                patterns = [self.expander([]).pattern(parts) for parts in block.patterns[index]]
                outcome = conditions.of_case(subject, patterns)
            self.at.state, failed = self._branches(outcome)
            bodies.append(self._script(body))
            ends.append(self.at.state)
            self.at.state = failed if block.patterns else join([failed, self.at.state]).fork()
        self.at.meet([*ends, self.at.state], reach)
        return Block("case", (head,), tuple(bodies))

    def _for(self, block: Block[Command]) -> Block[Call]:
        head = self._script(block.heads[0])
        words = next((call.words for call in leaves(head)), ())
        if len(words) < 2:
            return Block("{", (head,), ())
        keyword, name, *items = words
        items = items[1:] if items else list(self.at.state.variables["@"].words)
        if keyword.text != "for" or not name.known or len(items) > limits.SHELL_ROUNDS:
            items = [unknown_value(name.text)]
        body: Script[Call] = ()
        for item in items:
            if item.may_split or item.is_glob:
                body += self._rounds_over(name.text, item, block.bodies[0])
            else:
                self.at.state.assign(name.text, item)
                body += self._round(block.bodies[0])
        # A loop whose rounds are all written out is a plain list of commands.
        is_counted = not any(item.may_split or item.is_glob for item in items)
        return Block("{" if is_counted else "for", (head,), (body,))

    def _rounds_over(self, name: str, item: Word, body: Script[Command]) -> Script[Call]:
        one = item  # a glob, or paths with a known start
        if not item.is_glob:
            one = Word.of(item.value) if "/" in item.prefix else Word.unknown(f"${name}")

        def one_round() -> Script[Call]:
            self.at.state.assign(name, one)
            return self._round(body)

        reach = self.at.state.reach
        self.at.state.reach = min(reach, Reach.CERTAIN if item.is_glob else Reach.MAYBE)
        traced = self._repeated(one_round)
        self.at.state.reach = reach
        return traced

    def _while(self, block: Block[Command]) -> Block[Call]:
        reach, heads, bodies = self.at.state.reach, list[Script[Call]](), list[Script[Call]]()
        ends: list[ShellState] = []

        def one_round() -> Script[Call]:
            head, *states = self._condition(block.heads[0])
            self.at.state, end = states if block.keyword == "while" else states[::-1]
            heads[:], ends[:] = [head], [end]
            return self._round(block.bodies[0])

        # As long as the condition is decided, as in a loop that reads options, follow each round.
        while len(bodies) < limits.SHELL_ROUNDS and self.at.state.reach:
            before, jumps = self.at.state.fork(), len(self.at.jumps)
            body = one_round()
            if ends[0].reach and not body:
                self.at.meet(ends, reach)
                break
            if ends[0].reach or self.at.state == before or len(bodies) == limits.SHELL_ROUNDS - 1:
                self.at.state, self.at.jumps[jumps:] = before, []
                bodies.append(self._repeated(one_round))
                self.at.meet(ends, reach)
                break
            bodies.append(body)
        return Block("while", tuple(heads), (tuple(chain for body in bodies for chain in body),))

    def _round(self, body: Script[Command]) -> Script[Call]:
        outer, self.at.in_loop = self.at.in_loop, True
        with self.at.landing("continue"):
            traced = self._script(body)
        self.at.in_loop = outer
        return traced

    def _repeated(self, one_round: Callable[[], Script[Call]]) -> Script[Call]:
        """One round for any number of rounds. A variable that a round changes becomes unknown."""
        start, jumps = self.at.state, len(self.at.jumps)
        while True:
            self.at.state, self.at.jumps[jumps:] = start.fork(), []
            traced = one_round()
            widened = merge(start, self.at.state) if self.at.state.reach else start
            if widened == start or self.at.work.is_over_limit:
                self.at.state = widened
                return traced
            start = widened

    @contextmanager
    def _after_failure(self, is_handler: bool) -> Iterator[None]:
        outer, self.at.handles_failure = self.at.handles_failure, is_handler
        yield
        self.at.handles_failure = outer

    def _branches(self, outcome: Outcome) -> tuple[ShellState, ShellState]:
        """The state after success, and the state after failure."""
        on_success, on_failure, assumed = outcome
        self.at.assumed += (assumed,) if assumed else ()
        return self.at.state.fork(on_success, assumed), self.at.state.fork(on_failure, assumed)


def _mark_optional(chain: Chain[Call]) -> None:
    tried, last = Chain(chain.pipes[:-1]), Chain(chain.pipes[-1:])
    if tried.pipes and last.pipes[0].after == "||" and all(map(only_prints, leaves((last,)))):
        for call in leaves((tried,)):
            call.is_optional = True


def _tests_status(script: Script[Call]) -> bool:
    return any(word.text == "$?" for call in leaves(script) for word in call.words)
