"""Lists a script's commands as they are written: each once, with nothing expanded or skipped.

What rules report as an error rests on this reading. It needs no files and no variables, and does
not learn new launchers, so that a project whose check passes keeps passing.
"""

from __future__ import annotations

import re
from functools import lru_cache

from pipegen.data import CACHE_SIZE
from pipegen.shell.builtins import assigned_by, files_written
from pipegen.shell.calls import Call, Inner, Launcher, Trace, Word
from pipegen.shell.expansion import unexpanded
from pipegen.shell.launchers import shell_start
from pipegen.shell.parser import parse
from pipegen.shell.places import ScriptText
from pipegen.shell.programs import guess_launched, is_test_run
from pipegen.shell.syntax import Block, Chain, Command, Pipe, Script

_SHELLS_FOLLOWED = 4
_COMMON_LAUNCHER = re.compile(
    r"timeout|env|sudo|time|nice|nohup|exec|stdbuf|taskset|numactl|xvfb-run|srun|mpirun|mpiexec"
    r"|torchrun|docker|podman|kubectl|python[\d.]*|coverage|uvx?|poetry|pdm|pixi|hatch|pipenv"
    r"|conda|bundle|npx|(?:ba)?sh|.*\.sh"
)


@lru_cache(CACHE_SIZE)
def as_written(script: str) -> Trace:
    """Unlike `trace`, this includes functions that are never called, and no other file."""
    reader = _Reader()
    try:
        return Trace(reader.text(ScriptText(script)), (), reader.has_rare_syntax)
    except RecursionError:
        return Trace(())


class _Reader:
    def __init__(self) -> None:
        self.has_rare_syntax = False
        self._callers: list[Call] = []

    def text(self, source: ScriptText) -> Script[Call]:
        parsed = parse(source.text)
        self.has_rare_syntax |= parsed.has_rare_syntax
        return self._script(parsed.script, source)

    def _script(self, script: Script[Command], source: ScriptText) -> Script[Call]:
        return tuple(
            Chain(tuple(self._pipe(pipe, source) for pipe in chain.pipes), chain.in_background)
            for chain in script
        )

    def _pipe(self, pipe: Pipe[Command], source: ScriptText) -> Pipe[Call]:
        stages: list[Call | Block[Call]] = []
        for stage in pipe.stages:
            if isinstance(stage, Block):
                heads = tuple(self._script(head, source) for head in stage.heads)
                bodies = tuple(self._script(body, source) for body in stage.bodies)
                stages.append(Block(stage.keyword, heads, bodies))
            else:
                stages.append(self._call(stage, source))
        return Pipe(tuple(stages), pipe.negated, pipe.after)

    def _call(self, command: Command, source: ScriptText) -> Call:
        place = source.place(command.offset)
        origin = self._callers[0].origin if self._callers else place.offset
        call = Call(tuple(map(unexpanded, command.words)), None, {}, False, (), place, origin)
        targets = [(r.operator, unexpanded(tuple(r.target))) for r in command.redirections]
        call.text, call.assigned = command.text, assigned_by(command)
        call.outputs = files_written(targets)
        is_shell = self._follow_shell(call, targets, source, command.offset)
        if not is_shell and _COMMON_LAUNCHER.fullmatch(call.name):
            while index := guess_launched(call.words):
                call.launchers += (Launcher(call.name, call.words[1:index]),)
                call.words = call.words[index:]
                is_last = is_test_run(call.texts) or len(call.launchers) == _SHELLS_FOLLOWED
                if self._follow_shell(call, targets, source, command.offset) or is_last:
                    break
        return call

    def _follow_shell(
        self, call: Call, targets: list[tuple[str, Word]], source: ScriptText, offset: int
    ) -> bool:
        start = call.words and shell_start(call.words)
        if not start or len(self._callers) == _SHELLS_FOLLOWED:
            return False
        fed = [word for operator, word in targets if "<<" in operator and not start.operands]
        if texts := start.operands if start.has_text else fed:
            self._callers.append(call)
            script = self.text(ScriptText(texts[0].text, written_in=((source, offset),)))
            self._callers.pop()
            call.inner = Inner("shell", script, tuple(flag.text for flag in start.flags))
        return bool(texts)
