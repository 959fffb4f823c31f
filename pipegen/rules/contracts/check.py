"""Check each contract against the jobs that it covers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

import regex

from pipegen.buildkite.steps import copies
from pipegen.catalog.policy import Contract, Selector
from pipegen.findings import Finding, counted, suggest
from pipegen.plan.model import PlannedJob
from pipegen.project import LoadedProject
from pipegen.pytest_cli.expression import PytestExpressionError, parse
from pipegen.rules.contracts import field_values
from pipegen.rules.contracts.required_tests import check_required_tests
from pipegen.rules.model import ProjectScope, Reporter, Rule, StepContext, Upload
from pipegen.yaml.location import Location
from pipegen.yaml.scalars import as_text

_MATCH_SECONDS = 1.0


def read_contracts(
    project: LoadedProject, taken: Collection[str], findings: list[Finding]
) -> list[Rule]:
    """A contract that can never fail is an error, since it would look as if it holds."""
    settings = project.catalog.settings
    rules = []
    for name, model in settings.model.contracts.items():
        contract = _Contract(name, model, settings.location.at("contracts", name), project)
        faults = list(contract.faults())
        if name in taken:
            faults.append((contract.location, f'"{name}" is already the name of a rule'))
        findings += [location.finding("bad-contract", message) for location, message in faults]
        if not faults:
            description = model.reason or "A contract of the project"
            rules.append(Rule(name, "error", description, contract.check, contract.check_project))
    return rules


@dataclass(frozen=True)
class _Contract:
    name: str
    model: Contract
    location: Location
    project: LoadedProject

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
        try:
            parse(self.model.require_tests or "")
        except PytestExpressionError as error:
            yield self.location.at("require_tests"), f"not an expression for -m: {error}"
        platforms = self.project.catalog.platforms
        for index, name in enumerate(self.model.counterpart_on):
            if name.lower() not in platforms:
                message = f'unknown platform "{name}"{suggest(name, platforms)}'
                yield self.location.at("counterpart_on", index), message

    def check(self, upload: Upload, report: Reporter) -> None:
        chosen = {s: s.planned for s in upload.jobs if s.planned and self._selects(s.planned)}
        self._over_caps({s: job for s, job in chosen.items() if not job.on_request}, report)
        for subject, job in chosen.items():
            self._wrong_fields(subject, job, report)
            self._wrong_commands(subject, report)
            self._missing_counterparts(subject, job, report)

    def check_project(self, scope: ProjectScope, report: Reporter) -> None:
        if (marks := self.model.require_tests) is not None:
            place = self.location.at("require_tests")
            check_required_tests(scope, report, marks, self._selects, place, self._why)

    @property
    def _why(self) -> str:
        return f": {self.model.reason}" if self.model.reason else ""

    @cached_property
    def _all_jobs(self) -> list[PlannedJob]:
        plans = self.project.plans()
        return [job for plan in plans for job in plan.jobs() if job.kind == "command"]

    @cached_property
    def _covered(self) -> set[tuple[str, str]]:
        """As in the report, `skip` declares a gap only if it gives a reason."""
        return {(j.platform, j.name) for j in self._all_jobs if as_text(j.spec.skip) != "true"}

    def _selects(self, job: PlannedJob) -> bool:
        selector = self.model.match or Selector()
        return not job.is_setup and all(
            any(_matches(value, getattr(selector, what)) for value in values)
            for what, values in _selector_values(job).items()
        )

    def _selector_faults(self) -> Iterator[tuple[Location, str]]:
        is_misspelt = False
        for what, patterns in (self.model.match or Selector()).given().items():
            known = sorted(
                {v for job in self._all_jobs for v in _selector_values(job)[what]} - {""}
            )
            for index, pattern in enumerate(patterns):
                if not any(_matches(value, [pattern]) for value in known):
                    is_misspelt = True
                    message = f'no job has the {what} "{pattern}"{suggest(pattern, known)}'
                    yield self.location.at("match", what, index), message
        if self.model.match and not is_misspelt and not any(map(self._selects, self._all_jobs)):
            yield self.location.at("match"), "no job matches all of this"

    def _wrong_fields(self, subject: StepContext, job: PlannedJob, report: Reporter) -> None:
        for is_required, fields in ((True, self.model.require), (False, self.model.forbid)):
            for field, wanted in fields.items():
                path = field_values.path_of(field)
                value = field_values.value_at(path, subject, job)
                if not field_values.obeys(value, wanted, is_required):
                    complaint = field_values.complaint(field, value, wanted, is_required)
                    report(subject.at(*path), f'"{job.name}" {complaint}{self._why}', subject)

    def _wrong_commands(self, subject: StepContext, report: Reporter) -> None:
        script = "\n".join(subject.lines.values())
        try:
            for pattern in self.model.require_command:
                if not _search(pattern, script):
                    message = f'no command of "{subject.name}" matches /{pattern}/'
                    report(subject.at("commands"), message + self._why, subject)
            for pattern in self.model.forbid_command:
                if found := _search(pattern, script):
                    message = f'a command of "{subject.name}" matches the forbidden /{pattern}/'
                    report(
                        subject.at_command(found[0]),
                        message + self._why,
                        subject,
                        containing=found[0],
                    )
        except TimeoutError:
            report(self.location, f"a pattern takes over the limit of {_MATCH_SECONDS:g} s")

    def _missing_counterparts(
        self, subject: StepContext, job: PlannedJob, report: Reporter
    ) -> None:
        placement = self.project.expansion.placements[job.name]
        for platform in map(str.lower, self.model.counterpart_on):
            others = self.project.expansion.replacements(job.name, platform)
            names = [job.name, *(other.name for other in others)]
            if (
                all((platform, name) not in self._covered for name in names)
                and platform not in placement.unsupported
            ):
                message = f'"{job.name}" neither runs on {platform} nor is `unsupported` there'
                report(subject.at(), message + self._why, subject)

    def _over_caps(self, chosen: Mapping[StepContext, PlannedJob], report: Reporter) -> None:
        counts = {subject: copies(subject.step.fields) for subject in chosen}
        self._over_cap("max_jobs", "job", counts, report)
        if self.model.max_gpu_minutes is None:
            return
        minutes = {}
        for subject, job in chosen.items():
            if job.gpus and not subject.is_skipped:
                timeout = subject.number("timeout_in_minutes")
                minutes[subject] = counts[subject] * job.gpus * (timeout or 0)
                if not timeout or isinstance(subject.step.fields.get("parallelism"), str):
                    lacks = "number of shards" if timeout else "timeout"
                    message = f'"{job.name}" has no fixed {lacks}, so its GPU-minutes have no bound'
                    report(subject.at(), message + self._why, subject)
        self._over_cap("max_gpu_minutes", "GPU-minute", minutes, report)

    def _over_cap(
        self, cap: str, unit: str, shares: Mapping[StepContext, int], report: Reporter
    ) -> None:
        """Waived jobs do not count. A waiver is used if the cap would be exceeded without it."""
        most = getattr(self.model, cap)
        if most is None or sum(shares.values()) <= most:
            return
        waived = tuple(s for s in shares if s.planned and s.planned.spec.waives(self.name))
        total = sum(shares.values()) - sum(shares[subject] for subject in waived)
        verb = "is" if total == 1 else "are"
        message = f"{counted(total, unit)} {verb} over the cap of {most}{self._why}"
        if waived:
            report(self.location.at(cap), message, *waived)
        if total > most:
            report(self.location.at(cap), message)


def _selector_values(job: PlannedJob) -> dict[str, list[str]]:
    return {
        "platform": [job.platform],
        "level": [job.level or ""],
        "group": [job.spec.group or ""],
        "name": [job.name, job.family],
    }


def _matches(value: str, patterns: Sequence[str]) -> bool:
    value, folded = value.lower(), [pattern.lower() for pattern in patterns]
    return not patterns or value in folded or any(fnmatchcase(value, p) for p in folded)


def _search(pattern: str, script: str) -> regex.Match[str] | None:
    return regex.search(pattern, script, regex.MULTILINE, timeout=_MATCH_SECONDS)
