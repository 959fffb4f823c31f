"""The files of a project, in memory, so that they may come from a folder, git or an import."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from pipegen.findings import Finding, PipegenError, refusal
from pipegen.repository import transaction
from pipegen.text.source import Source, decode, read_bytes

YAML_SUFFIXES = (".yml", ".yaml")
TEMPLATE_SUFFIX = ".j2"
FOLDERS = ("platforms", "templates")
LOCK_FILE = "platforms/pipegen.lock"
TIMINGS_FILE = "platforms/timings.json"
ROOT_CANDIDATES = (".", ".buildkite")
STEP_TEMPLATE = r"""extends ["'][\w/]+\.yml\.j2|block (label|fields|run|extra) |macro step\("""
"""A pattern that only the template of a step holds."""

_SETTINGS_FILES = [f"platforms/pipegen{suffix}" for suffix in YAML_SUFFIXES]

# Lock and swap files of editors, and the `._name` companions that macOS leaves in archives.
_LITTER_PREFIXES = (".", "#", "~")
_MERGE_TOOL_MARKS = ("_BACKUP_", "_BASE_", "_LOCAL_", "_REMOTE_")

_BYTES_SEARCHED = 64 * 1024
_JOBS = rb'(?s)\bjobs"?\s*:.*\bcommands?"?\s*:'
_TEMPLATE = STEP_TEMPLATE.encode()
_NO_BACKUP = r"(?!.*(~|\.(md|bak|orig|rej|old|swp|disabled))$)"
# A pattern for the path, one for the content, and what to do.
_OVERLOOKED = (
    (rf"platforms/jobs/{_NO_BACKUP}.*", _JOBS, "the name of a job file ends in .yml"),
    (r"jobs/.*", _JOBS, "job files belong below platforms/jobs/"),
    (r"platforms/.*\.j2", _TEMPLATE, "templates belong in templates/, beside platforms/"),
    (r"templates/.*\.(ya?ml|jinja2?|tmpl|tpl)", _TEMPLATE, "a template's name ends in .yml.j2"),
)


@dataclass(frozen=True)
class ProjectFiles:
    root: Path
    """The folder that holds `platforms/`, as findings should show it."""
    contents: Mapping[str, bytes]
    """By path below the root, such as `platforms/amd.yml`."""
    others: tuple[str, ...] = field(default=(), compare=False)
    """Files on disk that are not part of the project, but may have been meant to be."""

    @classmethod
    def read(cls, root: Path, folders: Iterable[str] = FOLDERS) -> ProjectFiles:
        with transaction.locked(root, shared=True):
            if transaction.is_interrupted(root):
                message = f"a write to {root} was interrupted; run `pipegen check` to undo it"
                raise refusal("interrupted-write", message)
            found = [name for folder in folders for name in _walk(root, folder)]
            contents = {name: _read(root, name) for name in found if is_project_file(name)}
            found += [f"jobs/{path.name}" for path in root.glob("jobs/*.y*ml")]
            return cls(root, contents, tuple(name for name in found if name not in contents))

    @property
    def has_settings(self) -> bool:
        return not self.contents.keys().isdisjoint(_SETTINGS_FILES)

    def names(self, folder: str) -> list[str]:
        """The YAML files or templates at any depth below `folder`, in reading order."""
        below = {name for name in self.contents if name.startswith(f"{folder}/")}
        return sorted(below - {TIMINGS_FILE}, key=lambda name: name.split("/"))

    def source(self, name: str) -> Source:
        return decode((self.root / name).as_posix(), self.contents[name])


def is_project_file(name: str) -> bool:
    """Whether a path below a project's root is part of the project."""
    path = PurePosixPath(name)
    return name == TIMINGS_FILE or (_has_project_suffix(path) and not _is_litter(path))


def is_job_file(name: str) -> bool:
    """`name` is the path of a project file below the root."""
    return name.lower().startswith("platforms/jobs/")


def is_passed_over(name: str) -> bool:
    """Whether a path would be a project file, but its name marks it as a backup or as litter."""
    path = PurePosixPath(name)
    return _has_project_suffix(path) and _is_litter(path)


def _has_project_suffix(path: PurePosixPath) -> bool:
    if path.parts[0] == "templates":
        return path.suffix == TEMPLATE_SUFFIX
    return path.parts[0] == "platforms" and path.suffix.lower() in YAML_SUFFIXES


def _is_litter(path: PurePosixPath) -> bool:
    is_backup = any(mark in path.stem for mark in _MERGE_TOOL_MARKS) and path.stem[-1].isdigit()
    return is_backup or any(part.startswith(_LITTER_PREFIXES) for part in path.parts)


def overlooked(files: ProjectFiles) -> Iterator[Finding]:
    """Warn about a file that is written for pipegen, but has the wrong suffix or folder."""
    for name in files.others:
        for place, content, advice in _OVERLOOKED:
            if re.fullmatch(place, name) and re.search(content, _start_of(files.root / name)):
                message = f"pipegen does not read this file; {advice}"
                yield Finding(
                    (files.root / name).as_posix(), 1, 1, "warning", "stray-file", message
                )
                break


def _start_of(path: Path) -> bytes:
    """Empty if the file cannot be read: it is not part of the project."""
    with suppress(PipegenError):
        return read_bytes(path)[:_BYTES_SEARCHED]
    return b""


def find_root(start: Path) -> Path | None:
    """The nearest project at or above `start`."""
    start = start.resolve()
    for folder in (start, *start.parents):
        for root in (folder / candidate for candidate in ROOT_CANDIDATES):
            if any((root / name).is_file() for name in _SETTINGS_FILES):
                return root
    return None


def settings_path(start: Path) -> Path:
    """The settings of the nearest project. Without a project, where they would be."""
    root = find_root(start) or Path()
    paths = [root / name for name in _SETTINGS_FILES]
    return next(filter(Path.is_file, paths), paths[0])


def require_root(start: Path) -> Path:
    if root := find_root(start):
        return root
    raise refusal(
        "no-project",
        f"no platforms/pipegen.yml or .buildkite/platforms/pipegen.yml in or above "
        f"{start.resolve()}; start a project with `pipegen init`",
    )


def _walk(root: Path, folder: str, ancestors: tuple[Path, ...] = ()) -> Iterator[str]:
    """Links are followed, and a folder that cannot be listed is an error: either may hold jobs."""
    try:
        path = (root / folder).resolve()
        if not path.is_dir() or path in ancestors:
            return
        entries = [(f"{folder}/{entry.name}", entry.is_dir()) for entry in path.iterdir()]
    except (OSError, RuntimeError) as error:
        raise refusal("unreadable-file", f"cannot read {root / folder}: {error}") from None
    for name, is_folder in entries:
        if is_folder and not PurePosixPath(name).name.startswith(_LITTER_PREFIXES):
            yield from _walk(root, name, (*ancestors, path))
        elif is_project_file(name) or not _is_litter(PurePosixPath(name)):
            yield name


def _read(root: Path, name: str) -> bytes:
    path = root / name
    content = read_bytes(path)
    if name.startswith("templates/") and not path.resolve().is_relative_to(
        root.resolve() / "templates"
    ):
        raise refusal("template", f"{path} links to a file outside the templates folder")
    return content
