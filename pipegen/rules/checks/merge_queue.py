"""A merge queue's build is no pull request, so a `when` written for those leaves it empty."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pipegen.buildkite.build import USUAL_DEFAULT_BRANCH, Build
from pipegen.findings import PipegenError
from pipegen.rules.model import ProjectScope, Report, Rule
from pipegen.selection.levels import Condition, level_rules

_MOST_WORDS_TRIED = 20


def check_project(scope: ProjectScope, report: Report) -> None:
    project = scope.project
    levels = (
        level_rules(project.catalog, platform, level)
        for platform, plans in project.expansion.plans.items()
        for level in plans
    )
    by_text = {
        each.text: each for own in levels for each in (own.when, *own.parts.values()) if each
    }
    conditions = list(by_text.values())
    # The project's labels and the name of its default branch are among the quoted words.
    words = list(dict.fromkeys(re.findall(r"""(?<=["'])[^"'=&|()]+(?=["'])""", " ".join(by_text))))
    branches = [USUAL_DEFAULT_BRANCH, "master", *words[:_MOST_WORDS_TRIED]]
    if _first_true(conditions, map(_queue_build, branches)):
        return
    label_sets = [words, *([word] for word in words[:_MOST_WORDS_TRIED]), []]
    builds = (_pull_request(branch, labels) for branch in branches for labels in label_sets)
    if condition := _first_true(conditions, builds):
        message = (
            "pull requests get a level, but a merge queue's build gets none and would pass"
            " untested; add `|| build.merge_queue.base_branch != null`"
        )
        report(condition.location, message)


def _first_true(conditions: list[Condition], builds: Iterable[Build]) -> Condition | None:
    return next((each for build in builds for each in conditions if _holds(each, build)), None)


def _holds(condition: Condition, build: Build) -> bool:
    try:
        return condition.holds(build)
    except PipegenError:
        return False


def _queue_build(target: str) -> Build:
    commit = "0" * 40
    env = {
        "BUILDKITE_PIPELINE_DEFAULT_BRANCH": target,
        "BUILDKITE_MERGE_QUEUE_BASE_BRANCH": target,
        "BUILDKITE_MERGE_QUEUE_BASE_COMMIT": commit,
        "BUILDKITE_GITHUB_EVENT": "merge_group",
    }
    branch = f"gh-readonly-queue/{target}/pr-1-{commit}"
    return Build().supposing(branch=branch, source="webhook", env=env)


def _pull_request(target: str, labels: list[str]) -> Build:
    env = {"BUILDKITE_PIPELINE_DEFAULT_BRANCH": target}
    return Build().supposing(
        branch="a-topic", source="webhook", pull_request="1", labels=labels, env=env
    )


RULE = Rule(
    "merge-queue",
    "warning",
    "Levels that test pull requests, but not a merge queue's builds",
    check_project=check_project,
)
