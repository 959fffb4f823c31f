"""From alarms to a project's findings: severities and waivers are applied here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from pipegen.catalog.load import Located
from pipegen.catalog.policy import SCHEMA_WAIVER
from pipegen.catalog.settings import Settings
from pipegen.findings import Finding, Severity, suggest
from pipegen.plan.model import Job
from pipegen.rules.model import Alarm
from pipegen.yaml.location import Location

UNUSED_WAIVER = "unused-waiver"


class Verdicts:
    def __init__(self, settings: Located[Settings], defaults: Mapping[str, Severity]) -> None:
        self._settings = settings
        self._defaults: Mapping[str, Severity] = {**defaults, UNUSED_WAIVER: "warning"}
        self._raised: dict[tuple[str, Alarm], dict[str, None]] = {}
        self._used_waivers: set[Location] = set()

    def is_on(self, rule: str) -> bool:
        return self._settings.model.rules.get(rule) != "off"

    def add(self, rule: str, alarms: Iterable[Alarm], pipeline: str | None = None) -> None:
        """One line of a catalogue feeds many pipelines, so equal alarms are gathered."""
        for alarm in alarms if self.is_on(rule) else ():
            jobs = (subject.planned for subject in alarm.subjects if subject.planned)
            waivers = [job.layers.locate("waive", rule) for job in jobs if job.spec.waives(rule)]
            self._used_waivers.update(waivers)
            if not waivers:
                pipelines = self._raised.setdefault((rule, alarm._replace(subjects=())), {})
                pipelines.update({pipeline: None} if pipeline else {})

    def findings(self) -> Iterator[Finding]:
        for (rule, alarm), pipelines in self._raised.items():
            message = alarm.message + _where(list(pipelines))
            yield alarm._replace(message=message).finding(rule, self._severity(rule))
        for name in self._settings.model.rules:
            location = self._settings.location.at("rules", name)
            if name == SCHEMA_WAIVER:
                message = "the schema holds for the project; waive it on the job that needs that"
                yield location.finding("bad-value", message, on_key=True)
            elif name not in self._defaults:
                yield self._unknown(name, location)

    def waiver_findings(self, jobs: Iterable[Job], undecided: Iterable[str]) -> Iterator[Finding]:
        """`undecided` are rules that could not run here, whose waivers may be needed elsewhere."""
        waivers = {
            job.layers.locate("waive", rule): (rule, reason)
            for job in jobs
            for rule, reason in (job.spec.waive or {}).items()
        }
        judged = {*filter(self.is_on, self._defaults)}.difference(undecided)
        for location, (rule, reason) in waivers.items():
            if rule not in self._defaults:
                yield self._unknown(rule, location)
            elif not reason.strip():
                yield location.finding("bad-waiver", f"say why {rule} is waived", on_key=True)
            elif {rule, UNUSED_WAIVER} <= judged and location not in self._used_waivers:
                message = f"{rule} finds nothing here; remove the waiver"
                severity = self._severity(UNUSED_WAIVER)
                yield location.finding(UNUSED_WAIVER, message, severity, on_key=True)

    def _severity(self, rule: str) -> Severity:
        chosen = self._settings.model.rules.get(rule)
        return self._defaults[rule] if chosen is None or chosen == "off" else chosen

    def _unknown(self, name: str, location: Location) -> Finding:
        message = f'there is no rule or contract "{name}"{suggest(name, self._defaults)}'
        return location.finding("unknown-rule", message, on_key=True)


def _where(pipelines: list[str]) -> str:
    if len(pipelines) > 2:
        return f" (in {pipelines[0]} and {len(pipelines) - 1} more)"
    return f" (in {' and '.join(pipelines)})" if pipelines else ""
