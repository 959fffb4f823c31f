"""What each file of a folder is: a pipeline, a bootstrap that uploads pipelines, or neither."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Literal

from pipegen.buildkite.steps import walk
from pipegen.data import listed
from pipegen.dialects.bootstrap import UPLOADER
from pipegen.dialects.tables import PATH_SETS_FILE, PRESETS_FILE
from pipegen.findings import PipegenError, refusal
from pipegen.importer.model import ImportTarget
from pipegen.text.source import Source
from pipegen.yaml.reader import read_documents
from pipegen.yaml.scalars import as_text

Role = Literal["pipeline", "bootstrap", "presets", "path sets", "left out"]

TABLES: dict[str, Role] = {PRESETS_FILE: "presets", PATH_SETS_FILE: "path sets"}
BOOTSTRAP = "bootstrap"
"""In `--as`, it stands in the place of a level."""
LEVELS = ("ready", "premerge", "merge", "postmerge", "daily", "nightly", "weekly", "monthly")

_PLATFORMS = {
    **{name: name for name in ("cuda", "amd", "intel", "npu", "tpu", "cpu")},
    "nvidia": "cuda",
    "rocm": "amd",
    "xpu": "intel",
    "ascend": "npu",
}
_USUAL_WORDS = frozenset({"pipeline", "test", "tests", "ci", BOOTSTRAP, "upload", "steps"})
_NO_LEVEL = "its path names no level; see --as"
_UPLOAD = re.compile(rf"\bpipeline\s+upload\b|\b{UPLOADER}\b")
_FILE_NAME = re.compile(r"[\w./-]+\.(?:ya?ml|json)\b")


@dataclass(frozen=True, eq=False)
class File:
    source: Source
    path: PurePosixPath
    """From the folder's own name down."""
    role: Role = "left out"
    target: ImportTarget = ImportTarget("", "")  # noqa: RUF009
    is_given: bool = False
    """Whether the user has said what it is."""
    remark: str = ""

    def left_out(self, reason: str) -> File:
        return replace(self, role="left out", remark=reason)

    def __str__(self) -> str:
        what = {"pipeline": str(self.target), "bootstrap": f"bootstrap of {self.target.platform}"}
        remark = f" ({self.remark})" if self.remark else ""
        return f"{what.get(self.role, self.role)}{remark}"


@dataclass(frozen=True)
class FileNaming:
    """What tells the platform and the level of a file."""

    platforms: Collection[str]
    levels: Collection[str]
    """Those of the project, which a path may name as well as the usual ones."""
    default: ImportTarget
    """For a path that names none. Either part may be empty."""

    def named_by(self, path: PurePosixPath) -> ImportTarget:
        platforms = _PLATFORMS | {
            name: name for name in (*self.platforms, self.default.platform) if name
        }
        levels = {name: name for name in (*LEVELS, *self.levels)}
        return ImportTarget(_nearest(path, platforms), _nearest(path, levels))


def classify(
    files: Sequence[File], naming: FileNaming, given: Mapping[File, ImportTarget | None]
) -> list[File]:
    """`given` is what the user says that some files are. None leaves a file out."""
    found = [_as_given(f, given[f]) if f in given else _by_path(f, naming, files) for f in files]
    named = [file for file in found if file.role == "pipeline"]
    scripts = (_scripts(file.source) for file in found if file.role == "bootstrap")
    uploaded = {file for own in scripts for file in uploaded_by("\n".join(own), named)}
    tests = [file for file in named if _is_tests(file, naming)]
    pipelines = [
        _among_others(file, named, tests, uploaded)
        if file.target.level
        else _with_guessed_level(file, tests, naming)
        for file in named
    ]
    imported = [file for file in pipelines if file.role == "pipeline"]
    bootstraps = _with_platforms([f for f in found if f.role == "bootstrap"], imported)
    decided = {file.source: file for file in (*found, *pipelines, *bootstraps)}
    return [decided[file.source] for file in files]


def uploaded_by(script: str, files: Sequence[File]) -> list[File]:
    """The files that a step's commands upload. A name fits best the path that ends most like it."""
    uploaded = []
    for name in _FILE_NAME.findall(script) if _UPLOAD.search(script) else ():
        parts = PurePosixPath(name).parts
        for length in range(len(parts), 0, -1):
            if fitting := [f for f in files if f.path.parts[-length:] == parts[-length:]]:
                uploaded += fitting
                break
    return uploaded


def _as_given(file: File, target: ImportTarget | None) -> File:
    if target is None:
        return file.left_out("as you asked")
    role: Role = "bootstrap" if target.level == BOOTSTRAP else "pipeline"
    return replace(file, role=role, target=target, is_given=True)


def _by_path(file: File, naming: FileNaming, files: Sequence[File]) -> File:
    if file.path.name in TABLES:
        return replace(file, role=TABLES[file.path.name])
    target = naming.named_by(file.path)
    try:
        scripts = _scripts(file.source)
    except PipegenError:
        if target.level:
            raise  # most likely it has tests, and they must not get lost
        return file.left_out("it is not valid YAML")
    if not scripts:
        return file.left_out("it has no steps")
    if not target.level and any(uploaded_by(script, files) for script in scripts):
        return replace(file, role="bootstrap")
    platform, level = (
        target.platform or naming.default.platform,
        target.level or naming.default.level,
    )
    if level and not platform:
        raise refusal("import-target", f"{file.source.name} names no platform; pass --platform")
    return replace(file, role="pipeline", target=ImportTarget(platform, level))


def _among_others(
    file: File, pipelines: Sequence[File], tests: Sequence[File], uploaded: Collection[File]
) -> File:
    """Settle what a pipeline's path alone cannot. `tests` are the files that surely hold tests."""
    depth = min(len(other.path.parts) for other in pipelines if other.target == file.target)
    # `--level` must not add a pipeline such as `release.yml` to the tests in `pipeline.yml`.
    rivals = [o for o in tests if o.target == file.target and len(o.path.parts) == depth]
    if rivals and file not in tests and file not in uploaded:
        return file.left_out(_NO_LEVEL)
    # A copy in a subfolder, such as an expected output, is no second part of the pipeline.
    if len(file.path.parts) > depth and not file.is_given:
        return file.left_out(f"another file is {file.target}; see --as")
    return file


def _with_guessed_level(file: File, tests: Sequence[File], naming: FileNaming) -> File:
    platform = file.target.platform
    if not platform or [other for other in tests if other.target.platform == platform] != [file]:
        return file.left_out(_NO_LEVEL)
    target = ImportTarget(platform, next(iter(naming.levels), LEVELS[0]))
    return replace(file, target=target, remark="a guess: its path names no level")


def _is_tests(file: File, naming: FileNaming) -> bool:
    """Whether the user or the path says so: it names a level, or is as plain as `pipeline.yml`."""
    return file.is_given or bool(naming.named_by(file.path).level) or not _unusual_words(file)


def _with_platforms(files: list[File], pipelines: Sequence[File]) -> list[File]:
    """Each platform has one bootstrap: the one that the user names, or with the plainest name."""
    result, taken = [], set()
    for file in sorted(files, key=lambda file: (not file.is_given, _unusual_words(file))):
        uploaded = uploaded_by("\n".join(_scripts(file.source)), pipelines)
        platforms = {file.target.platform} - {""} or {other.target.platform for other in uploaded}
        if len(platforms) != 1:
            what = "files of several platforms" if platforms else "no file with tests"
            result.append(file.left_out(f"it uploads {what}; see --as"))
        elif (platform := platforms.pop()) in taken:
            result.append(file.left_out(f"another bootstrap of {platform}; see --as"))
        else:
            taken.add(platform)
            result.append(replace(file, target=ImportTarget(platform, BOOTSTRAP)))
    return result


def _scripts(source: Source) -> list[str]:
    steps = (step for document in read_documents(source) for step in walk(document) if step.kind)
    return ["\n".join(map(as_text, listed(step.get("commands")))) for step in steps]


def _unusual_words(file: File) -> int:
    return len(set(re.split(r"[\W_]+", file.path.stem.lower())) - _USUAL_WORDS - _PLATFORMS.keys())


def _nearest(path: PurePosixPath, meanings: Mapping[str, str]) -> str:
    """What the file's name says, or else the nearest folder's. Empty if it says two things."""
    for part in (path.stem, *reversed(path.parts[:-1])):
        words = "-" + re.sub(r"[\W_]+", "-", part.lower()) + "-"
        named = {name for name in meanings if "-" + re.sub(r"[\W_]+", "-", name) + "-" in words}
        longest = {meanings[name] for name in named if not any(name in o for o in named - {name})}
        if longest:
            return longest.pop() if len(longest) == 1 else ""
    return ""
