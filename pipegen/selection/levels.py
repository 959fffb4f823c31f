"""Which levels `--level auto` picks for a build."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

from pipegen.buildkite.build import Build
from pipegen.buildkite.conditions import job_condition_fault
from pipegen.catalog.load import Catalog
from pipegen.findings import Finding, PipegenError, raise_errors, suggest
from pipegen.lock.selection_rules import Condition, all_conditions, level_rules
from pipegen.plan.lookup import matching
from pipegen.plan.model import Group, Plan
from pipegen.project import LoadedProject
from pipegen.yaml.location import Location

_BY_THE_BASE = "by the base's rules,"
_LABEL = re.compile(r"""labels\s+includes\s+["']([^"']+)["']""")
_MOST_EDITS_TRIED = 12


@dataclass(frozen=True)
class ConditionVerdict:
    """Whether `--level auto` picks one level of a platform, and why."""

    level: str
    picked: bool
    reason: str
    parts: tuple[str, ...] = ()
    """The groups and jobs that are picked, if the level is not picked whole."""


def judge_levels(
    project: LoadedProject, platform: str, build: Build, bases: Sequence[LoadedProject] = ()
) -> list[ConditionVerdict]:
    """A level that the base's rules pick is picked too, so a change cannot turn off its level."""
    raise_errors(condition_findings(project))
    verdicts = {level: _judge(project, platform, level, build) for level in project.catalog.levels}
    for base in bases:
        for old in picked_by(base, platform, build):
            if plan := project.plans_of(platform).get(old.level):
                old_plan = base.plans_of(platform)[old.level]
                verdicts[old.level] = _merged_verdict(verdicts[old.level], plan, old, old_plan)
            else:
                reason = f"{_BY_THE_BASE} level {old.level} matches, but this change removes it"
                verdicts[old.level] = ConditionVerdict(old.level, False, reason)
    return list(verdicts.values())


def how_to_start(project: LoadedProject, platform: str, build: Build) -> list[str]:
    """For a pull request that matches no level: what its author can do to start each one."""
    found = []
    for level in project.plans_of(platform):
        when, parts, _ = level_rules(project.catalog, platform, level)
        if when and (action := _what_makes_true(when, build)):
            found.append(f"to start {level}, {action}")
        elif actions := list(filter(None, (_what_makes_true(c, build) for c in parts.values()))):
            found.append(f"to start a part of {level}, {' or '.join(dict.fromkeys(actions))}")
    return found


def _what_makes_true(condition: Condition, build: Build) -> str | None:
    """Tries the labels that the condition names and the draft state, the fewest edits first."""
    edits = [*dict.fromkeys(_LABEL.findall(condition.text)), None][-_MOST_EDITS_TRIED:]
    for chosen in (each for size in (1, 2, 3) for each in combinations(edits, size)):
        labels = set(build.labels or ()) ^ set(filter(None, chosen))
        env = {"BUILDKITE_PULL_REQUEST_LABELS": ",".join(sorted(labels))}
        env |= {"BUILDKITE_PULL_REQUEST_DRAFT": "false"} if None in chosen else {}
        with suppress(PipegenError):
            if condition.holds(Build({**build.env, **env})):
                return " and ".join(
                    f"{'add' if label in labels else 'remove'} the label `{label}`"
                    if label
                    else "mark the pull request as ready for review"
                    for label in chosen
                )
    return None


def require_conditions(catalog: Catalog, platform: str) -> None:
    """Without a condition, `--level auto` would make every build empty and green."""
    levels = (level_rules(catalog, platform, level) for level in catalog.levels)
    if not any(rules.when or rules.parts for rules in levels):
        message = (
            f"no level has a `when` on {platform}, so --level auto can never pick one;"
            " add one, or name the level"
        )
        place = catalog.settings.location.at("levels")
        raise PipegenError([place.finding("bad-condition", message, on_key=True)])


def condition_findings(project: LoadedProject) -> Iterator[Finding]:
    """The errors in all conditions, also in those that this build does not evaluate."""
    for condition, level, part in all_conditions(project.catalog):
        if level and part:
            yield from _unknown_part(project, level, part, condition.location)
        if error := job_condition_fault(condition.text):
            yield condition.finding(error)


def _judge(project: LoadedProject, platform: str, level: str, build: Build) -> ConditionVerdict:
    when, all_parts, _ = level_rules(project.catalog, platform, level)
    plan = project.plans_of(platform).get(level)
    if when and when.holds(build):
        if plan is None:
            why = project.catalog.why_no_jobs(platform, level)
            return ConditionVerdict(level, False, f"level {level} matches, but {why}")
        return ConditionVerdict(level, True, f"level {level} matches: {when}")
    parts = {
        name: condition
        for name, condition in all_parts.items()
        if plan and matching(plan, name) and condition.holds(build)
    }
    if parts:
        reasons = "; ".join(f"{name}: {condition}" for name, condition in parts.items())
        return ConditionVerdict(
            level, True, f"level {level} matches only for {reasons}", tuple(parts)
        )
    reason = f"does not match: {when}" if when else "has no `when`, so it runs only by name"
    return ConditionVerdict(level, False, f"level {level} {reason}")


def picked_by(base: LoadedProject, platform: str, build: Build) -> Iterator[ConditionVerdict]:
    for level in base.plans_of(platform):
        # A broken condition picks nothing. It is no error, since this change may repair it.
        with suppress(PipegenError):
            if (verdict := _judge(base, platform, level, build)).picked:
                yield verdict


def _merged_verdict(
    new: ConditionVerdict, plan: Plan, old: ConditionVerdict, old_plan: Plan
) -> ConditionVerdict:
    if new.picked and not new.parts:
        return new
    if not old.parts:
        return ConditionVerdict(new.level, True, f"{_BY_THE_BASE} {old.reason}")
    # Compare job names, since the change may move a job out of a group that the base picks.
    names = {job.name for part in old.parts for job in matching(old_plan, part)}
    names -= {job.name for part in new.parts for job in matching(plan, part)}
    if not (more := tuple(job.name for job in plan.jobs() if job.name in names)):
        return new
    return ConditionVerdict(
        new.level, True, f"{new.reason}; {_BY_THE_BASE} {old.reason}", new.parts + more
    )


def _unknown_part(
    project: LoadedProject, level: str, name: str, place: Location
) -> Iterator[Finding]:
    plans = [plan for plan in project.plans() if plan.level == level]
    if not any(matching(plan, name) for plan in plans):
        groups = [e.name for plan in plans for e in plan.entries if isinstance(e, Group)]
        hint = suggest(name, [*groups, *project.catalog.jobs])
        message = f'no platform has a group or job "{name}" at {level}{hint}'
        yield place.finding("unknown-job", message, on_key=True)
