"""The running build, or a build that the user describes with options."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

USUAL_DEFAULT_BRANCH = "main"
SOURCES = ("webhook", "api", "ui", "trigger_job", "pipeline_trigger", "schedule")

_QUEUE_BRANCH = r"gh-readonly-queue/(.+)/pr-[^/]+"


@dataclass(frozen=True)
class Build:
    """A build, as the environment variables of its jobs describe it."""

    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    def get(self, name: str) -> str | None:
        """A `BUILDKITE_` variable, by the rest of its name. Empty and unset are the same."""
        return self.env.get(f"BUILDKITE_{name}") or None

    def with_overrides(
        self,
        *,
        branch: str | None = None,
        tag: str | None = None,
        source: str | None = None,
        pull_request: str | None = None,
        labels: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Build:
        """A copy with these facts replaced. Labels imply a pull request."""
        if labels and not pull_request:
            pull_request = self.pull_request or "1"
        facts = {
            "BRANCH": branch or tag,
            "TAG": tag,
            "SOURCE": source,
            "PULL_REQUEST": pull_request,
            "PULL_REQUEST_LABELS": ",".join(labels),
        }
        given = {f"BUILDKITE_{name}": value for name, value in facts.items() if value}
        return Build({**self.env, **given, **(env or {})})

    @property
    def is_known(self) -> bool:
        return any(map(self.get, ("BRANCH", "TAG", "SOURCE", "PULL_REQUEST")))

    @property
    def is_running(self) -> bool:
        """True inside a job. False if the build is only described by options."""
        return bool(self.get("BUILD_ID"))

    @property
    def is_in_pod(self) -> bool:
        """Whether Buildkite's Kubernetes stack runs this job."""
        return self.get("KUBERNETES_EXEC") == "true"

    @property
    def number(self) -> int | None:
        digits = self.get("BUILD_NUMBER") or ""
        return int(digits[:20]) if digits.isdecimal() else None

    @property
    def merge_queue_target(self) -> str | None:
        """With merge queue builds switched off, only the name of the branch shows the target."""
        named = None if self.pull_request else re.fullmatch(_QUEUE_BRANCH, self.get("BRANCH") or "")
        return self.get("MERGE_QUEUE_BASE_BRANCH") or (named[1] if named else None)

    @property
    def pull_request(self) -> str | None:
        number = self.get("PULL_REQUEST")
        return None if number == "false" else number

    @property
    def labels(self) -> tuple[str, ...] | None:
        labels = self.get("PULL_REQUEST_LABELS")
        if labels is None:
            return () if self.pull_request else None
        return tuple(label.strip() for label in labels.split(","))

    @property
    def default_branch(self) -> str:
        return self.get("PIPELINE_DEFAULT_BRANCH") or USUAL_DEFAULT_BRANCH

    @property
    def base_branch(self) -> str | None:
        return self.pull_request and (self.get("PULL_REQUEST_BASE_BRANCH") or self.default_branch)

    @property
    def is_fork(self) -> bool | None:
        if not self.pull_request:
            return None
        theirs, ours = self.get("PULL_REQUEST_REPO"), self.get("REPO")
        if theirs and ours and _owner_and_name(theirs) != _owner_and_name(ours):
            return True
        branch = self.get("BRANCH") or ""
        return ":" in branch or branch == self.base_branch

    @property
    def branch(self) -> str | None:
        """A fork's `main` reads as `owner:main`, so that no condition takes it for ours."""
        branch = self.get("BRANCH")
        if self.is_fork and branch in (self.default_branch, self.base_branch):
            owner, *name = _owner_and_name(self.get("PULL_REQUEST_REPO") or "")
            return f"{owner if name else 'fork'}:{branch}"
        return branch

    def __str__(self) -> str:
        facts = [f"pull request {self.pull_request}"] if self.pull_request else []
        if target := self.merge_queue_target:
            facts.append(f"merge queue of {target}")
        if tag := self.get("TAG"):
            facts.append(f"tag {tag}")
        elif self.branch:
            facts.append(f"branch {self.branch}")
        if self.labels is not None:
            facts.append(f"labels {', '.join(self.labels)}" if self.labels else "no labels")
        if source := self.get("SOURCE"):
            facts.append(f"source {source}")
        return "; ".join(facts) or "no branch, tag or pull request"


def _owner_and_name(url: str) -> list[str]:
    """The same for the SSH, HTTPS and git addresses of one repository."""
    return re.split("[/:]", url.lower().rstrip("/").removesuffix(".git"))[-2:]
