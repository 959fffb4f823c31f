"""`extends`: the definitions that one builds on, for jobs and hardware alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from pipegen import limits
from pipegen.catalog.load import Located
from pipegen.findings import Finding

L = TypeVar("L", bound=Located[Any])


class Lineage(Generic[L]):
    def __init__(
        self,
        look_up: Callable[[str], Sequence[L] | None],
        unknown: Callable[[str], str],
        findings: list[Finding],
    ) -> None:
        """`look_up` gives a name's own definitions. `unknown` is the message if it has none."""
        self._look_up = look_up
        self._unknown = unknown
        self._findings = findings
        self._known: dict[str, list[L]] = {}
        self._open: list[str] = []

    def of(self, name: str) -> list[L]:
        """From low precedence to high. A definition that is reached twice counts the first time."""
        if name not in self._known:
            self._open.append(name)
            self._known[name] = self.with_parents(self._look_up(name) or ())
            self._open.pop()
        return self._known[name]

    def with_parents(self, definitions: Iterable[L]) -> list[L]:
        found = [each for own in definitions for each in (*self._parents(own), own)]
        return list({each.location: each for each in found}.values())

    def _parents(self, definition: L) -> list[L]:
        found: list[L] = []
        for index, name in enumerate(definition.model.extends or ()):
            rule, message = "bad-extends", ""
            if name in self._open:
                chain = " -> ".join([*self._open[self._open.index(name) :], name])
                message = f"these extend each other: {chain}"
            elif len(self._open) > limits.NESTING:
                rule, message = "input-limit", f"more than {limits.NESTING} levels of extends"
            elif name not in self._known and self._look_up(name) is None:
                message = self._unknown(name)
            else:
                found += self.of(name)
            if message:
                place = definition.location.at("extends", index)
                self._findings.append(place.finding(rule, message))
        if len(found) > limits.ANCESTORS:
            message = f"this builds on more than {limits.ANCESTORS} definitions"
            self._findings.append(definition.location.at("extends").finding("input-limit", message))
        return found[: limits.ANCESTORS]
