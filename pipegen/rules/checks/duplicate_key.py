"""The levels of a platform can be uploaded into one build, in which each key must be unique."""

from __future__ import annotations

from pipegen.rules.model import ProjectScope, Reporter, Rule, StepContext
from pipegen.rules.subjects import of_platform


def check_project(scope: ProjectScope, report: Reporter) -> None:
    for platform in scope.project.catalog.platforms:
        owners: dict[str, tuple[str, StepContext]] = {}
        for name, subject in of_platform(scope, platform):
            if subject.step.key is not None:
                key = subject.build_env.expand(subject.step.key)
                first, owner = owners.setdefault(key, (name, subject))
                if first != name:
                    message = (
                        f'{first} and {name} both have the key "{key}", '
                        "so a build that runs both levels is refused"
                    )
                    report(subject.at("key"), message, subject, owner)


RULE = Rule(
    "duplicate-key", "error", "A key that two steps of one build share", check_project=check_project
)
