"""Retry rules that do not do what they seem to.

Buildkite applies the first rule that matches, so a broad rule hides the ones after it. A job that
times out may report -1, so a rule for lost agents may also repeat timeouts.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pipegen.data import listed
from pipegen.rules.model import Reporter, Rule, StepContext, Upload
from pipegen.yaml.scalars import as_text

_CONDITIONS = ("exit_status", "signal", "signal_reason")
_MOST_RULES = 50
_CHEAP_TO_REPEAT = 30  # minutes
_TIMED_OUT = {"exit_status": -1, "signal_reason": "cancel"}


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
        _check_timeouts(job, rules, report)


def _check_timeouts(
    job: StepContext, rules: list[tuple[int, dict[str, Any]]], report: Reporter
) -> None:
    minutes = job.number("timeout_in_minutes") or job.number("timeout") or 0
    for index, rule in rules if minutes > _CHEAP_TO_REPEAT else ():
        is_meant = "cancel" in _values(rule, "signal_reason")
        if _is_hidden(_TIMED_OUT, [rule]) or (is_meant and "exit_status" not in rule):
            if not is_meant and as_text(rule.get("limit")) != "0":
                message = (
                    f'a retry for status -1 may also repeat "{job.name}" when it times out after'
                    f" {minutes} minutes; add `signal_reason: none` to retry only for a lost agent"
                )
                report(job.at("retry", "automatic", index), message, job, cause="repeats timeouts")
            return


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


RULE = Rule(
    "hidden-retry",
    "warning",
    "A retry rule that an earlier one hides, or that repeats timeouts",
    check,
)
