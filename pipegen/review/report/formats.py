"""A report as text, Markdown or JSON."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from pipegen import markdown
from pipegen.blocks import Block, Bullets, Heading, Table, blocks_markdown, blocks_text
from pipegen.data import grouped
from pipegen.findings import printable
from pipegen.review.report import wording
from pipegen.review.report.content import Report
from pipegen.review.report.cost import Cost
from pipegen.review.report.diagram import Diagram
from pipegen.review.report.mermaid import flowchart
from pipegen.review.report.parity import Cell, Coverage

_MARKS = {"declared": "n/a", "unexplained": "GAP", "absent": "-"}


def to_text(report: Report) -> str:
    dependencies = [row for diagram in report.diagrams for row in _dependencies(diagram)]
    table = Table(["Pipeline", "After", "Start"], dependencies)
    return blocks_text([*_sections(report), Heading("Dependencies"), table])


def to_markdown(report: Report) -> str:
    sections = blocks_markdown([*_sections(report), Heading("Dependencies")])
    return "\n".join([sections, *map(_mermaid_section, report.diagrams)])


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
                    platform: {level: asdict(row.cells[platform, level]) for level in report.levels}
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
                "declared_gaps": list(map(asdict, parity.declared)),
                "unexplained_gaps": list(map(asdict, parity.unexplained)),
            }
            for parity in report.parity
        ],
        "cost": [{**vars(entry), "cost": _cost_json(entry.cost)} for entry in report.costs],
        "cost_by_level": {level: _cost_json(report.total(level)) for level in report.levels},
        "pipelines": [
            {
                "name": diagram.pipeline,
                "nodes": [{"id": place, **vars(node)} for place, node in enumerate(diagram.nodes)],
                "critical_path": asdict(diagram.critical_path),
            }
            for diagram in report.diagrams
        ],
    }


def _coverage_json(coverage: Coverage) -> dict[str, Any]:
    return {"percent": coverage.percent, "total": coverage.total, **asdict(coverage)}


def _cost_json(cost: Cost) -> dict[str, Any]:
    return {"gpu_hours": None if cost.unbounded else round(cost.gpu_hours, 2), **asdict(cost)}


def _sections(report: Report) -> Iterator[Block]:
    yield from _matrix(report)
    if report.parity:
        yield from _parity(report)
    yield from _costs(report)
    yield from _critical_paths(report)


def _matrix(report: Report) -> Iterator[Block]:
    yield Heading("Jobs")
    yield "Jobs after sharding. *: may soft-fail, n/a: declared gap, GAP: unexplained gap."
    for level in report.levels:
        rows = [
            [row.name, row.label, *map(_mark, cells)]
            for row in report.matrix
            for cells in [[row.cells[platform, level] for platform in report.platforms]]
            if any(cell.status != "absent" for cell in cells)
        ]
        yield Table([level, "Label", *report.platforms], rows)


def _mark(cell: Cell) -> str:
    return _MARKS.get(cell.status) or f"{cell.count}{'*' if cell.status == 'soft-fail' else ''}"


def _parity(report: Report) -> Iterator[Block]:
    yield Heading(f"Parity with {report.reference}")
    yield Table(
        ["Platform", "Parity", "Covered", "Declared", "Unexplained", *report.levels],
        [
            [
                parity.platform,
                wording.percent(parity.overall),
                f"{parity.overall.covered}/{parity.overall.total}",
                parity.overall.declared,
                parity.overall.unexplained,
                *map(wording.percent, parity.by_level.values()),
            ]
            for parity in report.parity
        ],
    )
    for title, remark, gaps in (
        ("Unexplained gap", "Note", [parity.unexplained for parity in report.parity]),
        ("Declared gap", "Reason", [parity.declared for parity in report.parity]),
    ):
        rows = [
            [parity.platform, gap.job, ", ".join(gap.levels), gap.reason]
            for parity, own in zip(report.parity, gaps, strict=True)
            for gap in own
        ]
        yield Table(["Platform", title, "Levels", remark], rows)


def _costs(report: Report) -> Iterator[Block]:
    yield Heading("Worst-case GPU-hours")
    rows: list[list[object]] = []
    for level in report.levels:
        parts = [(c.platform, c.queue, c.cost) for c in report.costs if c.level == level]
        if parts:
            parts.append(("total", "", report.total(level)))
        rows += [[level, *names, cost.jobs, wording.hours(cost)] for *names, cost in parts]
    yield Table(["Level", "Platform", "Queue", "Jobs", "GPU-hours"], rows)
    yield from _unbounded(
        [
            (f"{platform}/{level}", report.total(level, platform).unbounded)
            for level in report.levels
            for platform in report.platforms
        ],
        "no known timeout or shard count",
    )


def _critical_paths(report: Report) -> Iterator[Block]:
    yield Heading("Critical path")
    rows = []
    for diagram in report.diagrams:
        steps = [diagram.nodes[place] for place in diagram.critical_path.steps]
        way = " > ".join(f"{step.name} ({wording.limit(step) or step.kind})" for step in steps)
        rows.append([diagram.pipeline, wording.length(diagram.critical_path), way])
    yield Table(["Pipeline", "Worst case", "Steps"], rows)
    by_pipeline = [
        (diagram.pipeline, diagram.critical_path.unbounded) for diagram in report.diagrams
    ]
    yield from _unbounded(by_pipeline, "no known timeout")


def _unbounded(by_pipeline: Sequence[tuple[str, Sequence[str]]], why: str) -> Iterator[Block]:
    yield Bullets(
        [
            f"{pipeline} is unbounded: {why} for {wording.some(names)}"
            for pipeline, names in by_pipeline
            if names
        ]
    )


def _dependencies(diagram: Diagram) -> Iterator[list[str]]:
    """Steps that wait for the same things share a row."""
    steps = (
        diagram.nodes[place] for place in diagram.order if diagram.nodes[place].kind != "group"
    )
    for needs, waiting in grouped(steps, lambda node: node.needs).items():
        before = wording.some([diagram.nodes[need].name for need in needs])
        yield [diagram.pipeline, before or "-", wording.some([node.name for node in waiting])]


def _mermaid_section(diagram: Diagram) -> str:
    lines = flowchart(diagram)
    body = (
        markdown.code_block(lines, "mermaid")
        if lines
        else "The graph is too large for Mermaid; `--format html` draws it.\n"
    )
    title = html.escape(printable(diagram.pipeline))
    return f"<details><summary>{title}</summary>\n\n{body}\n</details>\n"
