"""A job's script, followed into its variables, its functions and the tracked scripts it calls."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from pipegen.buildkite.steps import MATRIX_TOKEN
from pipegen.data import CACHE_SIZE
from pipegen.findings import Severity
from pipegen.inventory.container_commands import container_commands
from pipegen.inventory.scripts import JobScript, scripts_of_job, scripts_of_step
from pipegen.repository.tree import Tree
from pipegen.rules.model import Line, StepContext, Upload
from pipegen.rules.tracked import read_source
from pipegen.shell.calls import Call, Trace, Unread, hide
from pipegen.shell.failures import Failures, follow_failures
from pipegen.shell.parser import parse
from pipegen.shell.tracer import trace
from pipegen.yaml.location import Location

_EMPTY = Trace(())
# Several rules ask about each job.
_traces: WeakKeyDictionary[StepContext, Trace] = WeakKeyDictionary()


class Position(NamedTuple):
    place: Location | Line
    containing: str = ""


def traced(job: StepContext, upload: Upload) -> Trace:
    """What `before` and the commands run."""
    return _traces.get(job) or _traces.setdefault(job, _trace(_script(job), job, upload))


def _script(job: StepContext) -> str:
    """A step without commands may give them to its container instead."""
    if job.planned or job.script:
        return as_run(job).script
    return job.build_env.expand("\n".join(container_commands(job.step.fields)))


def traced_after(job: StepContext, upload: Upload) -> Trace:
    return _trace("\n".join(job.after), job, upload) if job.after else _EMPTY


def failures_of(job: StepContext, upload: Upload) -> Failures:
    return follow_failures(traced(job, upload), job.options)


def as_run(job: StepContext) -> StepContext:
    """With `keep_going`, the harness records the status of each command."""
    if job.planned and job.planned.spec.keep_going:
        return replace(job, commands=list(_with_recorded_status(job.commands)))
    return job


def position(call: Call | Unread, job: StepContext, upload: Upload, field: str = "") -> Position:
    """The line of a tracked script, or else the job's item. `field` is "after" for that script."""
    file, number, offset = call.place
    if file and upload.tree and (source := read_source(upload.tree, file)):
        return Position(Line(source, *source.position(offset)))
    name = call.name if isinstance(call, Call) else ""
    for path, item in as_run(job).lines.items():
        lines = item.split("\n") if (path[0] == "after") == (field == "after") else []
        if number <= len(lines):
            line = lines[number - 1]
            rest = line[max(line.find(name), 0) :].strip()
            return Position(job.at(*path), name if item.count(name) == 1 else rest)
        number -= len(lines)
    return Position(job.at())


def summary(call: Call) -> str:
    """The program and its first target. Options are left out, since they may hold a secret."""
    plain = (
        word
        for before, word in zip(call.texts, call.texts[1:], strict=False)
        if not word.startswith("-") and not before.startswith("--") and not set(word) & set("= ")
    )
    return f"{call.name or call.words[0].text} {next(plain, '')}".strip()


def severity_of(job: StepContext) -> Severity | None:
    """Scripts with rare syntax passed the first release unread, and must keep passing."""
    return "warning" if job.shell.has_rare_syntax else None


def _trace(script: str, job: StepContext, upload: Upload) -> Trace:
    if job.planned:
        cells = scripts_of_job(job.planned, job.build_env)
    else:
        fields = {name: value for name, value in job.step.fields.items() if name != "matrix"}
        cells = scripts_of_step(job.step._replace(fields=fields), job.build_env, [""])
    tests = upload.settings.tests if upload.settings else None
    return _trace_cells(script, tuple(cells), tests.mounts if tests else (), upload.tree)


@lru_cache(CACHE_SIZE)
def _trace_cells(
    script: str, cells: tuple[JobScript, ...], test_mounts: tuple[str, ...], tree: Tree | None
) -> Trace:
    """All the cells of a matrix are read as one script, in which what differs is unknown."""

    def read(path: str) -> str | None:
        source = read_source(tree, path) if tree else None
        return source.text if source else None

    first, *others = cells
    env = {
        name: _without_matrix(value) if all((name, value) in o.env for o in others) else hide(value)
        for name, value in first.env
    }
    is_known = not re.search(r"^~|\$|\{\{", first.cwd) and all(o.cwd == first.cwd for o in others)
    mounts = [*first.mounts, *test_mounts]
    if not mounts and first.cwd.startswith("/") and first.cwd != "/":
        mounts = [first.cwd]  # most often the image's copy of the repository
    cwd = first.cwd if is_known else None
    return trace(_without_matrix(script), cwd=cwd, env=env, read=read, mounts=mounts)


def _without_matrix(text: str) -> str:
    return MATRIX_TOKEN.sub(lambda token: hide(token[0]), text)


def _with_recorded_status(commands: Iterable[str]) -> Iterator[str]:
    """Items that only parse together count as one command."""
    pending = ""
    for command in commands:
        pending += f"{command}\n"
        is_whole = parse(f"{{ :\n{pending}}}").error_offset is None
        yield f"{command}\nrecord $?" if is_whole else command
        pending = "" if is_whole else pending
