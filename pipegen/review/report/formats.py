"""A report as text or as Markdown."""

from __future__ import annotations

import html
from collections.abc import Iterator, Sequence

from pipegen.data import grouped
from pipegen.findings import printable
from pipegen.review.report import wording
from pipegen.review.report.content import Report
from pipegen.review.report.diagram import Diagram
from pipegen.review.report.mermaid import flowchart
from pipegen.review.report.parity import Cell
from pipegen.review.report.unwatched import Unwatched
from pipegen.text import markdown
from pipegen.text.blocks import Block, Bullets, Heading, Table, blocks_markdown, blocks_text

_SYMBOLS = {"declared": "n/a", "unexplained": "GAP", "absent": "-"}
_GAP_TABLES = (("Unexplained gap", "Note"), ("Declared gap", "Reason"), ("Same tests", "Run by"))
"""The titles for each field of `Gaps`."""


def to_text(report: Report, width: int | None = None) -> str:
    dependencies = [row for diagram in report.diagrams for row in _dependencies(diagram)]
    table = Table(["Pipeline", "After", "Start"], dependencies)
    return blocks_text([*_sections(report), Heading("Dependencies"), table], width)


def to_markdown(report: Report) -> str:
    sections = blocks_markdown([*_sections(report), Heading("Dependencies")])
    return "\n".join([sections, *map(_mermaid_section, report.diagrams)])


def _sections(report: Report) -> Iterator[Block]:
    yield from _matrix(report)
    if report.parity:
        yield from _parity(report)
    if report.quarantined:
        yield Heading("Quarantine")
        rows = [[q.job, ", ".join(q.pipelines), q.until, q.reason] for q in report.quarantined]
        yield Table(["Job", "Pipelines", "Until", "Reason"], rows)
    if report.unwatched.folders or report.unwatched.files:
        yield from _unwatched(report.unwatched)
    yield from _costs(report)
    yield from _critical_paths(report)


def _matrix(report: Report) -> Iterator[Block]:
    yield Heading("Jobs")
    legend = "Jobs after sharding. *: may soft-fail, n/a: declared gap, GAP: unexplained gap"
    has_same = any(parity.overall.same_tests for parity in report.parity)
    yield f"{legend}, =: other jobs run its tests." if has_same else f"{legend}."
    for level in report.levels:
        platforms = [platform for platform, own in report.places if own == level]
        rows = [
            [row.name, row.label, *map(_cell_text, cells)]
            for row in report.matrix
            for cells in [[row.cells[platform, level] for platform in platforms]]
            if any(cell.status != "absent" for cell in cells)
        ]
        yield Table([level, "Label", *platforms], rows)


def _cell_text(cell: Cell) -> str:
    if cell.runs:
        return f"{cell.count}{'*' if cell.status == 'soft-fail' else ''}"
    return "=" if cell.runs_as else _SYMBOLS[cell.status]


def _parity(report: Report) -> Iterator[Block]:
    yield Heading(f"Parity with {report.reference}")
    by_tests = [
        [
            parity.platform,
            wording.percent(tests.overall),
            f"{tests.overall.covered:,}/{tests.overall.total:,}",
            tests.overall.maybe,
            *map(wording.percent, tests.by_level.values()),
        ]
        for parity in report.parity
        if (tests := parity.tests)
    ]
    yield Table(["Platform", "By tests", "Covered", "Maybe", *report.levels], by_tests)
    by_jobs = [
        [
            parity.platform,
            wording.percent(parity.overall),
            f"{parity.overall.covered}/{parity.overall.total}",
            *([parity.overall.same_tests] if by_tests else []),
            parity.overall.declared,
            parity.overall.unexplained - parity.overall.same_tests,
            *map(wording.percent, parity.by_level.values()),
        ]
        for parity in report.parity
    ]
    titles = ["By job names", "Covered", "Same tests"] if by_tests else ["Parity", "Covered"]
    yield Table(["Platform", *titles, "Declared", "Unexplained", *report.levels], by_jobs)
    gaps = {parity.platform: wording.gaps_of(parity) for parity in report.parity}
    for kind, (title, remark) in enumerate(_GAP_TABLES):
        rows = [
            [platform, gap.job, ", ".join(gap.levels), gap.reason]
            for platform, own in gaps.items()
            for gap in own[kind]
        ]
        yield Table(["Platform", title, "Levels", remark], rows)


def _unwatched(unwatched: Unwatched) -> Iterator[Block]:
    yield Heading("Watched by no job")
    yield "Add these to a job's sources, or to changes.ignore."
    yield Table(["Folder", "Files"], list(unwatched.folders.items()))
    if unwatched.files:
        yield f"Single files: {wording.some(unwatched.files)}"


def _costs(report: Report) -> Iterator[Block]:
    yield Heading("GPU-hours" if report.is_measured else "Worst-case GPU-hours")
    figures = {"GPU-hours": wording.hours}
    if report.is_measured:
        figures = {"Worst case": wording.hours, "Expected": wording.expected_hours}
    rows: list[list[object]] = []
    for level in report.levels:
        parts = [(c.platform, c.queue, c.cost) for c in report.costs if c.level == level]
        if parts:
            parts.append(("total", "", report.total(level)))
        for *names, cost in parts:
            rows.append([level, *names, cost.jobs, *(show(cost) for show in figures.values())])
    yield Table(["Level", "Platform", "Queue", "Jobs", *figures], rows)
    by_pipeline = [(f"{p}/{level}", report.total(level, p).unbounded) for p, level in report.places]
    yield from _unbounded(by_pipeline, "no known timeout or shard count")


def _critical_paths(report: Report) -> Iterator[Block]:
    yield Heading("Critical path")
    worst, expected = [], []
    for diagram in report.diagrams:
        steps = [diagram.nodes[place] for place in diagram.critical_path.steps]
        chain = " > ".join(f"{step.name} ({wording.limit(step) or step.kind})" for step in steps)
        worst.append([diagram.pipeline, wording.length(diagram.critical_path), chain])
        if path := diagram.expected_path:
            chain = " > ".join(diagram.nodes[place].name for place in path.steps)
            expected.append([diagram.pipeline, wording.expected_length(path), chain])
    yield Table(["Pipeline", "Worst case", "Steps"], worst)
    yield Table(["Pipeline", "Expected", "Steps"], expected)
    by_pipeline = [(each.pipeline, each.critical_path.unknown) for each in report.diagrams]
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
