"""A project's own rules, which it writes as data under `contracts`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import regex

from pipegen.buildkite.steps import copies
from pipegen.catalog.policy import Contract, Selector
from pipegen.findings import Finding, suggest
from pipegen.location import Location
from pipegen.plan.model import Job
from pipegen.render.project import Project
from pipegen.rules import field_values
from pipegen.rules.model import Alarm, Rule, Subject, Upload
from pipegen.rules.verdicts import UNUSED_WAIVER

_MATCH_SECONDS = 1.0


def read_contracts(project: Project, taken: Collection[str], findings: list[Finding]) -> list[Rule]:
    """A contract that could never fail would look like one that holds, so it is an error."""
    settings = project.catalog.settings
    rules = []
    for name, model in settings.model.contracts.items():
        contract = _Contract(model, settings.location.at("contracts", name), project)
        faults = list(contract.faults())
        if name in taken or name == UNUSED_WAIVER:
            faults.append((contract.location, f'"{name}" is already the name of a rule'))
        findings += [location.finding("bad-contract", message) for location, message in faults]
        if not faults:
            rules.append(Rule(name, "error", contract.check))
    return rules


@dataclass(frozen=True)
class _Contract:
    model: Contract
    location: Location
    project: Project

    def faults(self) -> Iterator[tuple[Location, str]]:
        yield from self._selector_faults()
        for clause, fields in (("require", self.model.require), ("forbid", self.model.forbid)):
            for field, wanted in fields.items():
                if fault := field_values.fault(field, wanted):
                    yield self.location.at(clause, field), fault
        for clause in ("require_command", "forbid_command"):
            for index, pattern in enumerate(getattr(self.model, clause)):
                try:
                    regex.compile(pattern)
                except (regex.error, RecursionError) as error:
                    yield self.location.at(clause, index), f"not a regular expression: {error}"
        platforms = self.project.catalog.platforms
        for index, name in enumerate(self.model.counterpart_on):
            if name.lower() not in platforms:
                message = f'unknown platform "{name}"{suggest(name, platforms)}'
                yield self.location.at("counterpart_on", index), message

    def check(self, upload: Upload) -> Iterator[Alarm]:
        chosen = {s: s.planned for s in upload.jobs if s.planned and self._selects(s.planned)}
        alarms = list(self._over_caps(chosen))
        for subject, job in chosen.items():
            alarms += self._wrong_fields(subject, job)
            alarms += self._wrong_commands(subject)
            alarms += self._missing_counterparts(subject, job)
        reason = f": {self.model.reason}" if self.model.reason else ""
        return (alarm._replace(message=alarm.message + reason) for alarm in alarms)

    def _selects(self, job: Job) -> bool:
        selector = self.model.match or Selector()
        return not job.is_setup and all(
            _matches(value, getattr(selector, what)) for what, value in _traits(job).items()
        )

    def _selector_faults(self) -> Iterator[tuple[Location, str]]:
        plans = (plan for own in self.project.expansion.plans.values() for plan in own.values())
        jobs = [job for plan in plans for job in plan.jobs() if job.kind == "command"]
        is_misspelt = False
        for what, patterns in (self.model.match or Selector()).given().items():
            known = sorted({_traits(job)[what] for job in jobs} - {""})
            for index, pattern in enumerate(patterns):
                if not any(_matches(value, [pattern]) for value in known):
                    is_misspelt = True
                    message = f'no job has the {what} "{pattern}"{suggest(pattern, known)}'
                    yield self.location.at("match", what, index), message
        if self.model.match and not is_misspelt and not any(map(self._selects, jobs)):
            yield self.location.at("match"), "no job matches all of this"

    def _wrong_fields(self, subject: Subject, job: Job) -> Iterator[Alarm]:
        for is_required, fields in ((True, self.model.require), (False, self.model.forbid)):
            for field, wanted in fields.items():
                path = field_values.path_of(field)
                value = field_values.value_at(path, subject, job)
                if field_values.fits(value, wanted) != is_required:
                    complaint = field_values.complaint(field, value, wanted, is_required)
                    yield Alarm(subject.at(*path), f'"{job.name}" {complaint}', (subject,))

    def _wrong_commands(self, subject: Subject) -> Iterator[Alarm]:
        script = "\n".join(subject.lines.values())
        try:
            for pattern in self.model.require_command:
                if not _search(pattern, script):
                    message = f'no command of "{subject.name}" matches /{pattern}/'
                    yield Alarm(subject.at("commands"), message, (subject,))
            for pattern in self.model.forbid_command:
                if found := _search(pattern, script):
                    message = f'a command of "{subject.name}" matches the forbidden /{pattern}/'
                    yield Alarm(subject.at_command(found[0]), message, (subject,), found[0])
        except TimeoutError:
            yield Alarm(self.location, f"a pattern takes over the limit of {_MATCH_SECONDS:g} s")

    def _missing_counterparts(self, subject: Subject, job: Job) -> Iterator[Alarm]:
        placement = self.project.expansion.placements[job.name]
        for platform in map(str.lower, self.model.counterpart_on):
            if platform not in placement.runs and platform not in placement.unsupported:
                message = f'"{job.name}" neither runs on {platform} nor is `unsupported` there'
                yield Alarm(subject.at(), message, (subject,))

    def _over_caps(self, chosen: dict[Subject, Job]) -> Iterator[Alarm]:
        count = sum(copies(subject.step.fields) for subject in chosen)
        if (most := self.model.max_jobs) is not None and count > most:
            yield Alarm(self.location.at("max_jobs"), f"{count} jobs are over the cap of {most}")
        if (most := self.model.max_gpu_minutes) is None:
            return
        minutes = 0
        for subject, job in chosen.items():
            timeout = subject.number("timeout_in_minutes")
            minutes += copies(subject.step.fields) * job.gpus * (timeout or 0)
            if job.gpus and not timeout:
                message = f'"{job.name}" has no fixed timeout, so its GPU-minutes have no bound'
                yield Alarm(subject.at(), message, (subject,))
        if minutes > most:
            message = f"{minutes} GPU-minutes are over the cap of {most}"
            yield Alarm(self.location.at("max_gpu_minutes"), message)


def _traits(job: Job) -> dict[str, str]:
    """By the fields of a `Selector`."""
    group, level = job.spec.group or "", job.level or ""
    return {"platform": job.platform, "level": level, "group": group, "name": job.name}


def _matches(value: str, patterns: Sequence[str]) -> bool:
    value, folded = value.lower(), [pattern.lower() for pattern in patterns]
    return not patterns or value in folded or any(fnmatchcase(value, p) for p in folded)


def _search(pattern: str, script: str) -> regex.Match[str] | None:
    return regex.search(pattern, script, regex.MULTILINE, timeout=_MATCH_SECONDS)
