"""Every finding about some pipeline files."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from pipegen.buildkite.schema import Schema
from pipegen.data import KeyPath, without
from pipegen.findings import Finding, in_order
from pipegen.repository.tree import Tree
from pipegen.rules.collector import Collector
from pipegen.rules.facts.pipeline_files import keys_of, sibling_keys
from pipegen.rules.lint import dialects, structure
from pipegen.rules.lint.comments import Comments
from pipegen.rules.lint.reading import Document, read_pipelines
from pipegen.rules.model import Line, StepContext
from pipegen.rules.registry import all_rules
from pipegen.rules.subjects import of_document
from pipegen.text.secrets import redacted
from pipegen.text.source import Source
from pipegen.yaml.location import Location


def lint(sources: Mapping[Source, Tree | None], schema: Schema) -> list[Finding]:
    """Each file comes with the files of its repository, if they are known."""
    findings: list[Finding] = []
    faults: dict[Source, list[Finding]] = {source: [] for source in sources}
    by_source = {source: list(read_pipelines(source, faults[source])) for source in sources}
    everything = [document.data for own in by_source.values() for document in own]
    given_keys = {key for data in everything for key, _ in keys_of(data)}

    @cache
    def keys_near(folder: Path | None) -> set[str]:
        return given_keys | sibling_keys(folder) if folder else given_keys

    for source, documents in by_source.items():
        path = Path(source.name)
        keys = partial(keys_near, path.parent if path.is_file() else None)
        file = _File(source, documents, sources[source])
        findings += file.findings(faults[source], schema, keys)
    return redacted(in_order(findings), everything)


class _File:
    def __init__(self, source: Source, documents: Sequence[Document], tree: Tree | None) -> None:
        self._source = source
        self._documents = documents
        self._tree = tree
        self._comments = Comments(source, documents)

    def findings(
        self, faults: Sequence[Finding], schema: Schema, keys: Callable[[], Collection[str]]
    ) -> Iterator[Finding]:
        """`faults` were found while reading the file."""
        for finding in (*faults, *_repeated_keys(self._documents)):
            yield from self._unless_silenced(finding)
        warnings = (rule.name for rule in all_rules() if not rule.stops_upload)
        collector = Collector(dict.fromkeys(warnings, "warning"), self._silencing)
        for document in self._documents:
            for problem in structure.problems(document.data, document.dialect, schema, keys):
                finding = document.locate(problem.path).report(problem)
                step = document.locate(_step_path(problem.path))
                yield from self._unless_silenced(finding, [step] if step.path else [])
            uploaded = without(document.data, *document.dialect.top_level_keys)
            upload = of_document(uploaded, document.locate, self._tree)
            subjects = list(dialects.as_they_run(upload, document.dialect))
            upload = replace(upload, subjects=subjects, other_keys=keys)
            for rule in all_rules():
                if rule.check:
                    rule.check(upload, collector.reporter(rule))
        yield from collector.findings()
        if self._documents:
            yield from self._comments.mistakes(has_tree=self._tree is not None)

    def _silencing(self, rule: str, place: Line, steps: Sequence[StepContext]) -> list[Line]:
        return self._comments.silencing(rule, place, (step.at() for step in steps))

    def _unless_silenced(self, finding: Finding, steps: Sequence[Location] = ()) -> list[Finding]:
        place = Line(self._source, finding.line)
        return [] if self._comments.silencing(finding.rule, place, steps) else [finding]


def _step_path(path: KeyPath) -> KeyPath:
    """The innermost step that holds the path, or the top of the document."""
    return (*path[:2], *_step_path(path[2:])) if path[:1] == ("steps",) and len(path) > 1 else ()


def _repeated_keys(documents: Sequence[Document]) -> Iterator[Finding]:
    """The documents of a file share one build, so their keys must differ."""
    taken: dict[str, Location] = {}
    for document in documents:
        own = {
            key: document.locate((*step.path, step.spelling("key")))
            for key, step in keys_of(document.data)
        }
        for key, location in own.items():
            if (first := taken.setdefault(key, location)) is not location:
                message = f'the key "{key}" is already taken at {first}; keys are build-wide'
                yield location.finding("duplicate-key", message)
