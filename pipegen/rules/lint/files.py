"""Every finding about some pipeline files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pipegen.buildkite.schema import Schema
from pipegen.findings import Finding, in_order
from pipegen.rules.collector import Collector
from pipegen.rules.lint import dialects, structure
from pipegen.rules.lint.reading import Document, read_pipelines
from pipegen.rules.registry import all_rules
from pipegen.rules.subjects import of_document
from pipegen.secrets import redacted
from pipegen.source import Source
from pipegen.tree import Tree
from pipegen.yaml.location import Location


def lint(sources: Mapping[Source, Tree | None], schema: Schema) -> list[Finding]:
    """Each file comes with the files of its repository, if they are known."""
    findings: list[Finding] = []
    by_source = {source: list(read_pipelines(source, findings)) for source in sources}
    everything = [document.data for own in by_source.values() for document in own]
    keys = {key for data in everything for key, _ in structure.keys_of(data)}
    for source, documents in by_source.items():
        findings += _repeated_keys(documents)
        for document in documents:
            for problem in structure.problems(document.data, schema, keys):
                findings.append(document.locate(problem.path).report(problem))
            findings += _rule_findings(document, sources[source])
    return redacted(in_order(findings), everything)


def _rule_findings(document: Document, tree: Tree | None) -> Iterator[Finding]:
    upload = of_document(document.data, document.locate, tree)
    upload = replace(upload, subjects=list(map(dialects.as_it_runs, upload.subjects)))
    collector = Collector({rule.name: "warning" for rule in all_rules() if not rule.stops_upload})
    for rule in all_rules():
        if rule.check:
            rule.check(upload, collector.reporter(rule))
    return collector.findings()


def _repeated_keys(documents: Sequence[Document]) -> Iterator[Finding]:
    """The documents of a file share one build, so their keys must differ."""
    taken: dict[str, Location] = {}
    for document in documents:
        own = {
            key: document.locate((*step.path, step.spelling("key")))
            for key, step in structure.keys_of(document.data)
        }
        for key, location in own.items():
            if (first := taken.setdefault(key, location)) is not location:
                message = f'the key "{key}" is already taken at {first}; keys are build-wide'
                yield location.finding("duplicate-key", message)
