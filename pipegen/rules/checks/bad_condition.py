"""An `if` that Buildkite cannot evaluate. Its schema takes any text."""

from __future__ import annotations

import re

from pipegen.buildkite.conditions import condition_fault
from pipegen.rules.facts.conditions import conditions_of
from pipegen.rules.model import Reporter, Rule, Upload

# Buildkite's published evaluator refuses this, but its own docs pipeline runs with it.
_NEGATED_INCLUDES = re.compile(r"""!\s*([\w.]+\s+includes\s+(?:"[^"]*"|'[^']*'))""")


def check(upload: Upload, report: Reporter) -> None:
    for written, location, of_notification, steps in conditions_of(upload):
        text = upload.build_env.expand_if_known(written)
        if text is not None and (fault := condition_fault(text, notification=of_notification)):
            enclosed = _NEGATED_INCLUDES.sub(r"!(\1)", text)
            if condition_fault(enclosed, notification=of_notification):
                report(location, f"if: {fault}", *steps)
            else:
                message = f"if: {fault}; to be sure, write !(… includes …)"
                report(location, message, *steps, severity="warning")


RULE = Rule(
    "bad-condition",
    "error",
    "An `if` or `when` that Buildkite cannot evaluate",
    check,
    stops_upload=True,
)
