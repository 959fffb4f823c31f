"""Two sides, compared one pipeline at a time, so that only two renders are held at once."""

from __future__ import annotations

from collections.abc import Iterator

from pipegen.findings import Finding, PipegenError, raise_errors
from pipegen.render.pipeline import RenderedPipeline
from pipegen.review.diff.model import Diff, PipelineChange
from pipegen.review.diff.reuse import render_base
from pipegen.review.diff.rules import compare_rules
from pipegen.review.diff.sides import Side
from pipegen.review.diff.size import size_of
from pipegen.review.diff.steps import StepComparison
from pipegen.review.diff.tests import compare_tests, empty_inventories
from pipegen.text.secrets import Secrets


def compare(base: Side, head: Side, secrets: Secrets | None = None) -> Diff:
    secrets = Secrets(stand_in="[hidden {}]") if secrets is None else secrets
    steps = StepComparison(secrets)
    inventories = empty_inventories(base, head)
    pipelines = []
    for name, old, new in _versions(base, head):
        for inventory, pipeline in zip(inventories, (old, new), strict=False):
            if pipeline:
                inventory.add(pipeline)
        differs = steps.add(name, old, new)
        if old is not new:
            before, after = (size_of(each) if each else None for each in (old, new))
            if differs or before != after:
                pipelines.append(PipelineChange(name, before, after))
    if steps.is_stale:
        return compare(base, head, secrets)
    rules = compare_rules(base, head, steps.renames, secrets)
    tests = compare_tests(*inventories) if inventories else ()
    return Diff(base.title, head.title, tuple(pipelines), steps.result(), rules, tests)


def _versions(
    base: Side, head: Side
) -> Iterator[tuple[str, RenderedPipeline | None, RenderedPipeline | None]]:
    """Each pipeline's name, its old render and its new one. Errors are raised at the end."""
    findings: list[Finding] = []
    for name in {**head.renders, **base.renders}:
        try:
            new = head.render(name)
            old = render_base(base, head, name, new)
        except PipegenError as error:
            findings += error.findings
        else:
            yield name, old, new
    raise_errors(findings)
