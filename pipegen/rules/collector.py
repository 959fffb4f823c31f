"""Turn what the rules report into findings, and apply severities and waivers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from pipegen.findings import Finding, Severity, counted
from pipegen.rules.model import Line, Reporter, Rule, StepContext
from pipegen.yaml.location import Location

FindWaivers = Callable[[str, Line, Sequence[StepContext]], Sequence[Location | Line]]
"""From a rule's name, a finding's place and its steps, to the waivers that silence it."""


class Collector:
    def __init__(self, chosen: Mapping[str, Severity], waivers_for: FindWaivers) -> None:
        """`chosen` holds the severities that replace the rules' own."""
        self._chosen = chosen
        self._waivers_for = waivers_for
        self._pipelines: dict[Finding, dict[str, None]] = {}
        self._causes: dict[Finding, str] = {}
        self.used_waivers: set[Location | Line] = set()

    def reporter(self, rule: Rule, pipeline: str | None = None) -> Reporter:
        def report(
            place: Location | Line,
            message: str,
            *steps: StepContext,
            containing: str = "",
            on_key: bool = False,
            severity: Severity | None = None,
            cause: str | None = None,
        ) -> None:
            if isinstance(place, Location):
                place = Line(place.source, *place.position(on_key=on_key, containing=containing))
            if waivers := self._waivers_for(rule.name, place, steps):
                self.used_waivers.update(waivers)
                return
            severity = severity or self._chosen.get(rule.name, rule.severity)
            finding = place.source.finding(place.line, place.column, rule.name, message, severity)
            self._pipelines.setdefault(finding, {}).update({pipeline: None} if pipeline else {})
            if cause is not None:
                self._causes[finding] = cause

        return report

    def findings(self) -> Iterator[Finding]:
        """One line of a catalogue feeds many pipelines, so a finding names all that have it."""
        alike: dict[object, list[Finding]] = {}
        for finding in sorted(self._pipelines):
            cause = self._causes.get(finding, finding)
            key = (finding.file, finding.rule, finding.severity, cause)
            alike.setdefault(key, []).append(finding)
        for first, *others in alike.values():
            more = f" (and {counted(len(others), 'more step')} in this file)" if others else ""
            yield replace(
                first, message=first.message + _where(list(self._pipelines[first])) + more
            )


def _where(pipelines: list[str]) -> str:
    if len(pipelines) > 2:
        return f" (in {pipelines[0]} and {len(pipelines) - 1} more)"
    return f" (in {' and '.join(pipelines)})" if pipelines else ""
