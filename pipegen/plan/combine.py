"""Several levels of a platform in one upload."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from pipegen.buildkite.interpolation import escape, has_variables, variables
from pipegen.data import grouped, listed, strings_with, without
from pipegen.findings import Finding, raise_errors
from pipegen.plan.document import entry_at, group_label, locate
from pipegen.plan.layers import Layers
from pipegen.plan.model import E, Group, Plan, PlannedJob, rewritten, with_fields

_ENV_CALL = re.compile(r"""\benv\(\s*["'](\w+)""")


def combine(plans: Sequence[Plan]) -> Plan:
    """One plan with the shared setup steps and then each level in turn."""
    first, *others = plans
    if not others:
        return first
    later = (entry for plan in others for entry in plan.entries if entry.level is not None)
    fields = _shared_fields(plans)
    return replace(
        first,
        levels=tuple(level for plan in plans for level in plan.levels),
        fields=fields,
        level_env={
            plan.levels[0]: own
            for plan in plans
            if (own := without(plan.fields.get("env", {}), *fields.get("env", ())))
        },
        layers=Layers(
            [layer for plan in plans for layer in plan.layers.items], first.layers.fallback_location
        ),
        entries=(*first.entries, *later),
    )


def _shared_fields(plans: Sequence[Plan]) -> dict[str, Any]:
    """An upload has one set of top-level fields, so the levels have to agree on them."""
    fields: dict[str, Any] = {}
    conflicts: list[Finding] = []

    def conflict(plan: Plan, *path: str) -> None:
        levels = " and ".join(level for plan in plans for level in plan.levels)
        message = (
            f"{'.'.join(path)} is for the whole upload, but {levels} do not agree on it;"
            " set it on the jobs, or render the levels apart"
        )
        conflicts.append(plan.layers.locate(*path).finding("conflicting-levels", message))

    for plan in plans:
        for name, value in plan.fields.items():
            if name == "env":
                env = fields.setdefault(name, {})
                for variable, text in value.items():
                    if env.setdefault(variable, text) != text:
                        conflict(plan, name, variable)
            elif name == "notify":
                known = fields.setdefault(name, [])
                known += [entry for entry in listed(value) if entry not in known]
            elif any(other.fields.get(name) != value for other in plans):
                conflict(plan, name)
            else:
                fields[name] = value
    raise_errors(conflicts)
    env = fields.get("env", {})
    for name in [name for name in env if any(name not in p.fields.get("env", ()) for p in plans)]:
        del env[name]
    return fields if env else without(fields, "env")


def with_level_env(plan: Plan) -> Plan:
    """Each level's own variables go to its jobs. Setup steps serve all levels, and get them all."""

    def with_env(step: E) -> E:
        if step.kind != "command" or not (env := _env_of(plan, step.level)):
            return step
        own = step.field("env")  # this may come from `passthrough`, which would replace `env`
        others = without(step.spec.passthrough or {}, "env")
        return with_fields(step, env=env | (own or {}), passthrough=others)

    return rewritten(plan, with_env) if plan.level_env else plan


def with_distinct_group_labels(plan: Plan) -> Plan:
    """A label that the groups of several levels share gets the level, as in "Core (merge)"."""
    groups = [e for e in plan.entries if isinstance(e, Group) and e.level and group_label(e)]
    by_label = grouped(groups, group_label).values()
    alike = {group for same in by_label if len({g.level for g in same}) > 1 for group in same}

    def labelled(step: E) -> E:
        if not isinstance(step, Group) or step not in alike:
            return step
        label = f"{group_label(step)} ({escape(step.level or '')})"
        return cast("E", with_fields(step, label=label, interpolate=True))  # it is escaped already

    return rewritten(plan, labelled) if alike else plan


def fields_for(plan: Plan, job: PlannedJob) -> Mapping[str, Any]:
    """The top-level fields as the job's template would see them if its level were alone."""
    if not (env := _env_of(plan, job.level)):
        return plan.fields
    return {**plan.fields, "env": plan.fields.get("env", {}) | env}


def _env_of(plan: Plan, level: str | None) -> dict[str, str]:
    owned = (env for owner, env in plan.level_env.items() if level in (owner, None))
    return {name: text for env in owned for name, text in env.items()}


def level_env_findings(plan: Plan, document: Mapping[str, Any]) -> Iterator[Finding]:
    """The upload expands `$X`, and evaluates `env("X")`, only with top-level variables."""
    for path, text in strings_with("", document) if plan.level_env else ():
        step, _ = entry_at(plan, path)
        used = {variable.name for variable in variables(text)} if has_variables(text) else set()
        used.update(_ENV_CALL.findall(text) if "if" in path[-1:] else ())
        for level, env in plan.level_env.items():
            # A variable's own definition, as in `PATH: $PATH:/x`, reads the agent's value.
            needed = {name for name in used & env.keys() if (name, env[name]) != (path[-1], text)}
            for name in needed if step is None or step.level in (level, None) else ():
                message = (
                    f"only {level} sets {name}, and the upload needs its value at"
                    f" {locate(plan, path)}; set it for every level, or render the levels apart"
                )
                yield plan.layers.locate("env", name).finding("conflicting-levels", message)
