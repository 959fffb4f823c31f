"""The figures and gaps of a report as text, for every format but JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pipegen.findings import counted, some_of
from pipegen.review.cost import Cost
from pipegen.review.critical_paths import CriticalPath
from pipegen.review.report.by_tests import TestShare
from pipegen.review.report.diagram import Box
from pipegen.review.report.parity import Coverage, Gap, Parity

TIMES = "\N{MULTIPLICATION SIGN}"

_MOST_NAMES = 5


def percent(share: Coverage | TestShare) -> str:
    return "-" if share.percent is None else f"{share.percent:g}%"


def hours(cost: Cost) -> str:
    return _incomplete_sum(f"{cost.gpu_hours:.1f}", cost.gpu_minutes, cost.unbounded, "unbounded")


def expected_hours(cost: Cost) -> str:
    if (minutes := cost.expected_gpu_minutes) is None:
        return "-"
    return _incomplete_sum(
        f"{minutes / 60:.1f}", minutes, cost.unmeasured, f"{len(cost.unmeasured)} unmeasured"
    )


def length(path: CriticalPath) -> str:
    return _incomplete_sum(duration(path.minutes), path.minutes, path.unknown, "unbounded")


def expected_length(path: CriticalPath | None) -> str:
    if path is None:
        return "-"
    return _incomplete_sum(
        duration(path.minutes), path.minutes, path.unknown, f"{len(path.unknown)} unmeasured"
    )


def limit(node: Box) -> str:
    """The step's timeout. Empty for a step that takes no time, such as a `wait`."""
    if node.minutes is None:
        return "no timeout"
    return duration(node.minutes) if node.minutes else ""


def caption(node: Box) -> str:
    return f"{node.label} {TIMES}{node.count}" if node.count > 1 else node.label


def some(names: Sequence[str]) -> str:
    return some_of(names, _MOST_NAMES)


def duration(minutes: int) -> str:
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m"


def _incomplete_sum(text: str, known: float, unknown: Sequence[str], rest: str) -> str:
    """The sum `text` leaves out the jobs in `unknown`, and `rest` says so."""
    if not unknown:
        return text
    return f"{text} + {rest}" if known else rest


class Gaps(NamedTuple):
    """A platform's gaps. A level that it lacks counts as one gap, not as one for each job."""

    unexplained: list[Gap]
    declared: list[Gap]
    same_tests: list[Gap]
    """Jobs whose tests the platform runs under other names. `reason` holds those names."""


def gaps_of(parity: Parity) -> Gaps:
    real = [gap for gap in parity.unexplained if not gap.runs_as]
    return Gaps(
        list(_join_missing_levels(parity, real, is_declared=False)),
        list(_join_missing_levels(parity, list(parity.declared), is_declared=True)),
        [replace(gap, reason=some(gap.runs_as)) for gap in parity.unexplained if gap.runs_as],
    )


def _join_missing_levels(parity: Parity, gaps: list[Gap], is_declared: bool) -> Iterator[Gap]:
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
