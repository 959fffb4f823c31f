"""Two sides, compared one pipeline at a time, so that only two renders are held at once."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence

from pipegen.findings import Finding, PipegenError, raise_errors, refusal, suggest
from pipegen.render.pipeline import RenderedPipeline
from pipegen.review.cost import pipeline_cost
from pipegen.review.critical_paths import expected_path, worst_path
from pipegen.review.diff.lost_tests.comparison import TestComparison
from pipegen.review.diff.model import Amount, Diff, PipelineChange, Size
from pipegen.review.diff.selection_rules import compare_rules
from pipegen.review.diff.sides import Side, render_base
from pipegen.review.diff.steps import StepComparison
from pipegen.text.secrets import Secrets


def compare(
    base: Side, head: Side, platforms: Sequence[str] = (), levels: Sequence[str] = ()
) -> Diff:
    """With `platforms` or `levels`, as a user gives them, only those pipelines are shown."""
    shown = _pipelines_named(base, head, platforms, levels)
    return _compare(base, head, shown, Secrets(stand_in="[hidden {}]"))


def _pipelines_named(
    base: Side, head: Side, platforms: Sequence[str], levels: Sequence[str]
) -> list[str]:
    """A name need only exist on one side, since the change may add or remove it."""
    names = list({**head.renders, **base.renders})
    catalogs = [side.project.catalog for side in (head, base) if side.project]
    if (platforms or levels) and not catalogs:
        raise refusal("usage", "--platform and --level need a project, not two rendered files")
    without_levels = [name for name in names if "/" not in name]
    known_platforms = [*(name for each in catalogs for name in each.platforms), *without_levels]
    known_levels = [name for each in catalogs for name in each.levels]
    for noun, given, known in (
        ("platform", platforms, known_platforms),
        ("level", levels, known_levels),
    ):
        for name in given:
            if name.lower() not in map(str.lower, known):
                raise refusal(f"unknown-{noun}", f'unknown {noun} "{name}"{suggest(name, known)}')

    def is_named(part: str, given: Sequence[str]) -> bool:
        return not given or part.lower() in map(str.lower, given)

    return [
        name
        for name in names
        for platform, _, level in [name.partition("/")]
        if is_named(platform, platforms) and is_named(level, levels)
    ]


def _compare(base: Side, head: Side, shown: Collection[str], secrets: Secrets) -> Diff:
    """The pipelines that are not shown still count for secrets, and for tests that run nowhere."""
    steps = StepComparison(secrets)
    tests = TestComparison(base, head) if base.tree and head.tree else None
    pipelines = []
    for name, old, new in _versions(base, head):
        if tests:
            tests.add(old, new)
        if name not in shown:
            steps.learn_secrets([each.document for each in (old, new) if each])
            continue
        differs = steps.add(name, old, new)
        if old is not new:
            before, after = (_size_of(each) if each else None for each in (old, new))
            if differs or before != after:
                pipelines.append(PipelineChange(name, before, after))
    if steps.found_secret_late:
        return _compare(base, head, shown, secrets)
    rules = compare_rules(base, head, steps.renames, secrets)
    return Diff(
        base.title,
        head.title,
        tuple(shown),
        tuple(pipelines),
        steps.result(),
        rules,
        tests.result(shown, secrets) if tests else (),
    )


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


def _size_of(pipeline: RenderedPipeline) -> Size:
    cost, worst, expected = pipeline_cost(pipeline), worst_path(pipeline), expected_path(pipeline)
    gpu_minutes = cost.expected_gpu_minutes
    return Size(
        Amount(pipeline.job_count),
        _amount(cost.gpu_minutes, cost.unbounded) if pipeline.plan else None,
        None if gpu_minutes is None else _amount(gpu_minutes, cost.unmeasured),
        _amount(worst.minutes, worst.unknown),
        _amount(expected.minutes, expected.unknown) if expected else None,
    )


def _amount(known: float, unknown: Iterable[str]) -> Amount:
    return Amount(round(known), tuple(sorted(unknown)))
