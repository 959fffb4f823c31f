"""A report as one HTML page that needs no network."""

from __future__ import annotations

import base64
import hashlib
from collections import Counter
from importlib.resources import files
from typing import Any

import minijinja

from pipegen import __version__
from pipegen.data import grouped
from pipegen.findings import counted, printable
from pipegen.review.cost import total
from pipegen.review.report import drawing, wording
from pipegen.review.report.content import Report
from pipegen.review.report.parity import Row


def to_html(report: Report) -> str:
    template, style, script = (
        files(__name__).joinpath(name).read_text(encoding="utf-8")
        for name in ("page.html.j2", "page.css", "page.js")
    )
    environment = minijinja.Environment(
        templates={"page.html": template},
        undefined_behavior="strict",
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalizer=_printable,
        filters={
            "percent": wording.percent,
            "number": "{:,}".format,
            "counted": counted,
            "hours": lambda minutes: f"{minutes / 60:.1f}",
            "duration": wording.duration,
            "path_length": wording.length,
            "expected_length": wording.expected_length,
            "limit": wording.limit,
            "caption": wording.caption,
            "gaps": lambda parity: wording.gaps_of(parity)._asdict(),
            "cells": lambda row: [(*place, row.cells[place]) for place in report.places],
        },
    )
    labels = Counter(row.label for row in report.matrix)
    return environment.render_template(
        "page.html",
        report=report,
        groups=_groups(report),
        columns=list(grouped(report.places, lambda place: place[0]).items()),
        shared_labels=[label for label, count in labels.items() if count > 1],
        has_same_tests=any(parity.overall.same_tests for parity in report.parity),
        whole=total(each.cost for each in report.costs),
        drawings=[(diagram, drawing.draw(diagram)) for diagram in report.diagrams],
        card_width=drawing.CARD_WIDTH,
        row_height=drawing.ROW_HEIGHT,
        style=minijinja.safe(style),
        script=minijinja.safe(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def _printable(value: Any) -> Any:
    """Users' text may hold control characters, such as those that reverse the direction of text."""
    return printable(value) if type(value) is str else NotImplemented


def _groups(report: Report) -> list[tuple[str, list[Row]]]:
    """The groups of the earliest level come first, since they run for most changes."""

    def first_level(group: tuple[str, list[Row]]) -> int:
        cells = (each for row in group[1] for each in row.cells.items())
        levels = (report.levels.index(level) for (_, level), cell in cells if cell.runs)
        return min(levels, default=len(report.levels))

    return sorted(grouped(report.matrix, lambda row: row.group).items(), key=first_level)
