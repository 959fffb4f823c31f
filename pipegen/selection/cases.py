"""The settings' `selection_tests`: builds and changes, with what they must select."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from posixpath import normpath

from pipegen.buildkite.build import SOURCES, Build
from pipegen.catalog.changes import SelectionTest
from pipegen.catalog.load import AUTO
from pipegen.findings import Finding, PipegenError, in_order, suggest
from pipegen.lock.selection_rules import change_rules
from pipegen.plan.lookup import matching, name_fault
from pipegen.plan.model import PlannedJob
from pipegen.project import LoadedProject
from pipegen.repository.tree import Tree
from pipegen.selection.change import change_of
from pipegen.selection.file_list import starts_at_the_top
from pipegen.selection.levels import condition_findings
from pipegen.selection.model import Decision, Overview, Request
from pipegen.selection.overview import select_across
from pipegen.selection.selector import every_level
from pipegen.yaml.location import Location

_RULE = "selection-test"


def check_cases(project: LoadedProject, tree: Tree | None = None) -> list[Finding]:
    """Errors in the selection settings. If there are none, the selection tests that fail."""
    findings = list(condition_findings(project))
    for platform in project.catalog.platforms:
        try:
            change_rules(project, platform)
        except PipegenError as error:
            findings += error.findings
    if findings:
        return list(in_order(findings))
    settings = project.catalog.settings
    for name, case in settings.model.selection_tests.items():
        location = settings.location.at("selection_tests", name)
        try:
            findings += _Case(project, tree, case, location).findings()
        except PipegenError as error:
            findings += [
                finding if finding.file else location.finding(finding.rule, finding.message)
                for finding in error.findings
            ]
    return list(in_order(findings))


class _Case:
    def __init__(
        self, project: LoadedProject, tree: Tree | None, case: SelectionTest, location: Location
    ) -> None:
        self._project = project
        self._tree = tree
        self._case = case
        self._location = location
        self._platforms = list(map(project.platform, case.platforms or project.catalog.platforms))
        self._plans = [every_level(project, platform) for platform in self._platforms]

    def findings(self) -> list[Finding]:
        if faults := list(self._faults()):
            return faults
        found = select_across(self._project, self._request(), self._platforms)
        decisions = {each.job: each for level in found.decisions.values() for each in level}
        return [*self._wrong_levels(found), *self._wrong_jobs(decisions)]

    def _faults(self) -> Iterator[Finding]:
        """Mistakes in the case itself. With them, it might pass whatever is selected."""
        case = self._case
        if case.picks is None and case.runs_only is None and not (case.runs or case.skips):
            message = "the case expects nothing; give it picks, runs, skips or runs_only"
            yield self._location.finding(_RULE, message, on_key=True)
        if case.source and case.source not in SOURCES:
            message = f'unknown source "{case.source}"{suggest(case.source, SOURCES)}'
            yield self._location.at("source").finding("bad-value", message)
        for place, path in self._names("files"):
            if not starts_at_the_top(normpath(path)):
                message = f'"{path}": paths must start at the top of the repository'
                yield place.finding("bad-path", message)
        for place, name in self._names("runs", "skips", "runs_only"):
            if fault := name_fault(self._plans, name):
                yield place.finding("unknown-job", fault)

    def _request(self) -> Request:
        case = self._case
        build = Build().with_overrides(
            branch=case.branch,
            tag=case.tag,
            source=case.source,
            pull_request="1" if case.pull_request else None,
            labels=case.labels,
            env=case.env,
        )
        change = None if case.files is None else change_of([*map(normpath, case.files)], self._tree)
        is_auto = [name.lower() for name in case.level] in ([], [AUTO])
        levels = None if is_auto else tuple(self._project.levels(case.level))
        return Request("", levels, build, change)

    def _wrong_levels(self, found: Overview) -> Iterator[Finding]:
        """A platform is not expected to pick a level that it lacks."""
        if self._case.picks is None:
            return
        expected = self._project.levels(self._case.picks)
        place = self._location.at("picks")
        for level in expected:
            if not any(level in plan.levels for plan in self._plans):
                yield place.finding(_RULE, f"{level} has no jobs on {', '.join(self._platforms)}")
        for plan in self._plans:
            picked = [level for platform, level in found.decisions if platform == plan.platform]
            if picked != [level for level in expected if level in plan.levels]:
                yield place.finding(
                    _RULE, f"{plan.platform} picks {', '.join(picked) or 'no level'}"
                )

    def _wrong_jobs(self, decisions: dict[PlannedJob, Decision]) -> Iterator[Finding]:
        def decisions_for(*names: str) -> list[Decision]:
            jobs = (job for name in names for plan in self._plans for job in matching(plan, name))
            return [decisions[job] for job in jobs if job in decisions]

        for place, name in self._names("runs", "runs_only"):
            yield from _failures(place, (each for each in decisions_for(name) if not each.runs))
            if not decisions_for(name):
                yield place.finding(_RULE, f'"{name}" does not run: no picked level has it')
        for place, name in self._names("skips"):
            yield from _failures(place, (each for each in decisions_for(name) if each.runs))
        if self._case.runs_only is not None:
            allowed = {each.job for each in decisions_for(*self._case.runs_only)}
            others = (
                each for job, each in decisions.items() if job.does_work and job not in allowed
            )
            yield from _failures(
                self._location.at("runs_only"), (each for each in others if each.runs)
            )

    def _names(self, *fields: str) -> Iterator[tuple[Location, str]]:
        for field in fields:
            for index, name in enumerate(getattr(self._case, field) or ()):
                yield self._location.at(field, index), name


def _failures(place: Location, decisions: Iterable[Decision]) -> Iterator[Finding]:
    """One finding for each job and reason, which names all its pipelines."""
    pipelines: dict[tuple[str, bool, str], list[str]] = {}
    for decision in decisions:
        job = decision.job
        where = f"{job.platform}/{job.level}" if job.level else job.platform
        pipelines.setdefault((job.name, decision.runs, decision.reason), []).append(where)
    for (name, runs, reason), places in pipelines.items():
        verb = "runs" if runs else "does not run"
        yield place.finding(_RULE, f'"{name}" {verb} in {", ".join(places)}: {reason}')
