"""Each job keeps its own limit, so a group with two limits runs more jobs than the lower allows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from pipegen.rules.model import ProjectScope, Reporter, Rule, StepContext, Upload
from pipegen.yaml.scalars import as_text


def check(upload: Upload, report: Reporter) -> None:
    _compare(_limited(upload), report)


def check_project(scope: ProjectScope, report: Reporter) -> None:
    """A group's name holds for the whole organization, so pipelines must agree too."""
    firsts = (dict(reversed(list(_limited(upload)))) for upload in scope.uploads.values())
    _compare((item for first in firsts for item in first.items() if "$" not in item[0]), report)


def _limited(upload: Upload) -> Iterator[tuple[str, StepContext]]:
    for job in upload.jobs:
        group = as_text(job.step.fields.get("concurrency_group"))
        if group and job.number("concurrency") and not job.is_skipped:
            yield upload.build_env.expand(group), job


def _compare(jobs: Iterable[tuple[str, StepContext]], report: Reporter) -> None:
    firsts: dict[str, StepContext] = {}
    for group, job in jobs:
        first, limit = firsts.setdefault(group, job), job.number("concurrency")
        if limit != first.number("concurrency"):
            message = (
                f'the concurrency group "{group}" has the limit {limit} here, '
                f"but {first.number('concurrency')} at {first.at('concurrency')}"
            )
            report(job.at("concurrency"), message, job, first)


RULE = Rule(
    "concurrency-limits", "warning", "Two limits on one concurrency group", check, check_project
)
