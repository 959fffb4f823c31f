"""Finding out what changed, from git or from a list. A failure is never read as "no changes"."""

from __future__ import annotations

import codecs
import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pipegen.buildkite.build import Build
from pipegen.buildkite.schema import Schema
from pipegen.catalog.history import files_at
from pipegen.findings import PipegenError, counted, refusal
from pipegen.git import GitError, Repository
from pipegen.project import Project
from pipegen.selection.base import BaseFinder, NoBaseError
from pipegen.selection.request import Change

# Without renames, so that a moved file counts under both of its names.
_EVERY_PATH = ("-z", "--no-renames", "--ignore-submodules=dirty")
_STATUS_COLUMN = re.compile(r"[ACDMRTUX][0-9]*\t")
_QUOTED = re.compile(r'"((?:[^"\\]|\\[abfnrtv"\\]|\\[0-3][0-7]{2})*)"')


def change_from_git(
    project: Project, schema: Schema, folder: Path, build: Build, base: str | None, *, fetch: bool
) -> Change:
    """From the base to the work tree, which is also where the catalogue is read from."""
    notes: list[str] = []
    try:
        repository = Repository.around(folder)
        finder = BaseFinder(repository, fetch=fetch)
        notes = finder.notes
        commit, title = finder.find(build, base)
        files = _changed_files(repository, commit)
    except (GitError, NoBaseError) as error:
        return Change(None, tuple(notes), doubt=f"the changed files are unknown: {error}")
    change = Change(files, (*notes, f"{counted(len(files), 'file')} changed since {title}"))
    try:
        return replace(change, before=_project_at(repository, commit, project, schema))
    except GitError as error:
        fault = str(error)
    except PipegenError as error:
        fault = error.findings[0].message
    return replace(change, doubt=f"the catalogue at {commit[:12]} does not load: {fault}")


def change_from_list(name: str, content: bytes, folder: Path) -> Change:
    """`folder` is where the list's paths are likely to start."""
    files = _listed_files(name, content)
    change = Change(files, (f"{counted(len(files), 'file')} changed, as listed in {name}",))
    if line := next((path for path in files if _holds_several_paths(path, folder)), None):
        return replace(change, doubt=f'{name} seems not to have one path a line: "{line[:80]}"')
    return change


def normalized(name: str, paths: Iterable[str]) -> tuple[str, ...]:
    result = tuple(dict.fromkeys(map(posixpath.normpath, paths)))
    if outside := next((path for path in result if path.split("/")[0] in ("", ".", "..")), None):
        message = f'{name} lists "{outside}"; paths must start at the top of the repository'
        raise refusal("bad-path", message)
    return result


def _holds_several_paths(line: str, folder: Path) -> bool:
    """`echo $files` writes `docs/a.md src/b.py`, which would count as one file under docs/."""
    later_words = re.findall(r"[^\s,]+", line)[1:]
    names_a_file = any(os.path.lexists(folder / word) for word in later_words)
    return names_a_file and not os.path.lexists(folder / line)


def _listed_files(name: str, content: bytes) -> tuple[str, ...]:
    """One path a line, as `git diff --name-only` prints them, or paths that end in NUL."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", "replace").encode()
    text = os.fsdecode(content.removeprefix(codecs.BOM_UTF8))
    if "\0" in text:
        paths = text.split("\0")
    else:
        paths = [path for line in re.split("[\r\n]", text) for path in _paths_in(line.strip())]
    return normalized(name, [path for path in paths if path.strip()])


def _paths_in(line: str) -> list[str]:
    paths = line.split("\t")[1:] if _STATUS_COLUMN.match(line) else [line]
    return [_unquoted(path) for path in paths]


def _unquoted(path: str) -> str:
    """Git quotes and escapes a name that is not plain ASCII."""
    if not (quoted := _QUOTED.fullmatch(path)):
        return path
    return os.fsdecode(os.fsencode(quoted[1]).decode("unicode_escape").encode("latin-1"))


def _changed_files(repository: Repository, commit: str) -> tuple[str, ...]:
    # `git diff` could do both at once, but it may rewrite the index.
    committed = repository.paths(
        "diff-tree", "-r", "--name-only", *_EVERY_PATH, commit, "HEAD", "--"
    )
    edited = repository.paths("status", "--porcelain", "--untracked-files=no", *_EVERY_PATH)
    return tuple(sorted({*committed, *(entry[len("XY ") :] for entry in edited)}))


def _project_at(repository: Repository, commit: str, project: Project, schema: Schema) -> Project:
    if not project.files.root.resolve().is_relative_to(repository.top):
        return project
    files = files_at(repository, commit, project.files.root)
    return project if files.contents == project.files.contents else Project.load(files, schema)
