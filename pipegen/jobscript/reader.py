"""Traces each distinct script once, with the files of one repository."""

from __future__ import annotations

import re
from functools import cached_property, lru_cache

from pipegen.jobscript.files import files_behind
from pipegen.jobscript.script import JobScript, ScriptItem, with_unknown_matrix
from pipegen.repository.text_files import read_source
from pipegen.repository.tree import Tree, lineage
from pipegen.shell.calls import Trace, Word
from pipegen.shell.cursor import Checkout
from pipegen.shell.failures import Failures, follow_failures
from pipegen.shell.tracer import trace

_UNKNOWN_FOLDER = re.compile(r"^~|\$|\{\{")


class ScriptReader:
    def __init__(
        self, tree: Tree | None = None, mounts: tuple[str, ...] = (), assumes_unset: bool = True
    ) -> None:
        """`mounts` are those of `tests.mounts`.

        With `assumes_unset`, a variable that neither the pipeline nor a script sets is taken as
        unset. Without it, the variable may have any value, so no answer rests on that guess.
        """
        self._tree, self._mounts, self._assumes_unset = tree, mounts, assumes_unset
        self._files = tree.modes if tree else {}
        self._traces: dict[JobScript, Trace] = {}

    def trace(self, script: JobScript) -> Trace:
        """All the jobs of a matrix are read as one. `for_each_cell` gives them one by one."""
        if script not in self._traces:
            one = with_unknown_matrix(script)
            self._traces[script] = trace(
                one.text,
                cwd=None if _UNKNOWN_FOLDER.search(one.cwd) else one.cwd,
                env=dict(one.env),
                checkout=Checkout(self._read, self._exists),
                mounts=(*self._mounts, *one.mounts),
                wrapper=one.wrapper,
                assumes_unset=self._assumes_unset,
            )
        return self._traces[script]

    def declared(self, script: JobScript) -> Trace:
        """What the job's `runs` says. It starts at the top if the job's folder is not known."""
        own = script.only(ScriptItem(("runs", n), text) for n, text in enumerate(script.runs or ()))
        traced = self.trace(own)
        is_placed = all(call.path(Word(".")) for call in traced.calls[:1])
        return traced if is_placed else self.trace(own._replace(cwd="."))

    def failures(self, script: JobScript) -> Failures:
        return follow_failures(self.trace(script), script.options)

    def all_traces(self, script: JobScript) -> list[Trace]:
        """Of each job of a matrix, with `after` and `runs`."""
        scripts = (each for cell in script.for_each_cell() for each in (cell, cell.after))
        traces = [self.trace(each) for each in scripts if each.items or each.wrapper]
        return [*traces, self.declared(script)] if script.runs else traces

    def files_run(self, script: JobScript) -> set[str]:
        """The files that hold its commands or give them words, whether or not they exist."""
        return files_behind(self.all_traces(script), self._read, self._files)

    def _read(self, path: str) -> str | None:
        source = self._tree and read_source(self._tree, path)
        return source.text if source else None

    def _exists(self, path: str) -> bool:
        return bool(self._tree) and (path in self._paths or path == ".")

    @cached_property
    def _paths(self) -> frozenset[str]:
        folders = {path.rpartition("/")[0] for path in self._files}
        return frozenset(
            (*self._files, *(above for folder in folders for above in lineage(folder)))
        )


def reader_for(
    tree: Tree | None, mounts: tuple[str, ...] = (), *, assumes_unset: bool = True
) -> ScriptReader:
    """The reader that everything in one run shares."""
    return _shared_reader(tree, mounts, assumes_unset)


_shared_reader = lru_cache(maxsize=4)(ScriptReader)
