"""Which kinds of build an edit to a condition affects, found by trying both versions."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pipegen.buildkite.build import USUAL_DEFAULT_BRANCH, Build
from pipegen.buildkite.conditions import ConditionError, holds

_TEXT = r"""["']([^"']*)["']"""
_LABEL = re.compile(rf"labels\s+includes\s+{_TEXT}")
_BRANCH = re.compile(rf"build\.branch\s*[=!]=\s*{_TEXT}")
_VARIABLE = re.compile(rf"env\(\s*{_TEXT}\s*\)\s*[=!]=\s*{_TEXT}")


def affected_builds(before: str, after: str) -> tuple[list[str], list[str]]:
    """The builds for which only the old condition holds, and those for which only the new does."""
    both = f"{before}\n{after}"
    kinds = _kinds(both)
    lost: dict[str, list[str]] = {}
    gained: dict[str, list[str]] = {}
    try:
        for kind, plain in kinds.items():
            for detail, build in _variations(both, plain):
                was, now = holds(before, build), holds(after, build)
                found = gained if now else lost
                # "a pull request" already covers "a pull request with the label x".
                if was != now and kind not in found.get("", ()):
                    found.setdefault(detail, []).append(kind)
    except ConditionError:
        return [], []  # `check` reports it

    def described(found: dict[str, list[str]]) -> list[str]:
        return [
            kind + detail
            for detail, own in found.items()
            for kind in (["any build"] if len(own) == len(kinds) else own)
        ]

    return described(lost), described(gained)


def _kinds(conditions: str) -> dict[str, Build]:
    main = USUAL_DEFAULT_BRANCH
    push = Build().supposing(branch="topic", source="webhook", pull_request="false")
    queue = {"BUILDKITE_MERGE_QUEUE_BASE_BRANCH": main, "BUILDKITE_MERGE_QUEUE_BASE_COMMIT": "0"}
    branches = dict.fromkeys([main, *_BRANCH.findall(conditions)])
    return {
        "a pull request": push.supposing(pull_request="1"),
        "a merge queue": push.supposing(branch=f"gh-readonly-queue/{main}/pr-1", env=queue),
        **{f"a push to {branch}": push.supposing(branch=branch) for branch in branches},
        "a push to another branch": push,
        "a tag": push.supposing(tag="v1.0.0"),
        f"a scheduled build of {main}": push.supposing(branch=main, source="schedule"),
    }


def _variations(conditions: str, build: Build) -> Iterator[tuple[str, Build]]:
    """The build as it is, and then with each label and variable that the conditions name."""
    yield "", build
    for label in dict.fromkeys(_LABEL.findall(conditions)) if build.pull_request else ():
        yield f" with the label {label}", build.supposing(labels=[label])
    for name, value in dict.fromkeys(_VARIABLE.findall(conditions)):
        yield f" with {name}={value}", build.supposing(env={name: value})
