"""Which comparisons in a condition can be true for one and the same build."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import chain, combinations
from typing import NamedTuple

from pipegen.buildkite.conditions import ConditionError
from pipegen.buildkite.conditions.patterns import LARGEST_SIZE, compile_pattern
from pipegen.buildkite.conditions.terms import MATCH_SECONDS

BRANCH, _TAG, _PULL_REQUEST = "build.branch", "build.tag", "build.pull_request.id"

_GIT_NAMES = (BRANCH, _TAG, "build.pull_request.base_branch", "pipeline.default_branch")
_NOT_IN_A_GIT_NAME = re.compile(r"[ ~^?*[\\]")
_PREFIX_OF_A_REF = re.compile(r"refs/(?:heads|tags)/|origin/")
# The plain text after the `^` of a pattern that has no alternatives and no flag.
_FIXED_START = re.compile(r"(?=[^|]*/$)/\^((?:[\w-]|\\[/.-])+)(?![?*{])")
_CONSTANT = re.compile(r'"|(?:null|true|false|[0-9]+)$')


class Fact(NamedTuple):
    """`operator` is `==`, `=~` or `includes`. A constant is spelt as in JSON."""

    subject: str
    operator: str
    operand: str


def is_constant(spelling: str) -> bool:
    return bool(_CONSTANT.match(spelling))


def conflict(known: Mapping[Fact, bool]) -> str | None:
    """Why no build gives the facts these values. None if some build may."""
    values: dict[str, str] = {}
    for (subject, operator, operand), is_true in known.items():
        if is_true and operator == "==" and is_constant(operand):
            if values.setdefault(subject, operand) != operand:
                return f"{subject} cannot be both {values[subject]} and {operand}"
            if reason := _why_never_equal(subject, operand):
                return reason
    reasons = (
        _match_conflicts(known, values),
        _pattern_conflicts(known),
        _build_conflicts(known, values),
    )
    return next(chain(*reasons), None)


def _why_never_equal(subject: str, operand: str) -> str | None:
    text = json.loads(operand) if operand.startswith('"') else None
    if operand == "null" and subject.startswith(("env(", 'build.env("BUILDKITE_')):
        return f'{subject} is "" when it has no value, never null'
    if (text in ("", "false") and subject == _PULL_REQUEST) or (text, subject) == ("", _TAG):
        return f"{subject} is null when it has no value, never {operand}"
    if text and subject in _GIT_NAMES and (illegal := _NOT_IN_A_GIT_NAME.search(text)):
        return f'no branch or tag has "{illegal[0]}" in its name; for a pattern, use =~'
    return _why_never_starts_with(subject, text or "")


def _why_never_starts_with(subject: str, start: str) -> str | None:
    prefix = _PREFIX_OF_A_REF.match(start) if subject in _GIT_NAMES else None
    return f"{subject} has no {prefix[0]} in front" if prefix else None


def _match_conflicts(known: Mapping[Fact, bool], values: Mapping[str, str]) -> Iterator[str]:
    for (subject, operator, operand), is_true in known.items():
        value = values.get(subject, "")
        if value == "null" and operator != "==" and is_true:
            yield f"{subject} cannot be null and also match {operand}"
        is_match_of_text = operator == "=~" and value.startswith('"')
        if is_match_of_text and _matches(operand, json.loads(value)) is (not is_true):
            yield f"{value} {'does not match' if is_true else 'matches'} {operand}"


def _pattern_conflicts(known: Mapping[Fact, bool]) -> Iterator[str]:
    """No name starts with both `release/` and `hotfix/`."""
    matches = (
        f
        for f, is_true in known.items()
        if is_true and f.operator == "=~" and f.subject in _GIT_NAMES
    )
    starts = {
        f: found[1].replace("\\", "") for f in matches if (found := _FIXED_START.match(f.operand))
    }
    yield from filter(None, (_why_never_starts_with(f.subject, starts[f]) for f in starts))
    for one, other in combinations(starts, 2):
        short, long = sorted((starts[one], starts[other]), key=len)
        if one.subject == other.subject and not long.startswith(short):
            yield f"{one.subject} cannot match both {one.operand} and {other.operand}"


@lru_cache(maxsize=1024)
def _matches(literal: str, text: str) -> bool | None:
    try:
        return bool(compile_pattern(literal, LARGEST_SIZE)[0].search(text, timeout=MATCH_SECONDS))
    except (ConditionError, TimeoutError, MemoryError):
        return None


def _build_conflicts(known: Mapping[Fact, bool], values: Mapping[str, str]) -> Iterator[str]:
    """What follows from the kind of build: a tag, a pull request or a schedule."""
    are_set = {
        fact.subject
        for fact, is_true in known.items()
        if is_true != (fact.operand == "null")
        # Two variables are also equal if both are null.
        and (fact.operator != "==" or is_constant(fact.operand))
    }
    is_pull_request = any(subject.startswith("build.pull_request.") for subject in are_set)
    if is_pull_request and values.get(_PULL_REQUEST) == "null":
        yield "only a pull request has labels, a base branch and a draft state"
    if is_pull_request and values.get("build.source") == '"schedule"':
        yield "a scheduled build is not a pull request"
    if is_pull_request and _TAG in are_set:
        yield "the build of a tag is not a pull request"
    if _TAG in are_set and _is_on_a_branch(known, values):
        yield "in the build of a tag, build.branch is the tag's name"


def _is_on_a_branch(known: Mapping[Fact, bool], values: Mapping[str, str]) -> bool:
    """A name without a digit, such as `main`, counts as a branch, unless a fact makes it a tag."""
    if branch := values.get(BRANCH):
        return values[_TAG] != branch if _TAG in values else not re.search("[0-9]", branch)
    return known.get(Fact(BRANCH, "==", "pipeline.default_branch"), False)
