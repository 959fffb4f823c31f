"""The names that a condition can use, and where a job's environment has their values."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from pipegen.buildkite.build import SOURCES, Build
from pipegen.buildkite.conditions.terms import Evaluation, Term, Type, require
from pipegen.buildkite.conditions.tokens import ConditionError
from pipegen.findings import suggest

Place = Literal["step", "notification", "job"]
"""Where a condition is evaluated. In a `job`, pipegen does it from environment variables."""


class _Variable(NamedTuple):
    type: Type
    read: Callable[[Build], Any] | None = None
    choices: str = ""


def _text(name: str, choices: str = "") -> _Variable:
    return _Variable("a string", lambda build: build.get(name), choices)


def _teams(build: Build) -> list[str] | None:
    teams = build.get("BUILD_CREATOR_TEAMS")
    return teams.split(":") if teams else None


def _is_draft(build: Build) -> bool | None:
    return build.get("PULL_REQUEST_DRAFT") == "true" if build.pull_request else None


_STRING, _BOOLEAN = _Variable("a string"), _Variable("a boolean")
_EVERYWHERE = {
    "build.author.email": _text("BUILD_AUTHOR_EMAIL"),
    "build.author.id": _STRING,
    "build.author.name": _text("BUILD_AUTHOR"),
    "build.author.teams": _Variable("a list"),
    "build.blocked_state": _Variable("a string", choices="passed running failed"),
    "build.branch": _Variable("a string", lambda build: build.branch),
    "build.commit": _text("COMMIT"),
    "build.creator.email": _text("BUILD_CREATOR_EMAIL"),
    "build.creator.id": _STRING,
    "build.creator.name": _text("BUILD_CREATOR"),
    "build.creator.teams": _Variable("a list", _teams),
    "build.creator.verified": _BOOLEAN,
    "build.fixed": _BOOLEAN,
    "build.id": _text("BUILD_ID"),
    "build.merge_queue.base_branch": _text("MERGE_QUEUE_BASE_BRANCH"),
    "build.merge_queue.base_commit": _text("MERGE_QUEUE_BASE_COMMIT"),
    "build.message": _text("MESSAGE"),
    "build.number": _Variable("a number", lambda build: build.number),
    "build.pull_request.base_branch": _Variable("a string", lambda build: build.base_branch),
    "build.pull_request.draft": _Variable("a boolean", _is_draft),
    "build.pull_request.id": _Variable("a string", lambda build: build.pull_request),
    "build.pull_request.label": _STRING,
    "build.pull_request.labels": _Variable("a list", lambda build: build.labels),
    "build.pull_request.repository": _text("PULL_REQUEST_REPO"),
    "build.pull_request.repository.fork": _Variable("a boolean", lambda build: build.is_fork),
    "build.scm.author.email": _STRING,
    "build.scm.author.name": _STRING,
    "build.scm.committer.email": _STRING,
    "build.scm.committer.name": _STRING,
    "build.source": _text("SOURCE", " ".join(SOURCES)),
    "build.source_action": _text("GITHUB_ACTION"),
    "build.source_event": _text("GITHUB_EVENT"),
    "build.tag": _text("TAG"),
    "organization.id": _text("ORGANIZATION_ID"),
    "organization.slug": _text("ORGANIZATION_SLUG"),
    "pipeline.default_branch": _Variable("a string", lambda build: build.default_branch),
    "pipeline.id": _text("PIPELINE_ID"),
    "pipeline.name": _text("PIPELINE_NAME"),
    "pipeline.next_finished_build_exists": _BOOLEAN,
    "pipeline.repository": _text("REPO"),
    "pipeline.slug": _text("PIPELINE_SLUG"),
}
_IN_NOTIFICATIONS = {
    "build.state": _Variable(
        "a string",
        choices="passed failed failing started_failing blocked canceling canceled"
        " creating scheduled started running skipped not_run",
    ),
    "pipeline.started_failing": _BOOLEAN,
    "pipeline.started_passing": _BOOLEAN,
    "step.id": _STRING,
    "step.key": _STRING,
    "step.label": _STRING,
    "step.outcome": _Variable("a string", choices="passed soft_failed hard_failed errored neutral"),
    "step.state": _STRING,
    "step.type": _Variable("a string", choices="command wait input trigger group"),
}
_FUNCTIONS = ("build.env", "env")
_VISIBLE_TO_ENV = re.compile(
    "BUILDKITE_(BRANCH|TAG|MESSAGE|COMMIT|REPO|GIT_DIFF_BASE|PIPELINE_(ID|NAME|SLUG)"
    "|ORGANIZATION_SLUG|PULL_REQUEST(_BASE_BRANCH|_REPO|_USING_MERGE_REFSPEC)?"
    "|(MERGE_QUEUE|TRIGGERED_FROM_BUILD|REBUILT_FROM_BUILD|GITHUB)_.+)"
)
_INSTEAD_OF_ENV = {
    "BUILDKITE_PULL_REQUEST_LABELS": "build.pull_request.labels",
    "BUILDKITE_PULL_REQUEST_DRAFT": "build.pull_request.draft",
    "BUILDKITE_PIPELINE_DEFAULT_BRANCH": "pipeline.default_branch",
    "BUILDKITE_BUILD_NUMBER": "build.number",
    "BUILDKITE_SOURCE": "build.source",
}


def variable(name: str, place: Place) -> Term:
    if name in _IN_NOTIFICATIONS and place != "notification":
        raise ConditionError(f"{name} has a value only in the condition of a notification", name)
    if not (known := _EVERYWHERE.get(name) or _IN_NOTIFICATIONS.get(name)):
        hint = suggest(name, [*_EVERYWHERE, *_IN_NOTIFICATIONS] if "." in name else ())
        raise ConditionError(f'unknown variable "{name}"{hint}', name)
    if place == "job" and known.read is None:
        raise ConditionError(f"Buildkite does not tell a job {name}, so pipegen cannot know", name)
    read = known.read
    return Term(known.type, lambda run: read and read(run.build), name, None, known.choices.split())


def call(function: str, arguments: list[Term]) -> Term:
    if function not in _FUNCTIONS:
        message = f'unknown function "{function}"{suggest(function, _FUNCTIONS)}'
        raise ConditionError(message, function)
    if len(arguments) != 1:
        raise ConditionError(f"{function} takes the name of one variable", function)
    argument = require(arguments[0], function, "a string")
    if (name := argument.constant or "").startswith("BUILDKITE_") and not _is_visible(name):
        advice = f"; use {_INSTEAD_OF_ENV[name]}" if name in _INSTEAD_OF_ENV else ""
        raise ConditionError(f"{function} cannot read {name}{advice}", name)

    def value(run: Evaluation) -> str | None:
        found = environment(run.build, argument.value(run) or "")
        return found or "" if function == "env" else found

    return Term("a string", value, argument.text and f"{function}({argument.text})")


def environment(build: Build, name: str) -> str | None:
    """Buildkite's own variables are never null, only empty."""
    if name == "BUILDKITE_BRANCH":
        return build.branch or ""
    if name == "BUILDKITE_PULL_REQUEST":
        return build.pull_request or "false"
    return build.env.get(name, "" if _is_visible(name) else None)


def _is_visible(name: str) -> bool:
    return bool(_VISIBLE_TO_ENV.fullmatch(name))
