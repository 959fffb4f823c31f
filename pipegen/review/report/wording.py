"""Numbers as text, for every format but JSON."""

from __future__ import annotations

from collections.abc import Sequence

from pipegen.findings import some_of
from pipegen.review.cost import Cost
from pipegen.review.critical_paths import CriticalPath
from pipegen.review.report.by_tests import TestShare
from pipegen.review.report.diagram import Box
from pipegen.review.report.parity import Coverage

TIMES = "\N{MULTIPLICATION SIGN}"

_MOST_NAMES = 5


def percent(share: Coverage | TestShare) -> str:
    return "-" if share.percent is None else f"{share.percent:g}%"


def hours(cost: Cost) -> str:
    return _partly(f"{cost.gpu_hours:.1f}", cost.gpu_minutes, cost.unbounded, "unbounded")


def expected_hours(cost: Cost) -> str:
    if (minutes := cost.expected_gpu_minutes) is None:
        return "-"
    return _partly(
        f"{minutes / 60:.1f}", minutes, cost.unmeasured, f"{len(cost.unmeasured)} unmeasured"
    )


def length(path: CriticalPath) -> str:
    return _partly(duration(path.minutes), path.minutes, path.unknown, "unbounded")


def expected_length(path: CriticalPath | None) -> str:
    if path is None:
        return "-"
    return _partly(
        duration(path.minutes), path.minutes, path.unknown, f"{len(path.unknown)} unmeasured"
    )


def limit(node: Box) -> str:
    """Nothing for a step that takes no time of its own."""
    if node.minutes is None:
        return "no timeout"
    return duration(node.minutes) if node.minutes else ""


def caption(node: Box) -> str:
    return f"{node.label} {TIMES}{node.count}" if node.count > 1 else node.label


def some(names: Sequence[str]) -> str:
    return some_of(names, _MOST_NAMES)


def duration(minutes: int) -> str:
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m"


def _partly(text: str, known: float, unknown: Sequence[str], rest: str) -> str:
    """A sum from which the jobs in `unknown` are missing."""
    if not unknown:
        return text
    return f"{text} + {rest}" if known else rest
