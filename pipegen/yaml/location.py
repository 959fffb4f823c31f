"""A place in a YAML file, as a path of keys. Its line is looked up only for a finding."""

from __future__ import annotations

from typing import NamedTuple

from pipegen.data import KeyPath
from pipegen.findings import Finding, Problem, Severity
from pipegen.text.source import Source
from pipegen.yaml.layout import Child, YamlNode, layout


class Location(NamedTuple):
    """A value in a YAML file. If the path does not exist, its deepest existing part is used."""

    source: Source
    path: KeyPath = ()
    document: int = 0

    def at(self, *keys: str | int) -> Location:
        return Location(self.source, self.path + keys, self.document)

    @property
    def node(self) -> YamlNode:
        return self._find()[0].value

    def exists(self) -> bool:
        return self._find()[1]

    def position(self, *, on_key: bool = False, containing: str = "") -> tuple[int, int]:
        """The line and column. `containing` narrows them to some text inside the value."""
        (_, key_start, value), _ = self._find()
        if containing and (offset := self.source.text.find(containing, value.start, value.end)) > 0:
            return self.source.position(offset)
        at_key = on_key or value.children or value.start == value.end
        return self.source.position(key_start if at_key else value.start)

    def finding(
        self,
        rule: str,
        message: str,
        severity: Severity = "error",
        *,
        on_key: bool = False,
        containing: str = "",
    ) -> Finding:
        position = self.position(on_key=on_key, containing=containing)
        return self.source.finding(*position, rule, message, severity)

    def report(self, problem: Problem) -> Finding:
        """The problem as a finding at this place."""
        return self.finding(
            problem.rule,
            problem.message,
            problem.severity,
            on_key=problem.rule == "unknown-field",
            containing=problem.containing,
        )

    def __str__(self) -> str:
        return f"{self.source.name}:{self.position(on_key=True)[0]}"

    def _find(self) -> tuple[Child, bool]:
        """The deepest part of the path that exists, and whether that is all of it."""
        documents = layout(self.source.text)
        root = documents[self.document] if documents else YamlNode("scalar", 0, 0)
        found = Child("", root.start, root)
        for key in self.path:
            if key not in found.value.by_key:
                return found, False
            found = found.value.by_key[key]
        return found, True
