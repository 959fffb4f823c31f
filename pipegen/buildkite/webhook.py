"""The body of the webhook that started a build. Nothing else names the commit before a push."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from pipegen.data import listed


class Push(NamedTuple):
    before: str | None
    """None if the push created the branch."""
    after: str | None


def read_push(body: str, branch: str) -> Push | None:
    """None if the body is not about a push to `branch`."""
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        return None
    for ref, before, after in _updates(data):
        if ref in (None, branch, f"refs/heads/{branch}") and (before or after):
            return Push(before if before and before.strip("0") else None, after)
    return None


def _updates(data: Any) -> Iterator[tuple[str | None, str | None, str | None]]:
    """Each ref that the event moved, with its commits before and after."""
    # GitHub and GitLab. GitHub's pull request events have `before` too, but for another branch.
    if not _at(data, "pull_request"):
        yield _text(data, "ref"), _text(data, "before"), _text(data, "after")
    # Bitbucket Cloud.
    for change in listed(_at(data, "push", "changes")):
        if _text(change, "new", "type") in (None, "branch"):
            old, new = (_text(change, side, "target", "hash") for side in ("old", "new"))
            yield _text(change, "new", "name") or "", old, new
    # Bitbucket Server and Data Center.
    for change in listed(_at(data, "changes")):
        ref = _text(change, "ref", "id") or _text(change, "refId") or ""
        yield ref, _text(change, "fromHash"), _text(change, "toHash")


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _text(data: Any, *keys: str) -> str | None:
    return value if isinstance(value := _at(data, *keys), str) else None
