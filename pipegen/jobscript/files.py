"""The files behind a job's commands. A change to one of them may change what the job runs."""

from __future__ import annotations

import fnmatch
import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence

from pipegen.repository.tree import lineage
from pipegen.shell.calls import Call, Trace, Word
from pipegen.shell.make.recipes import MAKE_PROGRAMS, MAKEFILE_NAMES
from pipegen.shell.programs import is_pytest

_TASK_FILES = {
    **dict.fromkeys(MAKE_PROGRAMS, MAKEFILE_NAMES),
    "tox": ("tox.ini", "tox.toml"),
    "nox": ("noxfile.py",),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "pixi": ("pixi.toml", "pyproject.toml"),
    **dict.fromkeys(("invoke", "inv"), ("tasks.py",)),
    **dict.fromkeys(("hatch", "pdm", "poe"), ("hatch.toml", "pyproject.toml")),
}
"""Where task runners keep their commands. `make` counts here only if it cannot be followed."""
_READ_FILES = ("cat", "grep", "sed", "awk", "head", "tail", "cut", "sort", "jq", "yq", "xargs")
_MAKEFILE = re.compile(r"(?:.*/)?(?:GNU)?[Mm]akefile[.\w]*|.*\.mk")
_SHELL_FUNCTION = re.compile(r"\$[({]shell .*|!=.*")
_SCRIPT_IN_TEXT = re.compile(r"(?<![\w*./-])[\w*./-]*(?:[\w*]\.(?:mk|sh|bash|py)|Makefile[.\w]*)\b")


def files_behind(
    traces: Sequence[Trace], read: Callable[[str], str | None], tracked: Collection[str]
) -> set[str]:
    found = {path for trace in traces for path in trace.files}
    # What is not followed is searched for the names of scripts.
    texts = {
        path: "\n".join(_SHELL_FUNCTION.findall(read(path) or ""))
        for path in filter(_MAKEFILE.fullmatch, found)
    }
    for trace in traces:
        found.update(path for call in trace.commands() for path in _files_read(call))
        for call in trace.calls:
            found.update(program_files(call))
            texts |= {path: read(path) or "" for path in _task_files(call)}
    found.update(texts)
    waiting, searched = list(texts.items()), set[str]()
    for file, text in waiting:  # the list grows
        for path in _scripts_named(text, file, tracked):
            found.add(path)
            if path not in searched and not path.endswith(".py"):
                searched.add(path)
                waiting.append((path, read(path) or ""))
    return found


def program_files(call: Call) -> Iterator[str]:
    """A program that is named by its path, or as a Python module."""
    program, launcher = call.words[0], call.launchers[-1:]
    names = [program.text] if "/" in program.text or "." in call.name else []
    if launcher and Word("-m") in launcher[0].options and program.known:
        module = program.text.replace(".", "/")
        names = [f"{module}.py", f"{module}/__main__.py"]
    for name in names if program.known else ():
        yield from call.possible_paths(Word(name))


def _files_read(call: Call) -> Iterator[str]:
    """Such as a list of tests, or a file of variables."""
    words = list(call.inputs)
    if call.name in _READ_FILES:
        words += call.arguments
    elif is_pytest(call):
        words += (word.after(1) for word in call.arguments if word.text.startswith("@"))
    words += (word for each in call.launchers if each.name == "xargs" for word in each.options)
    return (path for word in words for path in call.possible_paths(word))


def _task_files(call: Call) -> Iterator[str]:
    """A task runner looks in its folder and above it, or where an option says."""
    for name in _TASK_FILES.get(call.name, ()):
        yield name
        yield from (f"{folder}/{name}" for folder in lineage(call.path(Word(".")) or "."))
        for path in (path for word in call.arguments for path in call.possible_paths(word)):
            is_named = posixpath.basename(path) == name or _MAKEFILE.fullmatch(path)
            yield path if is_named else f"{path}/{name}"


def _scripts_named(text: str, file: str, tracked: Collection[str]) -> Iterator[str]:
    """A name may start at the file's folder, at the top, or behind a variable."""
    for name in set(_SCRIPT_IN_TEXT.findall(text)):
        for folder in {posixpath.dirname(file), ""}:
            path = posixpath.normpath(posixpath.join(folder, name.lstrip("/")))
            if name.startswith("/") or ("*" in name and not name.endswith(".py")):
                yield from fnmatch.filter(tracked, f"*{name}" if name[0] == "/" else path)
            if path in tracked:
                yield path
