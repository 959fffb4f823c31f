"""The files that an import looks at, and which of them upload which."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pipegen.buildkite.steps import Step, walk
from pipegen.catalog.files import YAML_SUFFIXES
from pipegen.data import grouped
from pipegen.dialects import TABLE_FILES, TABLE_FOLDERS, UPLOADERS, dialect_of
from pipegen.dialects.model import Dialect
from pipegen.findings import PipegenError, refusal, some_of
from pipegen.importer.model import ImportTarget
from pipegen.text.source import Source, decode, read_bytes
from pipegen.yaml.location import Location
from pipegen.yaml.reader import read_documents

PIPELINE, BOOTSTRAP, CONFIG, SCRIPT, LEFT_OUT = (
    "pipeline",
    "bootstrap",
    "the generator's configuration",
    "a script",
    "left out",
)

_UPLOAD = re.compile(
    "|".join([r"\bpipeline\s+upload\b", *(re.escape(u.program) for u in UPLOADERS)])
)
_VARIABLE = r"\\?\$+\{[^{}\n]*\}|\\?\$+\w+|\{\{[^{}\n]*\}\}"
_FILE_NAME = re.compile(rf"(?:[\w./*-]|{_VARIABLE}){{1,300}}\.(?:ya?ml|json)\b")
_COMMENT_LINE = re.compile(r"^[ \t]*#.*", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class File:
    source: Source
    path: PurePosixPath
    """It starts with the name of the imported folder."""
    role: str = LEFT_OUT
    """One of the constants above, or the role of a dialect's table."""
    targets: Sequence[ImportTarget] = ()
    is_given: bool = False
    """Whether the user has said what it is."""
    remark: str = ""

    def left_out(self, reason: str) -> File:
        return replace(self, role=LEFT_OUT, targets=(), remark=reason)

    @property
    def platforms(self) -> list[str]:
        return list(dict.fromkeys(target.platform for target in self.targets))

    @cached_property
    def dialects(self) -> list[Dialect]:
        documents = enumerate(read_documents(self.source))
        return [dialect_of(data, Location(self.source, (), index)) for index, data in documents]

    @cached_property
    def steps(self) -> list[Step]:
        return [step for dialect in self.dialects for step in walk(dialect.document) if step.kind]

    def uploads(self, files: Sequence[File]) -> list[File]:
        """Those of `files` that its steps upload."""
        found = (file for step in self.steps for file in uploaded_files(step.script, files))
        return list(dict.fromkeys(found))

    def __str__(self) -> str:
        what = {
            PIPELINE: ", ".join(map(str, self.targets)),
            BOOTSTRAP: f"bootstrap of {', '.join(self.platforms)}",
        }
        return what.get(self.role, self.role) + (f" ({self.remark})" if self.remark else "")


class FileName(NamedTuple):
    """The name of a YAML or JSON file in a script. It may hold variables."""

    text: str

    @property
    def pattern(self) -> str:
        return re.sub(_VARIABLE, "*", self.text)

    @property
    def is_computed(self) -> bool:
        return "*" in self.pattern

    def among(self, files: Sequence[File]) -> list[File]:
        """The files whose paths share the longest ending with the name."""
        parts = PurePosixPath(self.pattern).parts
        # Without its folder, a name such as `models/*.yml` would fit every file.
        fewest = 1 if parts[-1].rpartition(".")[0].strip("*") else 2
        for length in range(len(parts), fewest - 1, -1):
            if found := [file for file in files if _ends_with(file.path, parts[-length:])]:
                return found
        return []


def has_upload(script: str) -> bool:
    return bool(_UPLOAD.search(without_comments(script)))


def file_names(script: str) -> list[FileName]:
    return [FileName(text) for text in _FILE_NAME.findall(without_comments(script))]


def uploaded_names(script: str) -> list[FileName]:
    """A script that uploads may put the name in a variable first, so each name in it counts."""
    return file_names(script) if has_upload(script) else []


def uploaded_files(script: str, files: Sequence[File]) -> list[File]:
    return [file for name in uploaded_names(script) for file in name.among(files)]


def without_comments(script: str) -> str:
    return _COMMENT_LINE.sub("", script)


def files_in(folder: Path, skipped: Collection[Path]) -> Iterator[File]:
    """The YAML files, the JSON files with steps, and the shell scripts."""

    def fail(error: OSError) -> None:
        raise refusal("unreadable-file", f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=fail):
        visible = (name for name in folders if not name.startswith(".") or name == ".buildkite")
        folders[:] = sorted(name for name in visible if Path(parent, name).resolve() not in skipped)
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            inner = PurePosixPath(folder.resolve().name, path.relative_to(folder).as_posix())
            if path.suffix.lower() in YAML_SUFFIXES or (
                path.suffix == ".json" and b'"steps"' in read_bytes(path)
            ):
                yield File(decode(str(path), read_bytes(path)), inner)
            elif path.suffix in (".sh", ".bash") and path.is_file():
                yield from _script(path, inner)


def tables_near(folder: Path, files: Sequence[File]) -> Iterator[File]:
    """The dialects' tables that are near the folder and not among `files`."""
    for role, name in TABLE_FILES.items():
        nearby = filter(Path.is_file, (folder / place / name for place in TABLE_FOLDERS))
        if all(file.role != role for file in files) and (path := next(nearby, None)):
            yield File(decode(str(path), read_bytes(path)), PurePosixPath(name), role)


def described(files: Sequence[File]) -> Iterator[str]:
    """What each file is. A folder whose many files are all the same gets one line."""
    shown = (file for file in files if file.role != SCRIPT)
    for folder, own in grouped(shown, lambda file: Path(file.source.name).parent).items():
        if len(own) > 3 and len(set(map(str, own))) == 1:
            yield f"{folder}/ ({len(own)} files): {own[0]}"
        else:
            yield from (f"{file.source.name}: {file}" for file in own)


def names_of(files: Sequence[File]) -> str:
    return some_of([file.source.name for file in files], 4)


def _script(path: Path, inner: PurePosixPath) -> Iterator[File]:
    content = read_bytes(path)
    try:
        yield File(decode(str(path), content), inner, SCRIPT)
    except PipegenError as error:
        if b"upload" in content:
            yield File(Source(str(path), ""), inner).left_out(error.findings[0].message)


def _ends_with(path: PurePosixPath, patterns: Sequence[str]) -> bool:
    ending = path.parts[-len(patterns) :]
    return len(ending) == len(patterns) and all(map(fnmatchcase, ending, patterns))
