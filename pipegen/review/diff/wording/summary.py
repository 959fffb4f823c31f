"""The headline of a diff, and its table of sizes."""

from __future__ import annotations

from itertools import compress

from pipegen.findings import counted
from pipegen.review.diff.model import Diff, PipelineChange
from pipegen.review.diff.size import Amount, Size

_COLUMNS = ("Jobs", "GPU-minutes", "Expected", "Critical path (minutes)", "Expected")
"""One for each field of `Size`."""
_UNKNOWN = ("", "unbounded", "unmeasured", "unbounded", "unmeasured")


def headline(diff: Diff) -> str:
    counts = {"pipeline": len(diff.pipelines), "selection rule": len(diff.rules.edits)}
    changed = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    lost = {test.id for change in diff.tests if change.is_loss for test in change.tests}
    is_sure = all(change.certain for change in diff.tests if change.is_loss)
    news = [f"{counted(len(lost), 'test')} lost{'' if is_sure else ' or in doubt'}"] if lost else []
    news += [f"{changed} changed"] if changed else []
    return f"{', '.join(news) or 'No pipeline changes'} between {diff.base} and {diff.head}"


def size_table(diff: Diff) -> list[list[str]]:
    """With a header row. Only the columns that have something to say are shown."""
    sizes = list(map(_sizes, diff.pipelines))
    rows = [list(map(_cell, old, new, _UNKNOWN)) for old, new in sizes]
    is_measured = any(size.expected_critical_path_minutes for pair in sizes for size in pair)
    is_path_changed = any(
        p.before.critical_path_minutes.known != p.after.critical_path_minutes.known
        for p in diff.pipelines
        if p.before and p.after
    )
    shown = (True, True, is_measured, is_measured or is_path_changed, is_measured)
    names = ["Pipeline", *map(_name, diff.pipelines)]
    return [
        [name, *compress(cells, shown)]
        for name, cells in zip(names, [_COLUMNS, *rows], strict=True)
    ]


def _name(pipeline: PipelineChange) -> str:
    if pipeline.before and pipeline.after:
        return pipeline.name
    return f"{pipeline.name} ({'added' if pipeline.after else 'removed'})"


def _sizes(pipeline: PipelineChange) -> tuple[Size, Size]:
    zero = Amount(0)
    nothing = Size(zero, zero, None, zero, None)
    return pipeline.before or nothing, pipeline.after or nothing


def _cell(before: Amount | None, after: Amount | None, unknown: str) -> str:
    old, new = _amount(before, unknown), _amount(after, unknown)
    if old == new:
        return new
    # A job that loses its limit drops out of the sum, which must not read as a saving.
    if before is None or after is None or before.unknown != after.unknown:
        return f"{old} -> {new}"
    rest = f" + {len(after.unknown):,} {unknown}" if after.unknown else ""
    return f"{before.known:,} -> {after.known:,} ({after.known - before.known:+,}){rest}"


def _amount(amount: Amount | None, unknown: str) -> str:
    if amount is None:
        return "-"
    if not amount.unknown:
        return f"{amount.known:,}"
    jobs = f"{len(amount.unknown):,} {unknown}"
    return f"{amount.known:,} + {jobs}" if amount.known else jobs
