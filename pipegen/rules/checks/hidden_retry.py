"""Buildkite applies the first retry rule that matches, so a broad rule hides the ones after it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pipegen.data import listed
from pipegen.rules.model import Reporter, Rule, Upload
from pipegen.yaml.scalars import as_text

_CONDITIONS = ("exit_status", "signal", "signal_reason")
_MOST_RULES = 50


def check(upload: Upload, report: Reporter) -> None:
    for job in upload.jobs:
        retry = job.step.fields.get("retry")
        written = listed(retry.get("automatic"))[:_MOST_RULES] if isinstance(retry, dict) else []
        rules = [(index, rule) for index, rule in enumerate(written) if isinstance(rule, dict)]
        for place, (index, rule) in enumerate(rules):
            earlier = [other for _, other in rules[:place]]
            statuses = listed(rule.get("exit_status")) or [None]
            if all(_is_hidden({**rule, "exit_status": status}, earlier) for status in statuses):
                message = "an earlier retry rule always matches first; move this one up"
                report(job.at("retry", "automatic", index), message, job)


def _is_hidden(rule: Mapping[str, Any], earlier: list[dict[str, Any]]) -> bool:
    return any(all(_covers(other, rule, name) for name in _CONDITIONS) for other in earlier)


def _covers(earlier: Mapping[str, Any], later: Mapping[str, Any], condition: str) -> bool:
    broad, narrow = _values(earlier, condition), _values(later, condition)
    if condition != "exit_status":
        return "*" in (broad or "*") or (bool(narrow) and narrow <= broad)
    if not narrow:
        # A rule about a signal may be for a lost agent, whose status "*" does not match.
        is_about_a_signal = any(later.get(name) for name in _CONDITIONS)
        return not broad or ("*" in broad and not is_about_a_signal)
    is_plain_failure = all(s == "*" or (s.isdecimal() and s != "0") for s in narrow)
    return narrow <= broad or ("*" in (broad or "*") and is_plain_failure)


def _values(rule: Mapping[str, Any], condition: str) -> set[str]:
    values = {as_text(value).lower() for value in listed(rule.get(condition))}
    return {value.removeprefix("sig") for value in values} if condition == "signal" else values


RULE = Rule("hidden-retry", "warning", "A retry rule that an earlier one hides", check)
