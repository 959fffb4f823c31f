"""A file's YAML documents, each of which is one upload."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from pipegen import limits
from pipegen.buildkite.steps import walk
from pipegen.catalog.buildkite_fields import PipelineFields
from pipegen.data import KeyPath, copied
from pipegen.dialects import dialect_of
from pipegen.dialects.model import Dialect
from pipegen.findings import Finding, PipegenError, nearest
from pipegen.text.source import Source, over_limit
from pipegen.yaml.location import Location
from pipegen.yaml.reader import YamlReader

_TOP_LEVEL = ("steps", *PipelineFields.buildkite_names())
_SURELY_A_TYPO = 0.8


class Document(NamedTuple):
    data: dict[str, Any]
    """A copy with no shared parts, and with `steps` even if the file is a bare list."""
    location: Location
    is_bare_list: bool
    dialect: Dialect

    def locate(self, path: KeyPath) -> Location:
        return self.location.at(*path[self.is_bare_list :])


def read_pipelines(source: Source, findings: list[Finding]) -> Iterator[Document]:
    reader = YamlReader(source)
    try:
        documents = reader.documents()
    except PipegenError as error:
        findings += error.findings
        return
    for key, offset, line in reader.repeats[: limits.FAULTS]:
        message = f'"{key}" is given again, so the one at line {line} is ignored'
        position = source.position(offset)
        findings.append(source.finding(*position, "repeated-field", message, "warning"))
    if _has_too_many_steps(documents):
        findings += over_limit(source.name, f"{limits.JOBS:,} steps").findings
        return
    if not documents:
        findings.append(source.finding(1, 1, "no-steps", "the file has no steps", "warning"))
    for index, data in enumerate(documents):
        location = Location(source, (), index)
        if isinstance(data, dict):
            findings += _top_level_findings(data, location)
        if isinstance(data, dict | list):
            own = copied({"steps": data} if isinstance(data, list) else data)
            try:
                yield Document(own, location, isinstance(data, list), dialect_of(own, location))
            except PipegenError as error:  # in a file that the dialect needs
                findings += error.findings
        else:
            advice = "; remove the stray ---" if data is None else ""
            message = f"a pipeline is a map with steps, or a list of steps{advice}"
            findings.append(location.finding("no-steps", message))


def _has_too_many_steps(documents: list[Any]) -> bool:
    steps = (step for data in documents for step in walk(data))
    return len(documents) > limits.JOBS or any(islice(steps, limits.JOBS, None))


def _top_level_findings(data: dict[str, Any], location: Location) -> Iterator[Finding]:
    """Buildkite ignores a misspelt top-level key. Unknown keys that hold anchors are fine."""
    absent = [name for name in _TOP_LEVEL if name not in data]
    for name in data:
        may_be_typo = name not in _TOP_LEVEL and name[:1].isalpha() and not name.startswith("x-")
        if may_be_typo and (meant := nearest(name, absent, _SURELY_A_TYPO)):
            place, absent = location.at(name), [other for other in absent if other != meant]
            message = f'Buildkite ignores "{name}"; did you mean "{meant}"?'
            if meant == "steps":
                yield place.finding("unknown-field", message, on_key=True)
            elif "&" not in place.source.lines[place.position(on_key=True)[0] - 1]:
                yield place.finding("unknown-field", message, "warning", on_key=True)
    if "steps" in absent:
        yield location.finding("no-steps", "the pipeline has no steps", "warning")
