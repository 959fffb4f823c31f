"""Selects the jobs of a build: first the levels, then the wanted jobs, then what those need.

The modules for conditions and changes are imported on use, to keep a plain render quick.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from pipegen.findings import counted, refusal, some_of
from pipegen.plan.layers import Layers
from pipegen.plan.lookup import matching, name_fault, names_in, require
from pipegen.plan.model import Plan, PlannedJob
from pipegen.plan.on_request import with_offers
from pipegen.plan.select import closure
from pipegen.project import LoadedProject
from pipegen.render.pipeline import RenderedPipeline
from pipegen.selection.model import (
    IGNORABLE,
    ONLY_VARIABLE,
    UNNEEDED,
    Change,
    Choice,
    Decision,
    EarlierBuild,
    EarlierResult,
    Reason,
    Request,
    Selection,
    UnknownChange,
)

_MOST_NAMES_SHOWN = 5
_NOT_PASSED = {
    "failed": "it did not pass in {}",
    "changed": "{} ran it with other commands, agents or shards",
    "absent": "{} did not run it",
}


def choose(project: LoadedProject, request: Request) -> Choice:
    """Select the jobs, then render and verify the pipeline."""
    if request.only:
        _check_names(project, request)
    if request.build_only:
        _check_build_names(project, request.build_only)
    if request.levels is None:
        from pipegen.selection.levels import require_conditions

        require_conditions(project.catalog, request.platform)
    selection = select(project, request)
    plan = selection.plan
    if not plan.levels:
        _require_base_rules(request)
    if plan.entries:
        pipeline = project.renderer.render(plan)
    else:
        name = f"{plan.platform}/{','.join(plan.levels)}".removesuffix("/")
        pipeline = RenderedPipeline(name, {"steps": []}, plan)
    return Choice(pipeline, plan.levels, selection.notes, selection.decisions, request.narrowed_by)


def select(project: LoadedProject, request: Request) -> Selection:
    return _Selector(project, request).selection()


def every_level(project: LoadedProject, platform: str) -> Plan:
    """All of a platform's jobs in one plan, to look names up. It cannot be rendered."""
    plans = project.plans_of(platform)
    entries = dict.fromkeys(entry for plan in plans.values() for entry in plan.entries)
    layers = Layers([], project.catalog.platforms[platform].location)
    return Plan(platform, tuple(plans), {}, layers, tuple(entries))


def _check_names(project: LoadedProject, request: Request) -> None:
    """Refuse an unknown name in `--only`. With `--level auto`, any level may have it."""
    platform, levels = request.platform, request.levels
    plan = project.plan(platform, levels) if levels else every_level(project, platform)
    named = require(names_in(plan), request.only, f"on {platform} at {', '.join(plan.levels)}")
    if all(job.is_setup for job in named) and not request.setup:
        raise refusal("unknown-job", "--only names nothing but what --no-setup leaves out")


def _check_build_names(project: LoadedProject, names: Iterable[str]) -> None:
    """Every upload of a build sees the variable, so a name may be of another platform."""
    plans = [every_level(project, platform) for platform in project.catalog.platforms]
    for name in names:
        if fault := name_fault(plans, name):
            raise refusal("unknown-job", f"{ONLY_VARIABLE}: {fault}")


def _require_base_rules(request: Request) -> None:
    """Fail if no level matches, but one might under the base's rules, which are unknown.

    Other doubts run everything. Here that could start a release.
    """
    change, build = request.change, request.build
    if (
        change
        and not change.before.has_all_rules
        and (build.pull_request or build.merge_queue_target)
    ):
        cause = f": {change.because}" if isinstance(change, UnknownChange) else ""
        message = "no level matches this build, but the base's rules may pick one and are unknown"
        raise refusal("unknown-base", message + cause)


def _move_note(plan: Plan, hardware: str) -> str:
    """The note for `--hardware`. It names the jobs that cannot move."""
    gpu_jobs = (job for job in plan.jobs() if job.gpus and not job.is_setup)
    staying = [j.name for j in gpu_jobs if (j.spec.hardware or "").lower() != hardware.lower()]
    names = some_of(list(dict.fromkeys(staying)), _MOST_NAMES_SHOWN)
    exception = f", except those that cannot move: {names}" if staying else ""
    return f"GPU jobs run on {hardware}{exception}"


class _Selector:
    def __init__(self, project: LoadedProject, request: Request) -> None:
        self._project = project
        self._request = request
        self._notes: list[str] = []
        self._parts: dict[str, tuple[str, ...]] = {}
        self._why_nothing: str | None = None
        plan = self._whole_plan()
        self._earlier: Mapping[str, EarlierResult] = {}
        if request.failed_in and plan.entries:
            self._earlier = request.failed_in.results(self._project.renderer.render(plan))
        self._whole = self._with_requests(plan)
        self._jobs = list(self._whole.jobs())
        self._running = {
            job: Reason("in-level", f"it is in {job.level or 'the setup'}") for job in self._jobs
        }
        self._left_out: dict[PlannedJob, Reason] = {}

    def selection(self) -> Selection:
        request = self._request
        if request.change:
            self._note_jobs_taken_out(request.change.before.projects)
        self._narrow_to_parts()
        if request.only:
            self._narrow_to_names(request.only, "--only")
        if request.build_only:
            self._narrow_to_names(request.build_only, ONLY_VARIABLE)
        if request.failed_in and self._jobs:
            self._narrow_to_failures(request.failed_in)
        unselected: Collection[PlannedJob] = ()
        if request.change and self._jobs:
            unselected = self._offer(self._narrow_to_change(request.change))
        else:
            self._add_prerequisites()
        offered = {*unselected, *self._hold_optional_jobs()}
        if not request.setup:
            self._drop(
                [job for job in self._jobs if job.is_setup],
                Reason("no-setup", "--no-setup leaves it out"),
            )

        plan = self._whole
        if self._left_out:
            plan = with_offers(plan, self._running, offered, unselected)
        if request.dedupe and len(plan.levels) > 1:
            plan = self._without_duplicates(plan)
        if not plan.entries:
            reason = self._why_nothing or f"no job of {', '.join(plan.levels)} is selected"
            self._notes.append(f"nothing runs: {reason}")
        decisions = (
            Decision(job, job in self._running, *(self._running.get(job) or self._left_out[job]))
            for job in self._jobs
        )
        return Selection(plan, tuple(self._notes), tuple(decisions))

    def _whole_plan(self) -> Plan:
        request = self._request
        levels = self._project.levels(request.levels) if request.levels else self._matching_levels()
        if request.build_only:
            levels = self._levels_with_names(levels, request.build_only)
        if not levels:
            self._why_nothing = self._why_no_level()
            return replace(every_level(self._project, request.platform), levels=(), entries=())
        if not request.hardware:
            return self._project.plan(request.platform, levels)
        self._project = self._project.retargeted(request.platform, request.hardware, levels)
        plan = self._project.plan(request.platform, levels)
        self._notes.append(_move_note(plan, request.hardware))
        return plan

    def _matching_levels(self) -> list[str]:
        from pipegen.selection.levels import judge_levels

        request = self._request
        bases = request.change.before.projects if request.change else ()
        verdicts = judge_levels(self._project, request.platform, request.build, bases)
        self._notes += [f"build: {request.build}", *(verdict.reason for verdict in verdicts)]
        self._parts = {verdict.level: verdict.parts for verdict in verdicts if verdict.parts}
        return [verdict.level for verdict in verdicts if verdict.picked]

    def _why_no_level(self) -> str:
        from pipegen.selection.levels import how_to_start

        platform, build = self._request.platform, self._request.build
        hints = how_to_start(self._project, platform, build) if build.pull_request else ()
        return "; ".join([f"no level of {platform} matches this build", *hints])

    def _note_jobs_taken_out(self, bases: Sequence[LoadedProject]) -> None:
        from pipegen.selection.definitions import taken_out
        from pipegen.selection.levels import picked_by

        request = self._request
        notes: list[str] = []
        for base in bases:
            levels = list(self._whole.levels)
            if request.levels is None:  # the change may have emptied a level that the base picks
                levels += (each.level for each in picked_by(base, request.platform, request.build))
            for level in dict.fromkeys(levels):
                notes += taken_out(self._project, base, request.platform, level)
        self._notes += dict.fromkeys(notes)

    def _levels_with_names(self, picked: list[str], names: Sequence[str]) -> list[str]:
        """A name that no picked job has is taken from the first level that has it."""
        plans = self._project.plans_of(self._request.platform)

        def is_picked(level: str, name: str) -> bool:
            jobs = matching(plans[level], name) if level in plans else []
            if not (parts := self._parts.get(level)):
                return bool(jobs)
            return any(job in jobs for part in parts for job in matching(plans[level], part))

        levels = {level for level in picked if any(is_picked(level, name) for name in names)}
        missing = [name for name in names if not any(is_picked(each, name) for each in picked)]
        taken = False
        for name in missing:
            if level := next((at for at, plan in plans.items() if matching(plan, name)), None):
                self._parts[level] = (*self._parts.get(level, ()), name)
                levels.add(level)
                taken = True
                self._notes.append(f"{ONLY_VARIABLE} takes {name} from {level}")
        if not taken:
            return picked
        self._parts = {level: parts for level, parts in self._parts.items() if level in levels}
        return [level for level in plans if level in levels]

    def _with_requests(self, plan: Plan) -> Plan:
        """Naming an optional job runs it. A group or a glob that holds it does not."""
        names = (*self._request.only, *self._request.build_only)
        asked = [job for name in names for job in matching(plan, name, directly=True)]
        asked += filter(self._has_failed, plan.jobs())
        keys = {job.key for job in closure(plan, asked) if job.spec.optional} if asked else ()
        return replace(plan, requested=frozenset(keys)) if keys else plan

    def _narrow_to_parts(self) -> None:
        for level, names in self._parts.items():
            plan = self._project.plans_of(self._whole.platform)[level]
            picked = {job for name in names for job in matching(plan, name)}
            others = [job for job in plan.jobs() if job.level and job not in picked]
            self._drop(others, Reason("other-part", f"{level} matches only for {', '.join(names)}"))
        if len(self._parts) == len(self._whole.levels):
            self._drop([job for job in self._jobs if job.is_setup], UNNEEDED)

    def _narrow_to_names(self, names: Iterable[str], source: str) -> None:
        asked = {job for name in names for job in matching(self._whole, name)}
        others = [job for job in self._running if job not in asked]
        self._drop(others, Reason("not-named", f"{source} does not name it"))
        self._running = dict.fromkeys(self._running, Reason("named", f"{source} names it"))

    def _narrow_to_failures(self, build: EarlierBuild) -> None:
        for job in list(self._running):
            if (result := self._earlier.get(job.key)) is None:
                self._drop([job], UNNEEDED)
            elif result == "passed":
                self._drop([job], Reason("passed-earlier", f"it passed in {build.title}"))
            else:
                self._running[job] = Reason("not-passed", _NOT_PASSED[result].format(build.title))
        passed = sum(result == "passed" for result in self._earlier.values())
        total = counted(len(self._earlier), "job")
        self._notes.append(f"{build.title}, of {build.commit[:12]}, passed {passed} of {total}")
        if not self._running:
            self._why_nothing = f"every selected job passed in {build.title}"

    def _has_failed(self, job: PlannedJob) -> bool:
        return self._earlier.get(job.key) == "failed"

    def _narrow_to_change(self, change: Change | UnknownChange) -> list[PlannedJob]:
        """Returns the jobs that were left out and may be offered behind a block step."""
        from pipegen.selection.by_change import judge_change, standalone_steps

        found = judge_change(self._project, self._whole, self._request, change, self._running)
        self._notes += found.notes
        if set(found.unwanted.values()) == {IGNORABLE}:
            self._why_nothing = IGNORABLE.text
        # The change cannot leave out a job that somebody started the build for, or that failed
        # earlier. The build would be green without having tested it.
        named = {job for name in self._request.build_only for job in matching(self._whole, name)}
        judged = [
            job
            for job in self._running
            if not (job in named or job.key in self._whole.requested or self._has_failed(job))
        ]
        unwanted = {job: found.unwanted[job] for job in judged if job in found.unwanted}
        for job, reason in unwanted.items():
            self._drop([job], reason)
        self._running |= {job: found.wanted[job] for job in judged if job not in unwanted}
        self._add_prerequisites()
        unneeded = [job for job, reason in unwanted.items() if reason == UNNEEDED]
        ends = standalone_steps(self._whole, unneeded, self._running)
        self._running |= dict.fromkeys(ends, Reason("no-dependants", "kept: no job depends on it"))
        return [job for job, reason in unwanted.items() if reason != IGNORABLE]

    def _add_prerequisites(self) -> None:
        if self._left_out:
            for job, dependant in closure(self._whole, self._running).items():
                if dependant:
                    self._running[job] = Reason("needed", f"{dependant.name} needs it")

    def _hold_optional_jobs(self) -> list[PlannedJob]:
        if not any(map(self._whole.is_optional, self._running)):
            return []
        held = [job for job in self._running if job in self._whole.graph.on_request]
        for job in held:
            why = "it is optional" if job.spec.optional else "it needs an optional job"
            self._drop([job], Reason("optional", f"{why}, so it waits behind a block step"))
        return held

    def _offer(self, unselected: list[PlannedJob]) -> Collection[PlannedJob]:
        changes = self._project.catalog.settings.model.changes
        if not unselected or not changes or changes.unselected != "block":
            return ()
        offered = set()
        for job in closure(self._whole, (job for job in unselected if job.does_work)):
            if job.is_setup:
                self._running.setdefault(job, Reason("needed", "the offered jobs need it"))
            elif job not in self._running:
                offered.add(job)
                text = f"{self._left_out[job].text}; offered behind a block step"
                self._left_out[job] = Reason("on-request", text)
        if count := sum(job.does_work for job in offered):
            self._notes.append(f"offered {counted(count, 'job')} behind block steps")
        return offered

    def _without_duplicates(self, plan: Plan) -> Plan:
        from pipegen.selection.duplicates import find_duplicates, without_duplicates

        duplicates = find_duplicates(self._project, self._whole, self._running)
        for job, first in duplicates.items():
            text = f"it is the same as {first.name} at {first.level}"
            self._drop([job], Reason("duplicate", text))
        return without_duplicates(plan, duplicates)

    def _drop(self, jobs: Iterable[PlannedJob], reason: Reason) -> None:
        for job in jobs:
            self._running.pop(job, None)
            self._left_out[job] = reason
