"""A project that has the new levels and platforms, and whose jobs have not spread to them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from pipegen.buildkite.schema import Schema
from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.load import AUTO, SETTINGS_NAME
from pipegen.catalog.settings import FORMAT_VERSION
from pipegen.catalog.writer import Commented
from pipegen.findings import refusal
from pipegen.importer.decide.draft import file_of
from pipegen.importer.model import ImportTarget
from pipegen.importer.write.editor import Editor, Into
from pipegen.project import LoadedProject

_NAME = re.compile(r"[^\W_][\w.-]*")
_PIN_COMMENT = "# These jobs were here before {} was imported, and do not run there."


def check_target(target: ImportTarget) -> None:
    for what, name, reserved in zip(target._fields, target, (SETTINGS_NAME, AUTO), strict=True):
        if name == reserved or not _NAME.fullmatch(name):
            fault = "is reserved" if name == reserved else 'may have letters, digits, "._-" only'
            raise refusal("bad-name", f'the {what} name "{name}" {fault}')


def load_or_start(files: ProjectFiles, levels: Sequence[str], schema: Schema) -> LoadedProject:
    if not files.has_settings:
        settings = f"version: {FORMAT_VERSION}\n".encode()
        name = f"platforms/{SETTINGS_NAME}.yml"
        editor = Editor(replace(files, contents={**files.contents, name: settings}))
        editor.add(name, ["levels"], list(levels))
        files = editor.edited()
    return LoadedProject.load(files, schema)


def with_targets(
    project: LoadedProject, targets: Sequence[ImportTarget], schema: Schema
) -> LoadedProject:
    catalog, editor = project.catalog, Editor(project.files)
    for platform, level in targets:
        if level not in catalog.levels:
            editor.add(file_of(project, catalog.settings.location), ["levels", level], Into())
            _pin(project, editor, "levels", catalog.levels, level)
        if platform not in catalog.platforms:
            editor.add(f"platforms/{platform}.yml", ["hardware"], {})
            _pin(project, editor, "platforms", list(catalog.platforms), platform)
            continue
        if catalog.unsupported(platform, level):
            raise refusal("unknown-level", catalog.why_no_jobs(platform, level))
    files = editor.edited()
    return project if files == project.files else LoadedProject.load(files, schema)


def _pin(project: LoadedProject, editor: Editor, what: str, known: list[str], new: str) -> None:
    """A job that names no levels or platforms runs on all, so its file has to name today's."""
    for job in project.expansion.placements.values():
        if not any(getattr(part, what) for part in job.parts):
            pinned = Commented(known, [_PIN_COMMENT.format(new)])
            editor.add(file_of(project, job.member.location), ["defaults", what], pinned)
