"""A merge queue's build is not a pull request, so a `when` for those leaves it empty."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from pipegen.buildkite.build import USUAL_DEFAULT_BRANCH, Build
from pipegen.findings import PipegenError
from pipegen.lock.selection_rules import Condition, level_rules
from pipegen.project import LoadedProject
from pipegen.repository.tree import Tree
from pipegen.rules.model import ProjectScope, Reporter, Rule

_MOST_WORDS_TRIED = 20
_QUOTED = re.compile(r"""(?<=["'])[^"'=&|()]+(?=["'])""")
_NAME = "merge-queue"
_MESSAGE = (
    "pull requests get a level, but a merge queue's build gets none and would pass untested;"
    " add `|| build.merge_queue.base_branch != null`"
)


def check_project(scope: ProjectScope, report: Reporter) -> None:
    condition = _only_for_pull_requests(scope.project)
    if condition and _has_a_queue(scope.project, scope.tree):
        report(condition.location, _MESSAGE)


def notes(project: LoadedProject, tree: Tree | None) -> Iterator[str]:
    """A warning that does not fail `--strict`, since most projects have no queue."""
    condition = _only_for_pull_requests(project)
    if condition and not _has_a_queue(project, tree):
        yield f'{condition.location}: warning: {_MESSAGE}, or set `rules: {{{_NAME}: "off"}}`'


def _has_a_queue(project: LoadedProject, tree: Tree | None) -> bool:
    """Also true if the project has chosen a severity for this rule."""
    branches = ("for-each-ref", "--count=1", "refs/remotes/*/gh-readonly-queue/**")
    return (
        _NAME in project.catalog.settings.model.rules
        or any(re.search("merge_queue|gh-readonly", each.text) for each in _conditions(project))
        or bool(tree and tree.repository.ask(*branches))
    )


def _conditions(project: LoadedProject) -> list[Condition]:
    levels = (level_rules(project.catalog, plan.platform, plan.level) for plan in project.plans())
    by_text = {
        each.text: each for own in levels for each in (own.when, *own.parts.values()) if each
    }
    return list(by_text.values())


def _only_for_pull_requests(project: LoadedProject) -> Condition | None:
    """A condition that a pull request meets, if no merge queue's build meets any."""
    conditions = _conditions(project)
    # The project's labels and the name of its default branch are among the quoted words.
    words = list(dict.fromkeys(_QUOTED.findall(" ".join(map(str, conditions)))))
    branches = [USUAL_DEFAULT_BRANCH, "master", *words[:_MOST_WORDS_TRIED]]
    if _first_true(conditions, map(_queue_build, branches)):
        return None
    label_sets = [words, *([word] for word in words[:_MOST_WORDS_TRIED]), []]
    builds = (_pull_request(branch, labels) for branch in branches for labels in label_sets)
    return _first_true(conditions, builds)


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
    return Build().with_overrides(branch=branch, source="webhook", env=env)


def _pull_request(target: str, labels: list[str]) -> Build:
    env = {"BUILDKITE_PIPELINE_DEFAULT_BRANCH": target}
    return Build().with_overrides(
        branch="a-topic", source="webhook", pull_request="1", labels=labels, env=env
    )


RULE = Rule(
    _NAME,
    "warning",
    "Levels that test pull requests, but not a merge queue's builds",
    check_project=check_project,
    notes=notes,
)
