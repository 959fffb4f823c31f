"""A platform's gaps as a reader wants them: a missing level once, and nothing that it runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pipegen.findings import counted
from pipegen.review.report.parity import Gap, Parity
from pipegen.review.report.wording import some


class Gaps(NamedTuple):
    unexplained: list[Gap]
    declared: list[Gap]
    same_tests: list[Gap]
    """Jobs whose tests the platform runs under other names. `reason` holds those."""


def gaps_of(parity: Parity) -> Gaps:
    real = [gap for gap in parity.unexplained if not gap.runs_as]
    return Gaps(
        list(_without_missing_levels(parity, real, is_declared=False)),
        list(_without_missing_levels(parity, list(parity.declared), is_declared=True)),
        [replace(gap, reason=some(gap.runs_as)) for gap in parity.unexplained if gap.runs_as],
    )


def _without_missing_levels(parity: Parity, gaps: list[Gap], is_declared: bool) -> Iterator[Gap]:
    """One gap for each missing level, in place of one for each of its jobs."""

    def is_implied(gap: Gap, level: str) -> bool:
        missing = parity.missing_levels
        return level in missing and (not is_declared or gap.reason == missing[level])

    for level, reason in parity.missing_levels.items():
        if count := sum(level in gap.levels and is_implied(gap, level) for gap in gaps):
            why = reason or f"{parity.platform} has no {level} pipeline"
            yield Gap(f"({counted(count, 'job')})", (level,), why)
    for gap in gaps:
        if levels := tuple(level for level in gap.levels if not is_implied(gap, level)):
            yield replace(gap, levels=levels)
