"""The scripts that a job runs, or may run. They are among its inputs."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator
from functools import cache

from pipegen.inventory.collection.suite import Suite
from pipegen.inventory.files import TOP, joined
from pipegen.inventory.imports import ImportGraph
from pipegen.jobscript.reader import ScriptReader, reader_for
from pipegen.jobscript.script import JobScript
from pipegen.shell.calls import Call, Word, option_values
from pipegen.shell.programs import is_pytest

_AGENT_HOOKS = ".buildkite/hooks"
_EXECUTABLE = "100755"
_SCRIPT_NAME = re.compile(r".*\.(?:py|(?:ba|z)?sh|bats|sbatch|slurm|[cm]?js|ts|rb|pl|jl|R|ps1)")
_RUNS_NO_ARGUMENT = ("chmod", "chown", "echo", "printf", "ls", "rm", "touch", "test", "[", "[[")


class RunFiles:
    def __init__(self, suite: Suite, reader: ScriptReader, graph: ImportGraph) -> None:
        self._suite, self._files, self._reader, self._graph = suite, suite.tree, reader, graph
        self._matching = cache(lambda glob: fnmatch.filter(self._files.tree.modes, glob))

    def of(self, script: JobScript, guesses: bool) -> set[str]:
        """With `guesses`, also those that a program may run which pipegen does not know."""
        reader = self._reader
        paths = reader.files_run(script) | set(self._hooks(script))
        traces = reader.all_traces(script)
        if any(trace.unread for trace in traces):
            # With its variables unset, `${DIR:-ci}/run.sh` can be followed.
            paths |= reader_for(self._files.tree, tuple(self._suite.mounts)).files_run(script)
        for call in (call for trace in traces for call in trace.calls):
            paths.update(self._python_run_by(call))
            paths.update(self._possible_programs(call) if guesses else ())
        return paths

    def _hooks(self, script: JobScript) -> Iterator[str]:
        """The agent runs the repository's hooks in every job, and those of the job's plugins."""
        yield from self._files.children(_AGENT_HOOKS) if script.items else ()
        for plugin in script.own_plugins:
            yield from self._matching(joined(plugin, "*"))

    def _python_run_by(self, call: Call) -> Iterator[str]:
        """For `python -m`, `python -c`, and Python in a here document."""
        program, folder = call.words[0], call.path(Word(".")) or TOP
        if is_pytest(call):
            return
        if any(Word("-m") in launcher.options for launcher in call.launchers[-1:]):
            for name in call.words if program.text == "unittest" else [program]:
                yield from self._graph.run_as_module(name.text, folder)
        elif call.name.startswith("python") or not program.known:
            texts = (*option_values(call.arguments, "-c"), *call.inputs)
            yield from (self._graph.inline(w.text, folder) for w in texts if "import " in w.text)

    def _possible_programs(self, call: Call) -> Iterator[str]:
        """As in `ci/$SUITE.sh`, `bash ci/*.sh`, `sbatch ci/run.sh` and `bash < ci/run.sh`."""
        program = call.words[0]
        if not program.known:
            yield from self._matching(_as_glob(program))
        elif not call.launchers and "/" not in program.text and self._is_script(program.text):
            yield from self._matching(f"*/{program.text}")  # it is found on the PATH
        if call.name in _RUNS_NO_ARGUMENT or is_pytest(call):
            return
        for word in (*call.words, *call.inputs):
            for path in call.possible_paths(word):
                yield from filter(
                    self._is_script, self._files.glob(path) if word.is_glob else [path]
                )

    def _is_script(self, path: str) -> bool:
        return bool(_SCRIPT_NAME.fullmatch(path)) or self._files.tree.modes.get(path) == _EXECUTABLE


def _as_glob(program: Word) -> str:
    """For a name such as `ci/$SUITE.sh`. With no known end, it fits any shell script."""
    below = re.sub(r"^(?:.*\.\./|\./)", "", program.as_glob)
    glob = f"*{below.lstrip('*')}".replace("*/", "*")
    return f"{glob}.sh" if glob.endswith("*") else glob
