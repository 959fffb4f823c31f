"""Every rule, for `check`, `lint`, `--help` and the manual."""

from __future__ import annotations

import importlib
import pkgutil
from functools import cache

from pipegen.rules import checks
from pipegen.rules.model import Rule

UNUSED_WAIVER = Rule("unused-waiver", "warning", "A waiver that waives nothing")
RULE_NOT_RUN = Rule("rule-not-run", "warning", "Rules that could not run, since git failed")

STRUCTURE_RULES = (
    Rule("unknown-field", "error", "A field that Buildkite does not have"),
    Rule("unknown-dependency", "error", "A dependency on a key that no step has"),
    Rule("bad-key", "error", "A key that Buildkite refuses"),
    Rule("bad-value", "error", "A value that is out of range or of the wrong kind"),
    Rule("bad-interpolation", "error", "A variable that upload cannot expand"),
    Rule("conflicting-fields", "error", "Two fields that one step cannot have together"),
    Rule("repeated-field", "warning", "A YAML key that is given twice"),
    Rule("service-limit", "error", "A pipeline that is over one of Buildkite's limits"),
    Rule("upload-size", "warning", "More jobs than one upload takes"),
    Rule("no-steps", "warning", "A file without steps"),
)
"""Reading and validating a pipeline finds these. `lint` can ignore them, and a project cannot."""


@cache
def all_rules() -> tuple[Rule, ...]:
    """The rules that a project can set and waive."""
    names = (f"{checks.__name__}.{module.name}" for module in pkgutil.iter_modules(checks.__path__))
    return (*(importlib.import_module(name).RULE for name in names), UNUSED_WAIVER)


@cache
def rules_by_name() -> dict[str, Rule]:
    return {rule.name: rule for rule in (*all_rules(), *STRUCTURE_RULES, RULE_NOT_RUN)}
