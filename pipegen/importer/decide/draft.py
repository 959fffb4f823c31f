"""The types and helpers that the deciding phase shares."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pipegen.importer.model import ImportTarget, SourceStep
from pipegen.importer.write.editor import can_take_overrides
from pipegen.project import LoadedProject
from pipegen.yaml.comments import Comment
from pipegen.yaml.location import Location


@dataclass(eq=False)
class Match:
    """Steps of different pipelines that become one job, or one group."""

    steps: dict[ImportTarget, SourceStep]
    existing: str | None = None
    """The project's job or group that they join."""
    name: str = ""

    @property
    def first_step(self) -> tuple[ImportTarget, SourceStep]:
        """The target and step that give the job its name and its file."""
        return next(iter(self.steps.items()))

    @property
    def platforms(self) -> list[str]:
        return list(dict.fromkeys(target.platform for target in self.steps))


class Addition(NamedTuple):
    """A value to put into a file of the project. Nothing that is there is ever changed."""

    file: str
    path: Sequence[str]
    value: Any
    """With an empty map, only the last key of the path is added, to a map or a list of names."""
    comments: Sequence[Comment] = ()
    extends_list: bool = False
    neighbour: tuple[str, bool] | None = None
    """The entry to put it next to, and whether it goes before that entry."""


def file_of(project: LoadedProject, location: Location) -> str:
    """The path below the project's root."""
    root = project.files.root
    return next(n for n in project.files.contents if (root / n).as_posix() == location.source.name)


def platform_file(project: LoadedProject, platform: str = "") -> str:
    """The file of a platform. With no platform, the settings file."""
    catalog = project.catalog
    return file_of(
        project, (catalog.platforms[platform] if platform else catalog.settings).location
    )


def is_editable(definition: Location) -> bool:
    """Whether overrides can be added to a job or group without changing any other."""
    section = definition._replace(path=definition.path[:-1]).node
    return not section.has_anchor and can_take_overrides(definition.node, definition.source.text)


def new_comments(comments: Iterable[Comment], location: Location) -> list[Comment]:
    """The comments that the file of `location` does not have yet."""
    return [comment for comment in comments if comment.text not in location.source.text]


def without_repeats(by_step: Iterable[Sequence[Comment]]) -> list[Comment]:
    """The comments of several steps. A block of lines that is repeated is kept once."""
    blocks: dict[tuple[str, ...], list[Comment]] = {}
    for comments in by_step:
        by_value: dict[object, list[Comment]] = {}
        for comment in comments:
            by_value.setdefault((comment.path, comment.is_below), []).append(comment)
        for block in by_value.values():
            blocks.setdefault(tuple(comment.text for comment in block), block)
    return [comment for block in blocks.values() for comment in block]
