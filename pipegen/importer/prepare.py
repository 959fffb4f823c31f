"""A project that has the target's level and platform, and whose jobs have not spread to them."""

from __future__ import annotations

import re
from dataclasses import replace

from pipegen.buildkite.schema import Schema
from pipegen.catalog.files import ProjectFiles
from pipegen.catalog.load import AUTO, SETTINGS_NAME
from pipegen.catalog.settings import FORMAT_VERSION
from pipegen.findings import refusal
from pipegen.importer.editor import Editor, Into
from pipegen.importer.model import Target
from pipegen.importer.writer import Commented
from pipegen.project import Project

_NAME = re.compile(r"[^\W_][\w.-]*")
_PIN_COMMENT = "# These jobs were here before {} was imported, and do not run there."


def check_target(target: Target) -> None:
    for what, name, reserved in zip(target._fields, target, (SETTINGS_NAME, AUTO), strict=True):
        if name == reserved or not _NAME.fullmatch(name):
            fault = "is reserved" if name == reserved else 'may have letters, digits, "._-" only'
            raise refusal("bad-name", f'the {what} name "{name}" {fault}')


def load_or_start(files: ProjectFiles, target: Target, schema: Schema) -> Project:
    if not files.has_settings:
        settings = f"version: {FORMAT_VERSION}\n".encode()
        name = f"platforms/{SETTINGS_NAME}.yml"
        editor = Editor(replace(files, contents={**files.contents, name: settings}))
        editor.add(name, ["levels"], {target.level: Commented({})})
        files = editor.edited()
    return Project.load(files, schema)


def with_target(project: Project, target: Target, schema: Schema) -> Project:
    catalog, editor = project.catalog, Editor(project.files)
    if target.level not in catalog.levels:
        editor.add(editor.file_of(catalog.settings.location), ["levels", target.level], Into())
        _pin(project, editor, "levels", catalog.levels, target.level)
    if platform := catalog.platforms.get(target.platform):
        for name, level in platform.model.levels.items():
            if name.lower() == target.level and level.unsupported:
                message = f"{target.platform} has no {name} level: {level.unsupported}"
                raise refusal("unknown-level", message)
    else:
        editor.add(f"platforms/{target.platform}.yml", ["hardware"], {})
        _pin(project, editor, "platforms", list(catalog.platforms), target.platform)
    files = editor.edited()
    return project if files == project.files else Project.load(files, schema)


def _pin(project: Project, editor: Editor, what: str, known: list[str], new: str) -> None:
    """A job that names no levels or platforms runs on all, so its file has to name today's."""
    for job in project.expansion.placements.values():
        if not any(getattr(part, what) for part in (job.own, job.defaults) if part):
            pinned = Commented(known, [_PIN_COMMENT.format(new)])
            editor.add(editor.file_of(job.own.layer.location), ["defaults", what], pinned)
