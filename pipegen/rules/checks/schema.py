"""Rendering checks the schema, except on jobs that waive it. This rule marks those waivers used."""

from __future__ import annotations

from pipegen.catalog.policy import SCHEMA_WAIVER
from pipegen.rules.model import ProjectScope, Reporter, Rule


def check_project(scope: ProjectScope, report: Reporter) -> None:
    for upload in scope.uploads.values():
        for subject in upload.subjects:
            if subject.planned and subject.planned.spec.waives(SCHEMA_WAIVER):
                for problem in scope.schema.step_problems(subject.step):
                    report(subject.at(), problem.message, subject)


RULE = Rule(
    SCHEMA_WAIVER, "error", "A value that Buildkite's schema refuses", check_project=check_project
)
