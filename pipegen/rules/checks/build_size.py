"""The levels of a platform can be uploaded into one build, which has a limit on its jobs."""

from __future__ import annotations

from pipegen.buildkite.steps import copies
from pipegen.rules.model import ProjectScope, Reporter, Rule
from pipegen.rules.subjects import of_platform


def check_project(scope: ProjectScope, report: Reporter) -> None:
    limit = scope.project.catalog.settings.model.job_limits.per_build
    for name, platform in scope.project.catalog.platforms.items():
        steps = list(of_platform(scope, name))
        if (size := sum(copies(subject.step.fields) for _, subject in steps)) > limit:
            levels = ", ".join(dict(steps))
            report(platform.location, f"{levels} add up to {size} jobs; a build takes {limit}")


RULE = Rule(
    "build-size",
    "warning",
    "Levels that do not fit in one build together",
    check_project=check_project,
)
