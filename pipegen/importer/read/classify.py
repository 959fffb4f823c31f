"""Decide what each file of a folder is: a pipeline, a bootstrap that uploads some, or neither."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from pipegen.dialects import TABLE_FILES, config_of, is_config
from pipegen.findings import PipegenError, refusal
from pipegen.importer.model import ImportTarget
from pipegen.importer.names import words
from pipegen.importer.read.files import BOOTSTRAP, CONFIG, LEFT_OUT, PIPELINE, File
from pipegen.yaml.reader import read_documents

LEVELS = ("ready", "premerge", "merge", "postmerge", "daily", "nightly", "weekly", "monthly")
NO_LEVEL = "its path names no level; see --as"

_PLATFORMS = {
    **{name: name for name in ("cuda", "amd", "intel", "npu", "tpu", "cpu")},
    "nvidia": "cuda",
    "rocm": "amd",
    "xpu": "intel",
    "ascend": "npu",
}
_COMMON_WORDS = {
    "pipeline",
    "test",
    "tests",
    "ci",
    "gpu",
    BOOTSTRAP,
    "upload",
    "steps",
    *_PLATFORMS,
}


@dataclass(frozen=True)
class FileNaming:
    """Finds the platform and the level in a file's path."""

    platforms: Collection[str]
    levels: Collection[str]
    """The project's own. A path may name these as well as the usual ones."""
    options: ImportTarget
    """`--platform` and `--level`. Either may be empty."""

    def named_by(self, path: PurePosixPath) -> ImportTarget:
        own = {name: name for name in (*self.platforms, self.options.platform) if name}
        levels = {name: name for name in (*LEVELS, *self.levels)}
        return ImportTarget(_name_in(path, _PLATFORMS | own), _name_in(path, levels))

    def target_of(self, path: PurePosixPath) -> ImportTarget:
        """Both options together outrank the path. One alone only fills a gap."""
        named = self.options if all(self.options) else self.named_by(path)
        return ImportTarget(
            named.platform or self.options.platform, named.level or self.options.level
        )


def classify(
    files: Sequence[File], naming: FileNaming, given: Mapping[File, ImportTarget | None]
) -> list[File]:
    """`given` is what the user says that some files are. None leaves a file out."""
    has_config = any(is_config(file.source) for file in files)
    found = [
        as_given(file, given[file])
        if file in given
        else _by_itself(file, naming, files, has_config)
        for file in files
    ]
    candidates = [file for file in found if file.role == PIPELINE]
    bootstraps = [file for file in found if file.role == BOOTSTRAP]
    uploaded = {file for bootstrap in bootstraps for file in bootstrap.uploads(candidates)}
    pipelines = [_among_others(file, candidates, uploaded, naming) for file in candidates]
    imported = [file for file in pipelines if file.role == PIPELINE]
    decided = {f.source: f for f in (*found, *pipelines, *_with_platforms(bootstraps, imported))}
    return [decided[file.source] for file in files]


def as_given(file: File, target: ImportTarget | None) -> File:
    if target is None:
        return file.left_out("as you asked")
    if target.level == BOOTSTRAP:
        return replace(file, role=BOOTSTRAP, targets=[target], is_given=True)
    targets = dialect_targets(file, *target) or [target]
    return replace(file, role=PIPELINE, targets=targets, is_given=True)


def dialect_targets(file: File, platform: str, level: str) -> list[ImportTarget]:
    """Where the file's steps go, if its dialect decides that."""
    found = (
        target
        for dialect in file.dialects
        for target in dialect.targets(
            _PLATFORMS.get(dialect.platform, dialect.platform) or platform, level
        )
    )
    return [ImportTarget(*target) for target in dict.fromkeys(found)]


def level_named_after(path: PurePosixPath) -> str:
    return "-".join(_telling_words(path) or words(path.stem))


def _by_itself(file: File, naming: FileNaming, files: Sequence[File], has_config: bool) -> File:
    """The file's role by its own path and content. A pipeline's target may still lack a part."""
    if file.role != LEFT_OUT or file.remark:
        return file
    if role := next((role for role, name in TABLE_FILES.items() if name == file.path.name), None):
        return replace(file, role=role)
    if is_config(file.source):
        return replace(file, role=CONFIG)
    target = naming.target_of(file.path)
    try:
        read_documents(file.source)
    except PipegenError:
        if target.level or config_of(file.source):
            raise  # most likely it has tests, and they must not get lost
        return file.left_out("it is not valid YAML")
    if not file.steps:
        return file.left_out("it has no steps")
    if targets := dialect_targets(file, *naming.options):
        return replace(file, role=PIPELINE, targets=targets, is_given=True)
    if has_config:
        return file.left_out("the generator's configuration does not list it; see --as")
    has_tests = naming.named_by(file.path).level or any(step.kind == "group" for step in file.steps)
    if not has_tests and file.uploads(files):
        return replace(file, role=BOOTSTRAP)
    if target.level and not target.platform:
        raise refusal("import-target", f"{file.source.name} names no platform; pass --platform")
    return replace(file, role=PIPELINE, targets=[target])


def _among_others(
    file: File, candidates: Sequence[File], uploaded: Collection[File], naming: FileNaming
) -> File:
    """Decide what the path alone cannot. A bootstrap uploads the files in `uploaded`."""
    if file.is_given or all(naming.options):
        return file
    platform, level = file.targets[0]
    if level:
        # A copy in a subfolder, such as an expected output, is not a second part of the pipeline.
        depth = min(len(other.path.parts) for other in candidates if other.targets == file.targets)
        is_copy = len(file.path.parts) > depth
        return file.left_out(f"another file is {platform}/{level}; see --as") if is_copy else file
    with_tests = [
        other
        for other in candidates
        if platform in other.platforms
        and (other.targets[0].level or other in uploaded or not _telling_words(other.path))
    ]
    if platform and with_tests == [file]:
        level, remark = next(iter(naming.levels), LEVELS[0]), "a guess: its path names no level"
    elif platform and file in uploaded:
        level, remark = level_named_after(file.path), "the level is named after the file"
    else:
        return file.left_out(NO_LEVEL if platform else "its path names no platform; see --as")
    return replace(file, targets=[ImportTarget(platform, level)], remark=remark)


def _with_platforms(bootstraps: Sequence[File], pipelines: Sequence[File]) -> list[File]:
    """Each platform has one bootstrap: the one that the user names, or with the plainest name."""
    result: list[File] = []
    for file in sorted(bootstraps, key=lambda f: (not f.is_given, len(_telling_words(f.path)))):
        uploaded = file.uploads(pipelines)
        platforms = file.platforms or [name for other in uploaded for name in other.platforms]
        taken = {name for other in result for name in other.platforms}
        if not platforms:
            is_entry = file.uploads(bootstraps)
            reason = "it only starts a bootstrap" if is_entry else "it uploads no imported file"
            result.append(file.left_out(f"{reason}; see --as"))
        elif free := [name for name in dict.fromkeys(platforms) if name not in taken]:
            result.append(replace(file, targets=[ImportTarget(name, BOOTSTRAP) for name in free]))
        else:
            result.append(file.left_out(f"another bootstrap of {platforms[0]}; see --as"))
    return result


def _telling_words(path: PurePosixPath) -> list[str]:
    """`release` in `test-release.yml`. A plain name such as `pipeline-intel.yml` has none."""
    return [word for word in words(path.stem) if word not in _COMMON_WORDS]


def _name_in(path: PurePosixPath, meanings: Mapping[str, str]) -> str:
    """What the file's name says, or else the nearest folder's. Empty if it says two things."""
    for part in (path.stem, *reversed(path.parts[:-1])):
        text = "-" + re.sub(r"[\W_]+", "-", part.lower()) + "-"
        named = {name for name in meanings if "-" + re.sub(r"[\W_]+", "-", name) + "-" in text}
        longest = {meanings[name] for name in named if not any(name in o for o in named - {name})}
        if longest:
            return longest.pop() if len(longest) == 1 else ""
    return ""
