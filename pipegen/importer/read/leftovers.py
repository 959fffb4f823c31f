"""Find what the old CI does outside the imported steps, so that the to-do list can name it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from pipegen.buildkite.interpolation import has_variables, variables
from pipegen.data import strings_with
from pipegen.dialects.model import ToDo
from pipegen.findings import counted, some_of
from pipegen.importer.model import SourcePipeline, SourceStep
from pipegen.importer.read.classify import NO_LEVEL
from pipegen.importer.read.files import (
    PIPELINE,
    SCRIPT,
    File,
    file_names,
    has_upload,
    names_of,
    uploaded_files,
    uploaded_names,
    without_comments,
)

_SETS = re.compile(r"(?m)(?:^|(?<=[\s;&|(]))(?:export[ \t]+|(?=\w+=))(\w+)")
_SOURCES = re.compile(r"(?m)^[ \t]*(?:source|\.)[ \t].*?([\w.-]+\.(?:ba)?sh)\b")


def leftovers(pipelines: Sequence[SourcePipeline], files: Sequence[File]) -> Iterator[ToDo]:
    steps = [step for pipeline in pipelines for step in pipeline.jobs()]
    scripts = [file for file in files if file.role == SCRIPT]
    for step in steps:
        yield from _remaining_uploads(step, files, [s for s in scripts if _runs(step, s)])
    imported = [file for file in files if file.role == PIPELINE]
    read_by_upload = _variables_of(pipelines)
    for script in scripts:
        lines = _lines_that_name(imported, script)
        if lines:
            text = "the script uploads imported files; what else it does is not carried over"
            yield ToDo(f"{script.source.name}:{some_of(lines, 8).replace(', ', ',')}", text)
        if lines or has_upload(script.source.text):
            sourced = _SOURCES.findall(script.source.text)
            for each in (script, *(each for each in scripts if each.path.name in sourced)):
                yield from _variables_set_by(each, read_by_upload)
    uploaded = {file for step in steps for file in uploaded_files(step.script, files)}
    if unplaced := [f for f in files if f.remark == NO_LEVEL and f not in uploaded]:
        yield ToDo(
            "",
            f"{counted(len(unplaced), 'file')} with steps stayed out ({names_of(unplaced)});"
            " import one, or a folder of them, with --as PATH=PLATFORM/LEVEL",
        )


def _remaining_uploads(
    step: SourceStep, files: Sequence[File], scripts: Sequence[File]
) -> Iterator[ToDo]:
    """An imported step that uploads still does so. `scripts` are those that it runs."""
    subject = f'"{step.step.title}" ({step.location})'
    uploaded = uploaded_files(step.script, files)
    if imported := [file for file in uploaded if file.role == PIPELINE]:
        text = f"still uploads {names_of(imported)}, whose steps are imported too and may run twice"
        yield ToDo(subject, f"{text}; delete this job, and give those its conditions")
    elif names := ", ".join(name.text for name in uploaded_names(step.script)):
        yield ToDo(subject, f"still uploads {names}; keep what it uploads")
    elif has_upload(step.script):
        yield ToDo(subject, "still uploads steps that import cannot see; keep what it uploads")
    for script in (script for script in scripts if has_upload(script.source.text)):
        advice = "keep what it uploads, or import that and delete this job"
        yield ToDo(subject, f"still uploads steps through {script.source.name}; {advice}")


def _lines_that_name(files: Sequence[File], script: File) -> list[int]:
    lines = enumerate(script.source.lines if "upload" in script.source.text else (), 1)
    return [n for n, line in lines if any(name.among(files) for name in file_names(line))]


def _variables_set_by(script: File, read_by_upload: set[str]) -> Iterator[ToDo]:
    source, first_lines = script.source, dict[str, int]()
    for number, line in enumerate(source.lines, 1):
        for name in _SETS.findall(without_comments(line)):
            first_lines.setdefault(name, number)
    if names := [
        f"${name} (line {line})" for name, line in first_lines.items() if name in read_by_upload
    ]:
        advice = "set them where `pipegen upload` runs, or make `variants` of their values"
        yield ToDo(source.name, f"the script sets {', '.join(names)} for the steps; {advice}")


def _variables_of(pipelines: Sequence[SourcePipeline]) -> set[str]:
    """The variables that the upload expands in the pipelines."""
    texts = (text for own in pipelines for _, text in strings_with("$", own.as_document()))
    return {variable.name for text in texts if has_variables(text) for variable in variables(text)}


def _runs(step: SourceStep, script: File) -> bool:
    words = without_comments(step.script).split()
    return any(word.strip("'\"").rpartition("/")[2] == script.path.name for word in words)
