"""The rules and contracts, on every pipeline of a project."""

from __future__ import annotations

from collections.abc import Sequence

from pipegen.findings import Finding
from pipegen.render.pipeline import Pipeline
from pipegen.render.project import Project


def check_project(
    project: Project, pipelines: Sequence[Pipeline], tracked_files: Sequence[str] | None
) -> list[Finding]:
    """`tracked_files` are paths from the top of the repository; None outside one."""
    return [warning for pipeline in pipelines for warning in pipeline.warnings]
