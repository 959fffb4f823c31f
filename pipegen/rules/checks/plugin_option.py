"""A plugin ignores an option that it does not know, so a typo or a wrong indent passes unseen."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pipegen.buildkite.known_plugins import option_problems
from pipegen.buildkite.steps import plugins
from pipegen.catalog.buildkite_fields import StepFields
from pipegen.data import KeyPath, cached_by_value
from pipegen.rules.facts.plugin_places import plugin_place
from pipegen.rules.model import Reporter, Rule, Upload

_REFERENCE = re.compile(r"[\w./:@-]+#[\w./${}-]+")
_OF_THE_STEP = {*StepFields.spellings()} - {"key", "id", "name", "label", "type", "build", "cache"}


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        for reference, config in plugins(job.step.fields):
            for path, message in _known_faults(reference, config):
                report(plugin_place(job, reference, path), message, job, on_key=True)


@cached_by_value
def _known_faults(reference: str, config: Any) -> list[tuple[KeyPath, str]]:
    return list(_faults(reference, config))


def _faults(reference: str, config: Any) -> Iterator[tuple[KeyPath, str]]:
    if not isinstance(config, dict):
        if config is not None and not _REFERENCE.fullmatch(reference):
            yield (), f'Buildkite takes "{reference}" for a plugin; indent it under its plugin'
        return
    if nested := [key for key in config if _REFERENCE.fullmatch(key)]:
        # The options after it are probably its own, so they are not reported as well.
        for key in nested:
            yield (key,), f"{key} is indented into the options of {reference}, so it never runs"
        return
    for problem in option_problems(reference, config):
        is_steps = problem.rule == "unknown-field" and problem.path[0] in _OF_THE_STEP
        hint = "; it is a field of the step" if is_steps and "?" not in problem.message else ""
        yield problem.path, problem.message + hint
    for option in (option for option, value in config.items() if value is None):
        yield (option,), f"{option} has no value, and the agent refuses a null plugin option"


RULE = Rule(
    "plugin-option",
    "warning",
    "A plugin option that is unknown, of the wrong type or wrongly indented",
    check,
)
