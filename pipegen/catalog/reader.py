"""Catalogue YAML: stricter than the agent's, and it never changes how a value was spelt."""

from __future__ import annotations

from typing import Any

from pipegen import limits
from pipegen.findings import Finding
from pipegen.text.source import Source, over_limit
from pipegen.yaml.reader import YamlReader
from pipegen.yaml.scalars import as_text, typed


class Unquoted(str):
    """A scalar such as `3.10`, `010`, `True` or `~`, whose spelling would change if it were typed.

    It stays text. A field that needs a number, a flag or null reads `meaning`.
    """

    __slots__ = ()

    @property
    def meaning(self) -> Any:
        return typed(str(self))


def is_null(value: Any) -> bool:
    return value is None or (type(value) is Unquoted and value.meaning is None)


def read_catalog_file(source: Source, findings: list[Finding]) -> Any:
    """The file's one document, without the `x-` keys that only hold anchors."""
    reader = _CatalogReader(source)
    documents = [document for document in reader.documents() if not is_null(document)]
    for key, offset, line in reader.repeats[: limits.FAULTS]:
        message = f'"{key}" is repeated; it is first on line {line}'
        findings.append(source.finding(*source.position(offset), "repeated-key", message))
    if len(reader.repeats) > limits.FAULTS:
        raise over_limit(source.name, f"{limits.FAULTS} repeated keys")
    if len(documents) > 1:
        separator = source.text.rfind("\n---") + 1
        reader.refuse(separator, "a second YAML document; a catalogue file holds one")
    document = documents[0] if documents else {}
    if not isinstance(document, dict):
        return document
    return {key: value for key, value in document.items() if not key.startswith("x-")}


class _CatalogReader(YamlReader):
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
        if isinstance(value, dict) and self.source.text[max(offset - 1, 0) :].startswith("{{"):
            self.refuse(offset, "YAML reads {{ as a map; an expression is written ${{ ... }}")
        return repr(value) if isinstance(value, float) else super().key(value, offset)
