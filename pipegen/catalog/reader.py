"""Catalogue YAML: stricter than the agent's, and it never changes how a value was spelt."""

from __future__ import annotations

from typing import Any

from pipegen import limits
from pipegen.findings import Finding
from pipegen.source import Source, over_limit
from pipegen.yaml.reader import MERGE, Entry, YamlReader
from pipegen.yaml.scalars import as_text, typed


class Unquoted(str):
    """A scalar such as `3.10`, `010`, `True` or `~`, which typing would respell.

    It is text until a field that wants no text asks what it means.
    """

    __slots__ = ()

    @property
    def meaning(self) -> Any:
        return typed(str(self))


def is_null(value: Any) -> bool:
    return value is None or (type(value) is Unquoted and value.meaning is None)


def read_catalog_file(source: Source, findings: list[Finding]) -> Any:
    """The file's one document, without the `x-` keys that only hold anchors."""
    reader = _CatalogReader(source, findings)
    documents = [document for document in reader.documents() if not is_null(document)]
    if len(documents) > 1:
        separator = source.text.rfind("\n---") + 1
        reader.refuse(separator, "a second YAML document; a catalogue file holds one")
    document = documents[0] if documents else {}
    if not isinstance(document, dict):
        return document
    return {key: value for key, value in document.items() if not key.startswith("x-")}


class _CatalogReader(YamlReader):
    def __init__(self, source: Source, findings: list[Finding]) -> None:
        super().__init__(source)
        self._findings = findings
        self._repeats = 0

    def plain(self, text: str) -> Any:
        value = typed(text)
        if type(value) is str:
            return value
        respelt = repr(value) if type(value) is float else as_text(value)
        return value if respelt == text else Unquoted(text)

    def quoted(self, event: Any) -> Any:
        if "\0" in event.value:
            self.refuse(event.start_mark.index, "a NUL character cannot reach a job")
        return event.value

    def tagged(self, event: Any) -> Any:
        if event.tag.startswith("!"):
            self.refuse(event.start_mark.index, 'YAML drops a leading "!word"; quote this text')
        return super().tagged(event)

    def key(self, value: Any, offset: int) -> Any:
        return repr(value) if isinstance(value, float) else super().key(value, offset)

    def mapping(self, entries: list[Entry]) -> Any:
        result = super().mapping(entries)
        first_offsets: dict[Any, int] = {}
        for key, _, offset in entries:
            if (first := first_offsets.setdefault(key, offset)) != offset and key is not MERGE:
                self._repeats += 1
                if self._repeats > limits.FAULTS:
                    raise over_limit(self.source.name, f"{limits.FAULTS} repeated keys")
                message = (
                    f'"{key}" is repeated; it is first on line {self.source.position(first)[0]}'
                )
                position = self.source.position(offset)
                self._findings.append(self.source.finding(*position, "repeated-key", message))
        return result
