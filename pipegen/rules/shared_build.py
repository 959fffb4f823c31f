"""The levels of a platform can be uploaded into one build, where they must not get in the way."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from pipegen.buildkite.steps import copies
from pipegen.rules.model import Alarm, Subject, Upload
from pipegen.yaml.location import Location

Levels = Mapping[str, Upload]
"""By the name of the pipeline."""


def shared_keys(levels: Levels) -> Iterator[Alarm]:
    owners: dict[str, tuple[str, Subject]] = {}
    for name, subject in _once_per_build(levels):
        if subject.step.key is not None:
            key = subject.build_env.expand(subject.step.key)
            first, owner = owners.setdefault(key, (name, subject))
            if first != name:
                message = (
                    f'{first} and {name} both have the key "{key}", '
                    "so a build that runs both levels is refused"
                )
                yield Alarm(subject.at("key"), message, (subject, owner))


def build_size(levels: Levels, limit: int, platform: Location) -> Iterator[Alarm]:
    size = sum(copies(subject.step.fields) for _, subject in _once_per_build(levels))
    if size > limit:
        yield Alarm(platform, f"{', '.join(levels)} add up to {size} jobs; a build takes {limit}")


def _once_per_build(levels: Levels) -> Iterator[tuple[str, Subject]]:
    """The setup steps, and their groups, are in each level's pipeline but in a build only once."""
    for index, (name, upload) in enumerate(levels.items()):
        setup = [s.step for s in upload.subjects if index and s.planned and s.planned.is_setup]
        repeated = {step.path for own in setup for step in (own, own.group) if step}
        yield from ((name, s) for s in upload.subjects if s.step.path not in repeated)
