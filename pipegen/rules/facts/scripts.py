"""What the rules ask about a job's script, and where a finding about it belongs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pipegen.inventory.files import Files, base_name, upwards
from pipegen.repository.text_files import read_source
from pipegen.rules.model import Line, StepContext, Upload
from pipegen.shell.calls import Call, Trace, Unread
from pipegen.yaml.location import Location

_EMPTY = Trace(())
_MAKE_NO_FILES = frozenset(
    {"cd", "pushd", "echo", "printf", "ls", "cat", "export", "pytest", "chmod"}
)


class Position(NamedTuple):
    place: Location | Line
    containing: str = ""


def traced(job: StepContext, upload: Upload) -> Trace:
    """What `before` and the commands run."""
    return upload.scripts.trace(job.script)


def traced_after(job: StepContext, upload: Upload) -> Trace:
    return upload.scripts.trace(job.script.after) if job.after else _EMPTY


def own_commands(job: StepContext, upload: Upload) -> list[Call]:
    """The commands that are written in the job, and not in a tracked file or for its wrapper."""
    return [call for call in traced(job, upload).commands() if is_own(call, job)]


def is_own(call: Call, job: StepContext) -> bool:
    """Whether it is written in the job's `before` or `commands`."""
    found = None if call.place.file else job.script.item_at(call.place.line)
    return bool(found and found[0].path[:1] in (("before",), ("commands",)))


def position(call: Call | Unread, job: StepContext, upload: Upload, field: str = "") -> Position:
    """The line of a tracked script, or else the job's item. `field` is "after" for that script."""
    file, number, offset = call.place
    if file and upload.tree and (source := read_source(upload.tree, file)):
        return Position(Line(source, *source.position(offset)))
    script = job.script.after if field == "after" else job.script
    if not (found := script.item_at(number)):
        return Position(job.at())
    (path, _), index = found
    name, written = call.name if isinstance(call, Call) else "", job.lines.get(path, "")
    line = "".join(written.split("\n")[index : index + 1])
    rest = line[max(line.find(name), 0) :].strip()
    return Position(job.at(*path), name if written.count(name) == 1 else rest)


def summary(call: Call) -> str:
    """The program and its first target. Options are left out, since they may hold a secret."""
    plain = (
        word
        for before, word in zip(call.texts, call.texts[1:], strict=False)
        if not word.startswith("-") and not before.startswith("--") and not set(word) & set("= ")
    )
    return f"{call.name or call.words[0].text} {next(plain, '')}".strip()


def may_be_made(path: str, files: Files, calls: Sequence[Call]) -> bool:
    """Whether one of a job's calls may put files there that the repository does not have."""
    made = [(call, word) for call in calls for word in call.outputs]
    made += ((c, word) for c in calls if c.name not in _MAKE_NO_FILES for word in c.arguments)
    missing = [above for above in upwards(path) if not files.exists(above)]
    if not missing:  # files may be copied into the folder
        return any(call.path(word) == path for call, word in made)
    names = {name for _, word in made for name in word.text.removesuffix(".git").split("/")}
    return base_name(missing[-1]) in names or files.is_ignored_by_git(path)
