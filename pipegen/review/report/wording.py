"""Numbers as text, for every format but JSON."""

from __future__ import annotations

from collections.abc import Sequence

from pipegen.findings import some_of
from pipegen.review.report.cost import Cost
from pipegen.review.report.diagram import Box, CriticalPath
from pipegen.review.report.parity import Coverage

TIMES = "\N{MULTIPLICATION SIGN}"

_MOST_NAMES = 5


def percent(coverage: Coverage) -> str:
    return "-" if coverage.percent is None else f"{coverage.percent:g}%"


def hours(cost: Cost) -> str:
    if not cost.unbounded:
        return f"{cost.gpu_hours:.1f}"
    return f"{cost.gpu_hours:.1f} + unbounded" if cost.gpu_minutes else "unbounded"


def length(path: CriticalPath) -> str:
    if not path.unbounded:
        return _duration(path.minutes)
    return f"{_duration(path.minutes)} + unbounded" if path.minutes else "unbounded"


def limit(node: Box) -> str:
    """Nothing for a step that takes no time of its own."""
    if node.minutes is None:
        return "no timeout"
    return _duration(node.minutes) if node.minutes else ""


def caption(node: Box) -> str:
    return f"{node.label} {TIMES}{node.count}" if node.count > 1 else node.label


def some(names: Sequence[str]) -> str:
    return some_of(names, _MOST_NAMES)


def _duration(minutes: int) -> str:
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m"
