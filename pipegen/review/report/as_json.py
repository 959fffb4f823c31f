"""A report as JSON. See docs/reference/behaviour/review.md."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from pipegen.data import without
from pipegen.review.cost import Cost
from pipegen.review.critical_paths import CriticalPath
from pipegen.review.report.by_tests import TestParity, TestShare
from pipegen.review.report.content import Report
from pipegen.review.report.parity import Cell, Coverage, Gap


def to_json(report: Report) -> dict[str, Any]:
    return {
        "reference": report.reference,
        "platforms": report.platforms,
        "levels": report.levels,
        "matrix": [
            {
                "job": row.name,
                "label": row.label,
                "group": row.group or None,
                "platforms": {
                    platform: {
                        level: _gap_json(row.cells[platform, level]) for level in report.levels
                    }
                    for platform in report.platforms
                },
            }
            for row in report.matrix
        ],
        "parity": [
            {
                "platform": parity.platform,
                **_coverage_json(parity.overall),
                "levels": {level: _coverage_json(part) for level, part in parity.by_level.items()},
                "declared_gaps": list(map(_gap_json, parity.declared)),
                "unexplained_gaps": list(map(_gap_json, parity.unexplained)),
                "missing_levels": list(parity.missing_levels),
                "tests": parity.tests and _tests_json(parity.tests),
            }
            for parity in report.parity
        ],
        "folders": list(map(asdict, report.folders)),
        "quarantined": list(map(asdict, report.quarantined)),
        "unwatched": asdict(report.unwatched),
        "cost": [{**vars(entry), "cost": _cost_json(entry.cost)} for entry in report.costs],
        "cost_by_level": {level: _cost_json(report.total(level)) for level in report.levels},
        "pipelines": [
            {
                "name": diagram.pipeline,
                "nodes": [{"id": place, **vars(node)} for place, node in enumerate(diagram.nodes)],
                "critical_path": _path_json(diagram.critical_path, "unbounded"),
                "expected_critical_path": _path_json(diagram.expected_path, "unmeasured"),
            }
            for diagram in report.diagrams
        ],
    }


def _gap_json(gap: Gap | Cell) -> dict[str, Any]:
    return asdict(gap) if gap.runs_as else without(asdict(gap), "runs_as")


def _coverage_json(coverage: Coverage | TestShare) -> dict[str, Any]:
    return {"percent": coverage.percent, "total": coverage.total, **asdict(coverage)}


def _cost_json(cost: Cost) -> dict[str, Any]:
    return {"gpu_hours": None if cost.unbounded else round(cost.gpu_hours, 2), **asdict(cost)}


def _tests_json(tests: TestParity) -> dict[str, Any]:
    levels = {level: _coverage_json(share) for level, share in tests.by_level.items()}
    return {**_coverage_json(tests.overall), "levels": levels}


def _path_json(path: CriticalPath | None, unknown: str) -> dict[str, Any] | None:
    return {"steps": path.steps, "minutes": path.minutes, unknown: path.unknown} if path else None
